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

from oag.etl.kernels.arrays import index_edges
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG

UNIT = 10**8
"""The starting weight of a node. With a damping factor of 17/20, the total of 5,000M nodes fits in 63 bits."""
TOLERANCE = UNIT // 10**5
"""The rounds end when the weight that is still moving is no more than this for each node."""
MAX_EDGES_IN_ONE_TASK = 10_000_000
GAIN = pa.schema([("id", LONG), ("gain", LONG)])
_SUM_GAINS = "SELECT id, sum(gain)::BIGINT AS gain FROM piece GROUP BY id HAVING sum(gain) > 0"


def pagerank(nodes: Stored, edges: Stored, scratch: Location, max_local_edges: int = MAX_EDGES_IN_ONE_TASK) -> Flow:
    """Add a `pagerank` column, whose mean is 1, to `nodes`.

    Nodes have an `id`, and `edges` are distinct `citing, cited`.
    """
    if edges.rows <= max_local_edges:
        gains = edges.in_one_task().map(partial(_local_gains, tolerance=TOLERANCE * nodes.rows), GAIN)
    else:
        gains = _distributed_gains(edges, TOLERANCE * nodes.rows, scratch)
    gains = checkpoint(gains, scratch / "gains")
    mean = UNIT + _total_gain(gains) / max(nodes.rows, 1)
    ranked = nodes.joined(gains, "id", outer=True)
    return ranked.with_columns(pagerank=f"round(({UNIT} + coalesce(gain, 0)) / {mean!r}::DOUBLE, 6)").drop("gain")


def _total_gain(gains: Stored) -> int:
    """Sum the column `gain` over all nodes."""
    return int(gains.select("gain").totals()[0][0])


def _distributed_gains(edges: Stored, tolerance: int, scratch: Location) -> Flow:
    """Compute each node's gain with one Spark job for each round."""
    lists = edges.repartition("citing").sql("SELECT citing AS id, list(cited) AS targets FROM piece GROUP BY citing")
    targets = checkpoint(lists, scratch / "out")
    senders, rounds = targets.with_columns(gain=f"{UNIT}::BIGINT"), list[Flow]()
    for number in count():
        shares = senders.sql("SELECT unnest(targets) AS id, gain * 17 // (20 * len(targets)) AS gain FROM piece")
        moving = checkpoint(shares.sql(_SUM_GAINS).repartition("id").sql(_SUM_GAINS), scratch / str(number))
        rounds.append(moving)
        if _total_gain(moving) <= tolerance:
            break
        senders = cogroup("id", targets=targets, moving=moving).sql("FROM targets JOIN moving USING (id)")
    return sum(rounds[1:], rounds[0]).repartition("id").sql(_SUM_GAINS)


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
