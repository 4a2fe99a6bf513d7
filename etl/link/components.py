"""Connected components on Spark.

The graph is shrunk by local contraction (Łącki, Mirrokni and Włodarczyk, 2018) until its edges fit one task,
which finishes it with SciPy. No id is generated on the way, so the result does not depend on the partitions.
"""

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import connected, numbered_edges
from oag.graph.flows.files import keep
from oag.graph.flows.flow import Flow
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG

EDGES_PER_TASK = 10_000_000
COMPONENT = pa.schema([("id", LONG), ("component", LONG)])


def components(edges: Flow, scratch: Location, limit: int = EDGES_PER_TASK) -> Flow:
    """`COMPONENT` for every end of `edges` (left, right). A component is named by one of its ids."""
    if edges.rows <= limit:
        return edges.select("left", "right").in_one_task().map(_solve, COMPONENT)
    ends = edges.sql("""
        SELECT unnest(["left", "left", "right", "right"]) AS id, unnest(["left", "right", "left", "right"]) AS neighbour
        FROM piece
    """)
    best = f"SELECT id, arg_min(neighbour, hash(neighbour, {edges.rows})) AS neighbour FROM piece GROUP BY id"
    leaders = keep(ends.sql(best).by("id").sql(best), scratch / "leaders")
    for side, other in (("left", "right"), ("right", "left")):
        led = edges.sql(f'SELECT "{side}" AS id, "{other}" FROM piece').joined(leaders, "id")
        edges = led.sql(f'SELECT neighbour AS "{side}", "{other}" FROM piece')
    ordered = edges.sql(
        'SELECT least("left", "right") AS "left", greatest("left", "right") AS "right" FROM piece '
        'WHERE piece."left" != piece."right"'
    )
    smaller = keep(ordered.by("left", "right").sql("SELECT DISTINCT * FROM piece"), scratch / "edges")
    above = components(smaller, scratch / "next", limit).sql("SELECT id AS neighbour, component FROM piece")
    named = leaders.joined(above, "neighbour", outer=True)
    return named.sql("SELECT id, coalesce(component, neighbour) AS component FROM piece")


def _solve(edges: pa.Table) -> pa.Table:
    ids, left, right = numbered_edges(edges, "left", "right")
    labels = connected(len(ids), left, right)
    lowest = np.unique(labels, return_index=True)[1]
    return pa.table([ids, ids[lowest][labels]], COMPONENT)
