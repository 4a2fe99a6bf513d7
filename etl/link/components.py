"""Connected components on Spark.

The graph is shrunk by local contraction (Łącki, Mirrokni and Włodarczyk, 2018) until its edges fit one task,
which finishes it with SciPy. No id is generated on the way, so the result does not depend on the partitions.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from etl.link.arrays import connected, numbered_edges
from graph.locations import Location
from graph.spark import count_rows, keep

EDGES_PER_TASK = 10_000_000


def components(edges: DataFrame, n_edges: int, scratch: Location, limit: int = EDGES_PER_TASK) -> DataFrame:
    """Rows of (id, component) for every end of `edges` (left, right). A component is named by one of its ids."""
    if n_edges <= limit:
        return edges.select("left", "right").repartition(1).mapInArrow(_solve, "id long, component long")
    both = F.array("left", "right")
    ends = edges.select(F.explode(both).alias("id"), both.alias("both")).select(
        "id", F.explode("both").alias("neighbour")
    )
    priority = F.struct(F.xxhash64("neighbour", F.lit(n_edges)), "neighbour")
    leaders = keep(ends.groupBy("id").agg(F.min_by("neighbour", priority).alias("leader")), scratch / "leaders")
    for side in ("left", "right"):
        edges = edges.join(leaders.withColumnRenamed("id", side), side).drop(side).withColumnRenamed("leader", side)
    ordered = edges.select(F.least("left", "right").alias("left"), F.greatest("left", "right").alias("right"))
    smaller = keep(ordered.where(F.col("left") != F.col("right")).distinct(), scratch / "edges")
    above = components(smaller, count_rows(scratch / "edges"), scratch / "next", limit)
    return leaders.join(above.withColumnRenamed("id", "leader"), "leader", "left").select(
        "id", F.coalesce("component", "leader").alias("component")
    )


def _solve(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    ids, left, right = numbered_edges(batches, "left", "right")
    if not len(ids):
        return
    labels = connected(len(ids), left, right)
    lowest = np.unique(labels, return_index=True)[1]
    yield from pa.table({"id": ids, "component": ids[lowest][labels]}).to_batches(100_000)
