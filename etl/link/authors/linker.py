"""Growing profiles within each block of namesakes: the surest joins first, each judged on all that is known by then."""

from collections.abc import Callable
from itertools import compress, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, codes
from oag.etl.kernels.columns import as_lists, begins, concat, flat, places, unpacked
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.profiles import NAME_ALONE, Comparison, Profiles, Slots
from oag.etl.link.authors.screen import Screen
from oag.etl.link.authors.slots import ON_ONE_PAPER
from oag.etl.link.clustering import marks_of
from oag.etl.link.greedy import Clusters, Link, Marks
from oag.etl.link.linker import LINK, Evidence, Linker
from oag.etl.link.scoring import Model

PAIRS_AT_ONCE = 600_000
ROUNDS = 16
SURE = 3.0
"""Joins above this score need not wait for better ones."""
STEP = 1.0
"""Below it, a round makes the joins that are this close to its block's best."""


class AuthorLinker(Linker):
    kind = "author"
    block_cap = 1_000
    window = 300
    rechecks = False
    carried = ("slot", "mentions", "orcids")

    def __init__(self, frequencies: Frequencies, model: Model | None = None) -> None:
        self.frequencies = frequencies
        self.model = model or Model.load("authors")
        self.watch: Callable[[pa.Table, Array, Comparison, Array], None] | None = None
        """For fitting: shown the items, their profiles, the comparison and its scores in every round."""

    def evidence(self, items: pa.Table, left: Array, right: Array) -> Evidence:
        """Here the rows of `left` are one profile and those of `right` another, and the others are their rivals."""
        root = np.arange(len(items))
        if "cluster" in items.column_names:
            rest = np.setdiff1d(root, np.append(left, right))
            _, first, back = np.unique(items["cluster"].to_numpy()[rest], return_index=True, return_inverse=True)
            root[rest] = rest[first][back]
        root[left], root[right] = left[0], right[0]
        slots = Slots(items, np.zeros(len(items)), self.frequencies)
        found = slots.compare(root, np.arange(len(items)), also=(left[0], right[0]))
        pair = (found.left == min(left[0], right[0])) & (found.right == max(left[0], right[0]))
        features = {name: values[pair] for name, values in found.features.items()}
        any_id = features["same_person_id"] | features["same_dblp_name"] | features["same_source_id"]
        vetoes = {"their names disagree": features["unlike_names"] & ~any_id, NAME_ALONE: found.name_alone[pair]}
        papers = items["paper"].to_numpy()
        return Evidence(features, {ON_ONE_PAPER: np.array([np.isin(papers[left], papers[right]).any()]), **vetoes})

    def propose(self, items: pa.Table, blocks: Array) -> pa.Table:
        starts = np.flatnonzero(begins(blocks))
        pairs_before = np.cumsum(places(blocks))[starts]
        cuts = [*starts[begins(pairs_before // PAIRS_AT_ONCE)], len(items)]
        return pa.concat_tables(self._grow(items[start:end], blocks[start:end]) for start, end in pairwise(cuts))

    def _grow(self, items: pa.Table, blocks: Array) -> pa.Table:
        slots = Slots(items, blocks, self.frequencies)
        clusters = Clusters(_marks(items, slots.block))
        _join_by_person_id(clusters, slots.block, items["person_ids"])
        links: list[Link] = []
        screen = Screen(self.model, slots.block)
        rows, profiles = np.arange(len(items)), None
        for number in range(ROUNDS):
            root = np.array(clusters.root)
            profiles = Profiles(slots, root, rows, profiles)
            found = profiles.compare(None if self.watch else screen)
            score = np.where(found.name_alone, -np.inf, self.model.score(found.features))
            score[_vetoed(clusters, found, score)] = -np.inf
            if self.watch:
                self.watch(items, root, found, score)
            due = _due(slots.block[found.left], score, step=STEP * max(1, number - ROUNDS // 2))
            joins = _join(profiles, clusters, found, score, due)
            links += joins
            joined = np.array([end for link in joins for end in link[:2]], int)
            screen.note(found.left, score, joined)
            rows = rows[np.isin(slots.block[rows], slots.block[joined])]
            if not len(rows):
                break
        ids = items["id"].to_numpy()
        left, right, scores = np.array(links).reshape(-1, 3).T
        return pa.table(
            [ids[left.astype(int)], ids[right.astype(int)], scores, pa.nulls(len(links), pa.string())], LINK
        )


def best_partners(found: Comparison, score: Array) -> Array:
    """The pairs in which one profile or the other has its highest score, best first. Of equals, the first counts."""
    size = max(found.left.max(initial=0), found.right.max(initial=0)) + 1
    best, first = np.full(size, -np.inf), np.full(size, len(score))
    for side in (found.left, found.right):
        np.maximum.at(best, side, score)
    for side in (found.left, found.right):
        pairs = np.flatnonzero(score == best[side])
        np.minimum.at(first, side[pairs], pairs)
    chosen = np.flatnonzero(np.bincount(first)[: len(score)])
    return chosen[np.argsort(-score[chosen], kind="stable")]


def _marks(items: pa.Table, block: Array) -> list[Marks]:
    """`marks_of`, made once for all the slots that bear the same, and a mark for co-authors who meet in a block."""
    rows, every = flat(items["marks"])
    texts = as_lists(rows, concat(every.field("label"), "\0", every.field("value")), len(items))
    _, first, which = np.unique(codes(pc.binary_join(texts, "\0")), return_index=True, return_inverse=True)
    distinct = list(map(tuple, marks_of(items.select(["marks"]).take(first))))
    marks: list[Marks] = [distinct[one] for one in which.tolist()]
    paper = codes(items["paper"])
    _, back, signers = np.unique(block << 32 | paper, return_inverse=True, return_counts=True)
    for row in np.flatnonzero(signers[back] > 1).tolist():
        marks[row] = (*marks[row], (f"{ON_ONE_PAPER}|in block {paper[row]}", str(row)))
    return marks


def _join_by_person_id(clusters: Clusters, block: Array, person_ids: pa.ChunkedArray) -> None:
    """The rule that says so makes the links."""
    rows, ids = unpacked(person_ids)
    holders: dict[tuple[int, int], int] = {}
    for row, placed in zip(rows.tolist(), zip(block[rows].tolist(), ids.tolist(), strict=True), strict=True):
        holder = holders.setdefault(placed, row)
        if clusters.root[holder] != clusters.root[row] and not clusters.veto(holder, row):
            clusters.join(holder, row)


def _vetoed(clusters: Clusters, found: Comparison, score: Array) -> list[int]:
    """Of the pairs that score as one person."""
    is_marked = np.zeros(len(clusters.root), bool)
    is_marked[clusters.marked()] = True
    pairs = np.flatnonzero((score >= 0) & is_marked[found.left] & is_marked[found.right])
    return list(compress(pairs.tolist(), map(clusters.veto, found.left[pairs].tolist(), found.right[pairs].tolist())))


def _due(block: Array, score: Array, step: float) -> Array:
    best = np.zeros(block.max(initial=0) + 1)
    np.maximum.at(best, block, score)
    return np.flatnonzero(score >= np.clip(best - step, 0, SURE)[block])


def _join(profiles: Profiles, clusters: Clusters, found: Comparison, score: Array, due: Array) -> list[Link]:
    chosen = due[best_partners(Comparison(found.left[due], found.right[due], {}, due), score[due])]
    columns = (found.left, found.right, score, found.features["unlike_names"])
    fullest = dict(zip(profiles.roots.tolist(), profiles.name.fullest.tolist(), strict=True))
    root, joins = clusters.root, []
    for left, right, value, is_unlike in zip(*(column[chosen].tolist() for column in columns), strict=True):
        a, b = root[left], root[right]
        if a == b or clusters.veto(a, b):
            continue
        # W. Wang may have joined Wei Wang in this very round, and then cannot also join Wen Wang.
        if is_unlike or not profiles.names.are_unlike(fullest[a], fullest[b]):
            clusters.join(a, b)
            fullest[root[a]] = max(fullest[a], fullest[b])
            joins.append((left, right, value))
    return joins
