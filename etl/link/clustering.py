"""Clustering: split connected components of links into clusters that break no cannot-link constraint.

Most components contain no conflict and become clusters unchanged. The others are *contested*, and go through `greedy`.
Nothing here needs Spark.
"""

from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree, reverse_cuthill_mckee

from oag.etl.kernels.arrays import Array, adjacency_matrix, factorize, list_lengths, pairs_within_groups
from oag.etl.kernels.columns import build_lists, flatten_lists, index_in_run
from oag.etl.link.greedy import JOINED, Clusters, Marks, VetoCheck, apply_links
from oag.etl.link.linker import Linker
from oag.graph.schema.tables import LONG, TEXT

MAX_FULLY_CHECKED = 100
"""In a component of up to this many items, every pair is checked for a veto."""
MEMBERS_CHECKED = 8
"""In a larger component, only this many members of each cluster are checked before two clusters join."""
TILE = 32
"""Vetoes are computed for `TILE` by `TILE` pairs at once, because a call takes as long for one pair as for hundreds."""
MAX_CACHED_TILES = 10_000

DECISION = pa.struct([("right", LONG), ("score", pa.float64()), ("decision", TEXT)])
"""A link, with `JOINED` or the reason why clustering refused it."""
CLUSTERED = pa.schema([("id", LONG), ("cluster", LONG), ("weakest", pa.float64()), ("links", pa.list_(DECISION))])
"""An item, the lowest id in its cluster, the score of the weakest link that the cluster needs, and the item's links."""


class _VetoedPairs(NamedTuple):
    """Pairs of rows, with the lower row on the left, and the reason why each must stay apart."""

    left: Array
    right: Array
    reason: Array


def list_marks(items: pa.Table) -> list[Marks]:
    """Return each item's `marks` as a Python list of (label, value).

    Two items conflict if they have the same label with different values, such as two ORCIDs.
    """
    _, structs = flatten_lists(items["marks"])
    marks = zip(structs.field("label").to_pylist(), structs.field("value").to_pylist(), strict=True)
    return [list(islice(marks, size)) for size in list_lengths(items["marks"]).tolist()]


def cluster_components(linker: Linker, items: pa.Table) -> pa.Table:
    """Split connected components into clusters. Return each item's cluster, and the decision on each of its links.

    The items are sorted by `component` and `id`, and each lists its `links` as (right, score).
    """
    ids = items["id"].to_numpy()
    left, links = flatten_lists(items["links"])
    right, score = pc.index_in(links.field("right"), items["id"]).to_numpy(), links.field("score").to_numpy()
    # Each item's root is the row that represents its cluster. It starts as the first row of the item's component.
    root = np.arange(len(ids)) - index_in_run(items["component"].to_numpy())
    size = np.bincount(root)[root]
    is_contested = np.isin(root, root[_rows_with_conflicting_marks(items, root)])
    if linker.checks_unlinked_pairs:
        vetoed = _vetoed_pairs(linker, items, root, size, left, right)
        is_contested |= np.isin(root, root[vetoed.left]) | (size > MAX_FULLY_CHECKED)

    decisions = np.full(len(left), JOINED, object)
    rows, contested_links = np.flatnonzero(is_contested), np.flatnonzero(is_contested[left])
    if len(rows):
        contested, new_row = items.take(rows), np.cumsum(is_contested) - 1  # `new_row` indexes `contested`.
        a, b = new_row[left[contested_links]], new_row[right[contested_links]]
        check = None
        if linker.checks_unlinked_pairs:
            known = _VetoedPairs(new_row[vetoed.left], new_row[vetoed.right], vetoed.reason)
            check = _veto_check(linker, contested, size[rows], a, b, known)
        clusters = Clusters(list_marks(contested), check)
        candidates = list(zip(a.tolist(), b.tolist(), score[contested_links].tolist(), strict=True))
        decisions[contested_links] = apply_links(clusters, candidates, linker.tie_margin)
        root[rows] = rows[clusters.root]

    lowest_id = np.full(len(ids), np.iinfo(np.int64).max)
    np.minimum.at(lowest_id, root, ids)
    is_internal = root[left] == root[right]
    decisions[is_internal] = JOINED  # Other links may have joined the ends of a link that was refused.
    weakest = _weakest_score(left[is_internal], right[is_internal], score[is_internal], root)
    fields = [links.field("right"), score, pa.array(decisions, TEXT)]
    decided_links = build_lists(left, pa.StructArray.from_arrays(fields, fields=list(DECISION)), len(ids))
    return pa.table([ids, lowest_id[root], weakest, decided_links], CLUSTERED)


