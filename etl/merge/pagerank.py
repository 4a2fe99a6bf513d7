"""Compute PageRank on Spark, by pushing weight along the citations.

Each node starts with one unit, and passes 85% of whatever it receives to the nodes that it cites, in equal shares. What
a node receives in all is its *gain*. Its unit plus its gain is proportional to its PageRank, where the weight of nodes
that cite nothing is spread evenly.

Each round joins only the weight that is still moving, which in a citation graph soon dwindles. Weights are integers, so
the result depends neither on the order of a sum nor on the number of tasks.
"""

from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.arrays import index_edges
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import union_all
from oag.graph.spark.kernels import map_in_one_task
from oag.graph.spark.sizing import count_cores, fits_one_task

UNIT = 10**8
"""The starting weight of a node. With a damping factor of 17/20, the total of 5,000M nodes fits in 63 bits."""
TOLERANCE = UNIT // 10**5
"""The rounds end when the weight that is still moving is no more than this for each node."""
EDGES_PER_PARTITION = 4_000_000
MAX_UNSUMMED_ROUNDS = 10
"""The stored gains are added up whenever there are this many folders of them, so that no job reads more."""
GAIN = pa.schema([("id", LONG), ("gain", LONG)])


def pagerank(nodes: DataFrame, node_count: int, edges: DataFrame, edge_count: int, scratch: Location) -> DataFrame:
    """Add a `pagerank` column, whose mean is 1, to `nodes`.

    Nodes have an `id`, and `edges` are distinct `citing, cited`.
    """
    gains = checkpoint(compute_gains(edges, edge_count, TOLERANCE * node_count, scratch), scratch / "gains")
    mean = UNIT + _total_gain(gains) / max(node_count, 1)
    rank = (UNIT + F.coalesce("gain", F.lit(0))) / mean
    return nodes.join(gains, "id", "left").withColumn("pagerank", F.round(rank * 1e6) / 1e6).drop("gain")


def compute_gains(edges: DataFrame, edge_count: int, tolerance: int, scratch: Location) -> DataFrame:
    """Return a `GAIN` row for each node that gains anything, until no more than `tolerance` is moving in all."""
    spark = edges.sparkSession
    if fits_one_task(spark, edge_count):
        return map_in_one_task(edges, partial(_local_gains, tolerance=tolerance), GAIN).where("gain > 0")
    # Adaptive execution keeps a stated number of partitions, so each round's join can use the cached edges in place.
    partitions = max(count_cores(spark), edge_count // EDGES_PER_PARTITION)
    by_citing = edges.selectExpr("citing AS id", "cited").repartition(partitions, "id")
    cached = by_citing.withColumn("degree", F.expr("count(*) OVER (PARTITION BY id)")).persist()
    try:
        return _distributed_gains(cached, tolerance, scratch)
    finally:
        cached.unpersist()


def _distributed_gains(edges: DataFrame, tolerance: int, scratch: Location) -> DataFrame:
    """Compute the gains in rounds, each of which stores the weight that is still moving.

    `edges` (`id, cited, degree`) are cached, and partitioned and sorted by the citing `id`. The first round needs no
    join and fills the cache. Only after that does Spark know how the cache is partitioned.
    """
    senders, gains = edges.withColumn("gain", F.lit(UNIT).cast("long")), list[DataFrame]()
    for number in count():
        shares = senders.selectExpr("cited AS id", "gain * 17 DIV (20 * degree) AS gain")
        moving = checkpoint(_sum_by_node(shares), scratch / "rounds" / str(number))
        gains.append(moving)
        if _total_gain(moving) <= tolerance:
            break
        if len(gains) == MAX_UNSUMMED_ROUNDS:
            gains = [checkpoint(_sum_by_node(union_all(gains)), scratch / "sums" / str(number))]
        senders = edges.join(moving.hint("merge"), "id")  # The hint keeps Spark from broadcasting the edges.
    return _sum_by_node(union_all(gains))


def _sum_by_node(gains: DataFrame) -> DataFrame:
    """Add up each node's `GAIN` rows, and leave out the nodes that gain nothing."""
    return gains.groupBy("id").agg(F.sum("gain").alias("gain")).where("gain > 0")


def _total_gain(gains: DataFrame) -> int:
    """Sum the column `gain` over all nodes."""
    return int(gains.agg(F.sum("gain")).collect()[0][0] or 0)


def _local_gains(edges: pa.Table, tolerance: int) -> pa.Table:
    """Compute each node's gain in NumPy, for a graph that fits in one task."""
    ids, citing, cited = index_edges(edges, "citing", "cited")
    degrees = np.bincount(citing, minlength=len(ids)).clip(1)
    moving, gains = np.full(len(ids), UNIT), np.zeros_like(ids)
    while True:
        shares, moving = moving * 17 // (20 * degrees), np.zeros_like(ids)
        np.add.at(moving, cited, shares[citing])
        gains += moving
        if moving.sum() <= tolerance:
            return pa.table([ids, gains], GAIN)
