"""Cut connected components of links into clusters. Nothing here needs Spark."""

from functools import lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree, reverse_cuthill_mckee

from oag.etl.kernels.arrays import Array, adjacency, codes, lengths, pairs_within
from oag.etl.kernels.columns import as_lists, flat, places
from oag.etl.link.greedy import JOINED, Clusters, Marks, Objection, decide
from oag.etl.link.linker import Linker
from oag.graph.schema.tables import LONG, TEXT

CHECKED_IN_FULL = 100
"""In a component up to this size, every pair is examined."""
WITNESSES = 8
"""In a larger one, this many members of each cluster are, when the two are about to join."""
TILE = 32
"""They are examined in squares of this many rows a side, since a call for one pair costs as much as for hundreds."""
TILES_KEPT = 10_000

DECIDED = pa.struct([("right", LONG), ("score", pa.float64()), ("decision", TEXT)])
RESOLVED = pa.schema([("id", LONG), ("cluster", LONG), ("weakest", pa.float64()), ("links", pa.list_(DECIDED))])
"""An item, the lowest id in its cluster, the lowest score that the cluster needed, and the item's links."""


def marks_of(items: pa.Table) -> list[Marks]:
    _, every = flat(items["marks"])
    marks = zip(every.field("label").to_pylist(), every.field("value").to_pylist(), strict=True)
    return [list(islice(marks, size)) for size in lengths(items["marks"]).tolist()]


def is_cleared(items: pa.Table) -> Array:
    """Whether a row's `component` is small and has a link between every two, so that `resolve` reads only its marks."""
    component = codes(items["component"])
    size, links = np.bincount(component), np.bincount(component, lengths(items["links"]))
    return np.asarray(((size <= CHECKED_IN_FULL) & (2 * links == size * (size - 1)))[component])


def resolve(linker: Linker, items: pa.Table) -> pa.Table:
    """Cluster items that are sorted by `component` and `id`, and list their `links` as (right, score).

    Most components hold nothing that could part them, and are clusters as they stand.
    """
    ids = items["id"].to_numpy()
    left, links = flat(items["links"])
    right, score = pc.index_in(links.field("right"), items["id"]).to_numpy(), links.field("score").to_numpy()
    root = np.arange(len(ids)) - places(items["component"].to_numpy())
    size = np.bincount(root)[root]
    suspects = [
        _rival_marks(items, root),
        *([_barred(linker, items, root, size, left, right)] if linker.rechecks else []),
    ]
    is_contested = np.isin(root, root[np.concatenate(suspects)]) | ((size > CHECKED_IN_FULL) & linker.rechecks)
    rows, judged = np.flatnonzero(is_contested), np.flatnonzero(is_contested[left])
    decisions = np.full(len(left), JOINED, object)
    if len(rows):
        contested, place = items.take(rows), np.cumsum(is_contested) - 1
        a, b = place[left[judged]], place[right[judged]]
        objection = _objection(linker, contested, size[rows], a, b) if linker.rechecks else None
        clusters = Clusters(marks_of(contested), objection)
        tried = list(zip(a.tolist(), b.tolist(), score[judged].tolist(), strict=True))
        decisions[judged] = decide(clusters, tried, linker.tie_margin)
        root[rows] = rows[clusters.root]

    lowest = np.full(len(ids), np.iinfo(np.int64).max)
    np.minimum.at(lowest, root, ids)
    together = root[left] == root[right]
    decisions[together] = JOINED
    weakest = _weakest(len(ids), left[together], right[together], score[together], root)
    decided = pa.StructArray.from_arrays([links.field("right"), score, pa.array(decisions, TEXT)], fields=list(DECIDED))
    return pa.table(
        [ids, lowest[root], pa.array(weakest, from_pandas=True), as_lists(left, decided, len(ids))], RESOLVED
    )


def _weakest(size: int, left: Array, right: Array, score: Array, root: Array) -> Array:
    """For each item, the lowest score on its cluster's maximum spanning tree; NaN for an item alone."""
    ceiling = score.max(initial=0) + 1
    ends = left.astype(np.int32), right.astype(np.int32)  # Before 1.17.1, SciPy's spanning tree takes no other type.
    tree = minimum_spanning_tree(sparse.csr_array((ceiling - score, ends), shape=(size, size))).tocoo()
    weakest = np.full(size, np.nan)
    np.fmin.at(weakest, root[tree.row], np.round(ceiling - tree.data, 3))
    return weakest[root]


def _rival_marks(items: pa.Table, component: Array) -> Array:
    """Rows with a mark whose label has another value elsewhere in their component."""
    rows, marks = flat(items["marks"])
    label, value = component[rows] << 32 | codes(marks.field("label")), codes(marks.field("value"))
    _, first, back = np.unique(label, return_index=True, return_inverse=True)
    return np.asarray(rows[value != value[first][back]])


def _barred(linker: Linker, items: pa.Table, component: Array, size: Array, left: Array, right: Array) -> Array:
    """Rows of small components that are vetoed against another. A pair with a link was cleared when it was scored."""
    rows = np.flatnonzero(size <= CHECKED_IN_FULL)
    a, b = (rows[side] for side in pairs_within(component[rows]))
    is_open = ~np.isin(a << 32 | b, np.minimum(left, right) << 32 | np.maximum(left, right))
    if not is_open.any():
        return np.zeros(0, int)
    used, ends = np.unique(np.append(a[is_open], b[is_open]), return_inverse=True)
    return np.asarray(a[is_open][linker.objections(items.take(used), *np.split(ends, 2)).astype(bool)])


def _objection(linker: Linker, items: pa.Table, size: Array, left: Array, right: Array) -> Objection:
    # In this order linked rows are neighbours, so that few squares are asked for.
    order = reverse_cuthill_mckee(adjacency(len(items), left, right))
    place = np.argsort(order).tolist()
    linked = set(zip(np.minimum(left, right).tolist(), np.maximum(left, right).tolist(), strict=True))

    @lru_cache(TILES_KEPT)
    def tile(down: int, across: int) -> list[str | None]:
        taken = np.minimum(np.add.outer([down * TILE, across * TILE], np.arange(TILE)).ravel(), len(items) - 1)
        a, b = np.divmod(np.arange(TILE * TILE), TILE)
        return list(linker.objections(items.take(order[taken]), a, b + TILE))

    def objection(first: list[int], second: list[int]) -> str | None:
        heard = None if size[first[0]] <= CHECKED_IN_FULL else WITNESSES
        unlinked = ((a, b) for a in first[:heard] for b in second[:heard] if (min(a, b), max(a, b)) not in linked)
        pairs = (sorted((place[a], place[b])) for a, b in unlinked)
        found = (tile(a // TILE, b // TILE)[a % TILE * TILE + b % TILE] for a, b in pairs)
        return next(filter(None, found), None)

    return objection
