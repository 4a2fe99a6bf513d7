"""Cut connected components of links into clusters. Nothing here needs Spark."""

from functools import cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from etl.link.arrays import Array, lengths, pairs_within
from etl.link.clusters import JOINED, Clusters, Marks, Objection, decide
from etl.link.linker import Linker
from graph.schema import LONG, TEXT

CHECKED_IN_FULL = 100
"""In a component up to this size, every pair is examined for vetoes beforehand."""
WITNESSES = 8
"""In a larger one, this many members of each cluster are, when the two are about to join."""
TILE = 64
"""They are examined in squares of this many rows a side, since a call for one pair costs as much as for hundreds."""
TILED_UP_TO = 1_000
"""In a component larger still, most of a square would never be asked for."""

DECIDED = pa.struct([("right", LONG), ("score", pa.float64()), ("decision", TEXT)])
RESOLVED = pa.schema([("id", LONG), ("cluster", LONG), ("weakest", pa.float64()), ("links", pa.list_(DECIDED))])
"""An item, the lowest id in its cluster, the lowest score that the cluster needed, and the item's links."""


def marks_of(items: pa.Table) -> list[Marks]:
    flat = pc.list_flatten(items["marks"]).combine_chunks()
    marks = zip(flat.field("label").to_pylist(), flat.field("value").to_pylist(), strict=True)
    return [list(islice(marks, size)) for size in lengths(items["marks"]).tolist()]


def resolve(linker: Linker, items: pa.Table) -> pa.Table:
    """Cluster items that are sorted by `component` and `id`, and list their `links` as (right, score)."""
    ids = items["id"].to_numpy()
    sizes = lengths(items["links"])
    flat = pc.list_flatten(items["links"]).combine_chunks()
    left = np.repeat(np.arange(len(ids)), sizes)
    right = pc.index_in(flat.field("right"), items["id"].combine_chunks()).to_numpy()
    score = flat.field("score").to_numpy()
    clusters = Clusters(marks_of(items), _objection(linker, items) if linker.rechecks else None)
    links = list(zip(left.tolist(), right.tolist(), score.tolist(), strict=True))
    decisions = decide(clusters, links, linker.tie_margin)

    root = np.array(clusters.root)
    lowest = np.full(len(ids), np.iinfo(np.int64).max)
    np.minimum.at(lowest, root, ids)
    together = root[left] == root[right]
    decisions = [JOINED if joined else decision for joined, decision in zip(together, decisions, strict=True)]
    weakest = _weakest(len(ids), left[together], right[together], score[together], root)
    decided = pa.StructArray.from_arrays([flat.field("right"), score, pa.array(decisions, TEXT)], fields=list(DECIDED))
    offsets = pa.array(np.append(0, np.cumsum(sizes)), pa.int32())
    columns = [ids, lowest[root], pa.array(weakest, from_pandas=True), pa.ListArray.from_arrays(offsets, decided)]
    return pa.table(columns, RESOLVED)


def _weakest(size: int, left: Array, right: Array, score: Array, root: Array) -> Array:
    """For each item, the lowest score on its cluster's maximum spanning tree; NaN for an item alone."""
    ceiling = score.max(initial=0) + 1
    tree = minimum_spanning_tree(sparse.csr_array((ceiling - score, (left, right)), shape=(size, size))).tocoo()
    weakest = np.full(size, np.nan)
    np.fmin.at(weakest, root[tree.row], np.round(ceiling - tree.data, 3))
    return weakest[root]


def _objection(linker: Linker, items: pa.Table) -> Objection:
    component = items["component"].to_numpy()
    _, inverse, sizes = np.unique(component, return_inverse=True, return_counts=True)
    size = sizes[inverse]
    # The only pair of a component of two was cleared when it was scored.
    rows = np.flatnonzero((size > 2) & (size <= CHECKED_IN_FULL))
    left, right = (rows[side] for side in pairs_within(component[rows]))
    reasons = linker.objections(items, left, right) if len(left) else np.empty(0, object)
    known = {(a, b): why for a, b, why in zip(left.tolist(), right.tolist(), reasons, strict=True) if why}

    @cache
    def tile(down: int, across: int) -> Array:
        taken = np.minimum(np.add.outer([down * TILE, across * TILE], np.arange(TILE)).ravel(), len(items) - 1)
        a, b = np.divmod(np.arange(TILE * TILE), TILE)
        return linker.objections(items.take(taken), a, b + TILE).reshape(TILE, TILE)

    def objection(first: list[int], second: list[int]) -> str | None:
        if size[first[0]] <= CHECKED_IN_FULL:
            found = (known.get((a, b) if a < b else (b, a)) for a in first for b in second)
            return min(filter(None, found), default=None)
        first, second = first[:WITNESSES], second[:WITNESSES]
        if size[first[0]] <= TILED_UP_TO:
            pairs = (sorted((a, b)) for a in first for b in second)
            return min(filter(None, (tile(a // TILE, b // TILE)[a % TILE, b % TILE] for a, b in pairs)), default=None)
        a, b = np.divmod(np.arange(len(first) * len(second)), len(second))
        return min(filter(None, linker.objections(items.take(first + second), a, b + len(first))), default=None)

    return objection
