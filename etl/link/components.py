"""Find the connected components of a graph on Spark.

The graph is shrunk by local contraction (Łącki, Mirrokni and Włodarczyk, 2018) until its edges fit in one task,
which finishes it with SciPy. No id is generated on the way, so the result does not depend on the partitions.
"""

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import component_labels, index_edges
from oag.graph.flows.files import checkpoint
from oag.graph.flows.flow import Flow
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG

MAX_EDGES_PER_TASK = 10_000_000
COMPONENT = pa.schema([("id", LONG), ("component", LONG)])


def find_components(edges: Flow, scratch: Location, max_edges: int = MAX_EDGES_PER_TASK) -> Flow:
    """Return a `COMPONENT` row for each node of `edges` (left, right). A component is identified by one of its ids."""
    if edges.rows <= max_edges:
        return edges.select("left", "right").in_one_task().map(_local_components, COMPONENT)
    # Each node picks a leader: the node with the lowest hash among itself and its neighbours.
    candidates = edges.sql("""
        SELECT unnest(["left", "left", "right", "right"]) AS id, unnest(["left", "right", "left", "right"]) AS leader
        FROM piece
    """)
    pick_leader = f"SELECT id, arg_min(leader, hash(leader, {edges.rows})) AS leader FROM piece GROUP BY id"
    leaders = checkpoint(candidates.sql(pick_leader).repartition("id").sql(pick_leader), scratch / "leaders")
    # Replace both ends of each edge by their leaders, and solve the smaller graph.
    for side, other in (("left", "right"), ("right", "left")):
        with_leader = edges.sql(f'SELECT "{side}" AS id, "{other}" FROM piece').joined(leaders, "id")
        edges = with_leader.sql(f'SELECT leader AS "{side}", "{other}" FROM piece')
    ordered = edges.sql("""
        SELECT least("left", "right") AS "left", greatest("left", "right") AS "right" FROM piece
        WHERE piece."left" != piece."right"
    """)
    contracted = checkpoint(ordered.repartition("left", "right").sql("SELECT DISTINCT * FROM piece"), scratch / "edges")
    solved = find_components(contracted, scratch / "next", max_edges).sql("SELECT id AS leader, component FROM piece")
    nodes = leaders.joined(solved, "leader", outer=True)
    return nodes.sql("SELECT id, coalesce(component, leader) AS component FROM piece")


def _local_components(edges: pa.Table) -> pa.Table:
    """Find the components of edges that fit in memory, and identify each by its lowest id."""
    ids, left, right = index_edges(edges, "left", "right")
    labels = component_labels(len(ids), left, right)
    lowest = np.unique(labels, return_index=True)[1]
    return pa.table([ids, ids[lowest][labels]], COMPONENT)
