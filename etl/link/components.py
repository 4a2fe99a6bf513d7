"""Find the connected components of a graph on Spark, and split those that are too large to cluster in one task.

The graph is shrunk by local contraction (Łącki, Mirrokni and Włodarczyk, 2018) until its edges fit in one task,
which finishes it with SciPy. No id is generated on the way, so the result does not depend on the partitions.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.arrays import component_labels, index_edges
from oag.etl.link.linker import MUST_LINK_SCORE, RULE_SCORE
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG
from oag.graph.spark.files import checkpoint
from oag.graph.spark.kernels import map_in_one_task
from oag.graph.spark.sizing import fits_one_task

MAX_COMPONENT_ITEMS = 250_000
"""One task clusters a whole component in memory. This many papers with their links take about 1 GB."""
MIN_SCORES = (2, 4, 8, 16, RULE_SCORE, MUST_LINK_SCORE)
"""A component that is too large loses its links below the first of these scores, and then the next, until it fits."""
COMPONENT = pa.schema([("id", LONG), ("component", LONG)])


def bounded_components(
    links: DataFrame, link_count: int, scratch: Location, min_scores: Sequence[float] = MIN_SCORES
) -> tuple[DataFrame, DataFrame, int]:
    """Find components of at most `MAX_COMPONENT_ITEMS` items, by dropping the weakest `links` of any larger one.

    Return a `COMPONENT` row for each item that is still linked, the links that remain, and the number dropped.
    `link_count` may be an overestimate.
    """
    nodes = find_components(links, link_count, scratch / "contraction")
    if link_count < MAX_COMPONENT_ITEMS or not min_scores:
        return nodes, links, 0
    nodes = checkpoint(nodes, scratch / "nodes")
    large = checkpoint(nodes.groupBy("component").count().where(f"count > {MAX_COMPONENT_ITEMS}"), scratch / "large")
    if large.isEmpty():
        return nodes, links, 0
    in_large = nodes.join(large, "component", "left_semi").select(F.col("id").alias("left"))
    inside = checkpoint(links.join(in_large, "left", "left_semi"), scratch / "inside")
    strong = inside.where(F.col("score") >= min_scores[0])
    strong_count = strong.count()
    split_nodes, kept, dropped = bounded_components(strong, strong_count, scratch / "strong", min_scores[1:])
    return (
        nodes.join(large, "component", "left_anti").unionByName(split_nodes),
        links.join(in_large, "left", "left_anti").unionByName(kept),
        dropped + inside.count() - strong_count,
    )


def find_components(edges: DataFrame, edge_count: int, scratch: Location) -> DataFrame:
    """Return a `COMPONENT` row for each node of `edges` (left, right). A component is identified by one of its ids."""
    edges = edges.select("left", "right")
    if fits_one_task(edges.sparkSession, edge_count):
        return map_in_one_task(edges, _local_components, COMPONENT)
    # Each node picks a leader: the node with the lowest hash among itself and its neighbours.
    ends = "explode(array(left, right))"
    candidates = edges.selectExpr("left", "right", f"{ends} AS id").selectExpr("id", f"{ends} AS leader")
    lowest = F.min_by("leader", F.xxhash64("leader", F.lit(edge_count))).alias("leader")
    leaders = checkpoint(candidates.groupBy("id").agg(lowest), scratch / "leaders")
    # Replace both ends of each edge by their leaders, and solve the smaller graph.
    for side in ("left", "right"):
        with_leader = edges.join(leaders.withColumnRenamed("id", side), side)
        edges = with_leader.drop(side).withColumnRenamed("leader", side)
    ordered = edges.where("left != right").selectExpr("least(left, right) AS left", "greatest(left, right) AS right")
    contracted = checkpoint(ordered.distinct(), scratch / "edges")
    solved = find_components(contracted, contracted.count(), scratch / "next").withColumnRenamed("id", "leader")
    return leaders.join(solved, "leader", "left").selectExpr("id", "coalesce(component, leader) AS component")


def _local_components(edges: pa.Table) -> pa.Table:
    """Find the components of edges that fit in memory, and identify each by its lowest id."""
    ids, left, right = index_edges(edges, "left", "right")
    labels = component_labels(len(ids), left, right)
    lowest = np.unique(labels, return_index=True)[1]
    return pa.table([ids, ids[lowest][labels]], COMPONENT)