def _weakest_score(left: Array, right: Array, score: Array, root: Array) -> pa.Array:
    """Return for each item the lowest score on its cluster's maximum spanning tree, or null if it is alone."""
    # SciPy finds only minimum spanning trees, so subtract the scores from a number above them all.
    size, ceiling = len(root), score.max(initial=0) + 1
    ends = left.astype(np.int32), right.astype(np.int32)  # Before 1.17.1, SciPy's spanning tree takes no other type.
    tree = minimum_spanning_tree(sparse.csr_array((ceiling - score, ends), shape=(size, size))).tocoo()
    weakest = np.full(size, np.nan)
    np.fmin.at(weakest, root[tree.row], np.round(ceiling - tree.data, 3))
    return pa.array(weakest[root], from_pandas=True)


def _rows_with_conflicting_marks(items: pa.Table, component: Array) -> Array:
    """Find the items that may conflict with another in their component, for example by having another ORCID.

    Return the rows with a (label, value) in `marks` whose value is not the component's first for that label.
    """
    rows, marks = flatten_lists(items["marks"])
    label, value = component[rows] << 32 | factorize(marks.field("label")), factorize(marks.field("value"))
    _, first, inverse = np.unique(label, return_index=True, return_inverse=True)
    return np.asarray(rows[value != value[first][inverse]])


def _vetoed_pairs(
    linker: Linker, items: pa.Table, component: Array, size: Array, left: Array, right: Array
) -> _VetoedPairs:
    """Find the vetoed pairs in the small components. Linked pairs were checked when they were scored."""
    rows = np.flatnonzero(size <= MAX_FULLY_CHECKED)
    a, b = (rows[side] for side in pairs_within_groups(component[rows]))
    is_unlinked = ~np.isin(a << 32 | b, np.minimum(left, right) << 32 | np.maximum(left, right))
    a, b = a[is_unlinked], b[is_unlinked]
    needed, ends = np.unique(np.append(a, b), return_inverse=True)
    reasons = linker.cluster_vetoes(items.take(needed), *np.split(ends, 2)) if len(a) else np.zeros(0, object)
    return _VetoedPairs(*(values[reasons.astype(bool)] for values in (a, b, reasons)))


def _veto_check(
    linker: Linker, items: pa.Table, component_size: Array, left: Array, right: Array, known: _VetoedPairs
) -> VetoCheck:
    """Return a function that looks for a veto between two lists of rows.

    `known` has the vetoes of the small components. In a large one, tiles of pairs are compared on demand.
    """
    reasons = dict(zip(zip(known.left.tolist(), known.right.tolist(), strict=True), known.reason, strict=True))
    # This order puts linked rows next to each other, so that few tiles are needed.
    order = reverse_cuthill_mckee(adjacency_matrix(len(items), left, right))
    rank = np.argsort(order).tolist()
    linked = set(zip(np.minimum(left, right).tolist(), np.maximum(left, right).tolist(), strict=True))

    @lru_cache(MAX_CACHED_TILES)
    def tile_vetoes(down: int, across: int) -> list[str | None]:
        """Return the vetoes between two runs of `TILE` rows in `order`, as a square that is flattened row by row."""
        ranks = np.minimum(np.add.outer([down * TILE, across * TILE], np.arange(TILE)).ravel(), len(items) - 1)
        a, b = np.divmod(np.arange(TILE * TILE), TILE)
        return list(linker.cluster_vetoes(items.take(order[ranks]), a, b + TILE))

    def find_veto(first: list[int], second: list[int]) -> str | None:
        """Return the first veto on an unlinked pair across two clusters. In a large component, check a few rows."""
        limit = None if component_size[first[0]] <= MAX_FULLY_CHECKED else MEMBERS_CHECKED
        pairs = ((min(a, b), max(a, b)) for a in first[:limit] for b in second[:limit])
        if limit is None:
            return next(filter(None, map(reasons.get, pairs)), None)
        ranks = (sorted((rank[a], rank[b])) for a, b in pairs if (a, b) not in linked)
        vetoes = (tile_vetoes(a // TILE, b // TILE)[a % TILE * TILE + b % TILE] for a, b in ranks)
        return next(filter(None, vetoes), None)

    return find_veto
