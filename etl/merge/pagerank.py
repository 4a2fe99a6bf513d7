"""PageRank on Spark.

Each node starts with one unit, and passes 85% of whatever it receives to those it cites, in equal shares. A node's
total is then proportional to its PageRank, with the weight of those that cite nothing spread evenly. Only what is
still moving is joined, and in a citation graph that soon dwindles. Shares are whole numbers, so the result does not
depend on the order of a sum, nor on whether one task or many compute it.
"""

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from itertools import count

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from etl.link.arrays import numbered_edges
from graph.locations import Location
from graph.spark import keep

UNIT = 10**8
"""With 17/20 for the damping, 5,000M nodes fit in 63 bits."""
SETTLED = UNIT // 10**5
"""The rounds end when no more than this is moving for each node."""
EDGES_PER_TASK = 10_000_000


def pagerank(
    nodes: DataFrame, edges: DataFrame, n_edges: int, scratch: Location, limit: int = EDGES_PER_TASK
) -> DataFrame:
    """`id, pagerank` for each `id` of `nodes`, with a mean of 1. `edges` has distinct `citing, cited`."""
    n_nodes = nodes.count()
    if n_edges <= limit:
        solve = partial(_in_one_task, settled=SETTLED * n_nodes)
        gains = keep(edges.repartition(1).mapInArrow(solve, "id long, gain long"), scratch / "gains")
    else:
        gains = _in_rounds(edges, SETTLED * n_nodes, scratch)
    mean = UNIT + (gains.agg(F.sum("gain")).collect()[0][0] or 0) / max(n_nodes, 1)
    total = UNIT + F.coalesce("gain", F.lit(0))
    return nodes.join(gains, "id", "left").select("id", F.round(total / mean, 6).alias("pagerank"))


def _in_rounds(edges: DataFrame, settled: int, scratch: Location) -> DataFrame:
    targets = keep(
        edges.groupBy(F.col("citing").alias("id")).agg(F.collect_list("cited").alias("all")), scratch / "out"
    )
    holders, rounds = targets.withColumn("gain", F.lit(UNIT).cast("long")), []
    for number in count():
        shares = holders.select(F.explode("all").alias("id"), F.expr("gain * 17 DIV (20L * size(all)) AS share"))
        moving = keep(shares.groupBy("id").agg(F.sum("share").alias("gain")).where("gain > 0"), scratch / str(number))
        rounds.append(moving)
        if (moving.agg(F.sum("gain")).collect()[0][0] or 0) <= settled:
            break
        holders = targets.join(moving, "id")
    return keep(reduce(DataFrame.union, rounds).groupBy("id").agg(F.sum("gain").alias("gain")), scratch / "gains")


def _in_one_task(batches: Iterable[pa.RecordBatch], settled: int) -> Iterator[pa.RecordBatch]:
    ids, citing, cited = numbered_edges(batches, "citing", "cited")
    if not len(ids):
        return
    degrees = np.bincount(citing, minlength=len(ids)).clip(1)
    moving, gains = np.full(len(ids), UNIT), np.zeros_like(ids)
    while True:
        shares, moving = moving * 17 // (20 * degrees), np.zeros_like(ids)
        np.add.at(moving, cited, shares[citing])
        gains += moving
        if moving.sum() <= settled:
            break
    yield from pa.table({"id": ids, "gain": gains}).to_batches(100_000)
