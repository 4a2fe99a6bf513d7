"""PageRank on Spark.

Each node starts with one unit, and passes 85% of whatever it receives to those it cites, in equal shares. A node's
total is then proportional to its PageRank, with the weight of those that cite nothing spread evenly. Only what is
still moving is joined, and in a citation graph that soon dwindles. Shares are whole numbers, so the result does not
depend on the order of a sum, nor on whether one task or many compute it.
"""

from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import numbered_edges
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow, meet
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG

UNIT = 10**8
"""With 17/20 for the damping, 5,000M nodes fit in 63 bits."""
SETTLED = UNIT // 10**5
"""The rounds end when no more than this is moving for each node."""
EDGES_PER_TASK = 10_000_000
GAIN = pa.schema([("id", LONG), ("gain", LONG)])
_SUMMED = "SELECT id, sum(gain)::BIGINT AS gain FROM piece GROUP BY id HAVING sum(gain) > 0"


def pagerank(nodes: Stored, edges: Stored, scratch: Location, limit: int = EDGES_PER_TASK) -> Flow:
    """The `nodes`, each with an `id`, and their `pagerank`, whose mean is 1. `edges` has distinct `citing, cited`."""
    if edges.rows <= limit:
        gains = edges.in_one_task().map(partial(_in_one_task, settled=SETTLED * nodes.rows), GAIN)
    else:
        gains = _in_rounds(edges, SETTLED * nodes.rows, scratch)
    gains = keep(gains, scratch / "gains")
    mean = UNIT + _total(gains) / max(nodes.rows, 1)
    ranked = nodes.joined(gains, "id", outer=True)
    return ranked.with_columns(pagerank=f"round(({UNIT} + coalesce(gain, 0)) / {mean!r}::DOUBLE, 6)").drop("gain")


def _total(gains: Stored) -> int:
    return int(gains.select("gain").totals()[0][0])


def _in_rounds(edges: Stored, settled: int, scratch: Location) -> Flow:
    lists = edges.by("citing").sql("SELECT citing AS id, list(cited) AS targets FROM piece GROUP BY citing")
    targets = keep(lists, scratch / "out")
    holders, rounds = targets.with_columns(gain=f"{UNIT}::BIGINT"), list[Flow]()
    for number in count():
        shares = holders.sql("SELECT unnest(targets) AS id, gain * 17 // (20 * len(targets)) AS gain FROM piece")
        rounds.append(moving := keep(shares.sql(_SUMMED).by("id").sql(_SUMMED), scratch / str(number)))
        if _total(moving) <= settled:
            break
        holders = meet("id", targets=targets, moving=moving).sql("FROM targets JOIN moving USING (id)")
    return sum(rounds[1:], rounds[0]).by("id").sql(_SUMMED)


def _in_one_task(edges: pa.Table, settled: int) -> pa.Table:
    ids, citing, cited = numbered_edges(edges, "citing", "cited")
    degrees = np.bincount(citing, minlength=len(ids)).clip(1)
    moving, gains = np.full(len(ids), UNIT), np.zeros_like(ids)
    while True:
        shares, moving = moving * 17 // (20 * degrees), np.zeros_like(ids)
        np.add.at(moving, cited, shares[citing])
        gains += moving
        if moving.sum() <= settled:
            return pa.table([ids, gains], GAIN)
