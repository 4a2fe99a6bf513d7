"""Growing profiles within each block of namesakes: the surest joins first, each judged on all that is known by then."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa

from etl.link.arrays import Array
from etl.link.authors.frequencies import Frequencies
from etl.link.authors.profiles import NAME_ALONE, Comparison, Slots
from etl.link.clusters import Clusters
from etl.link.columns import begins, places
from etl.link.linker import LINK, Evidence, Linker
from etl.link.model import Model
from etl.link.names import UNLIKE, agreement
from etl.link.resolve import marks_of

PAIRS_AT_ONCE = 300_000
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
        return Evidence(features, vetoes)

    def propose(self, items: pa.Table, blocks: Array) -> pa.Table:
        starts = np.flatnonzero(begins(blocks))
        pairs_before = np.cumsum(places(blocks))[starts]
        cuts = [*starts[begins(pairs_before // PAIRS_AT_ONCE)], len(items)]
        return pa.concat_tables(self._grow(items[start:end], blocks[start:end]) for start, end in pairwise(cuts))

    def _grow(self, items: pa.Table, blocks: Array) -> pa.Table:
        slots = Slots(items, blocks, self.frequencies)
        clusters = Clusters(marks_of(items))
        holders: dict[tuple[int, int], int] = {}
        for row, (block, ids) in enumerate(zip(slots.block.tolist(), items["person_ids"].to_pylist(), strict=True)):
            for holder in (holders.setdefault((block, one), row) for one in ids):
                if not clusters.veto(holder, row):
                    clusters.join(holder, row)  # The rule that says so makes the links.
        links: list[tuple[int, int, float]] = []
        rows = np.arange(len(items))
        for number in range(ROUNDS):
            root = np.array(clusters.root)
            found = slots.compare(root, rows)
            score = np.where(found.name_alone, -np.inf, self.model.score(found.features))
            likely = np.flatnonzero(score >= 0)
            if any(marked := [clusters.is_marked(row) for row in range(len(items))]):
                checked = likely[np.take(marked, found.left[likely]) & np.take(marked, found.right[likely])]
                score[[pair for pair in checked if clusters.veto(found.left[pair], found.right[pair])]] = -np.inf
            if self.watch:
                self.watch(items, root, found, score)
            joins = _join(slots, clusters, rows, found, score, step=STEP * max(1, number - ROUNDS // 2))
            links += joins
            rows = rows[np.isin(slots.block[rows], [slots.block[left] for left, _, _ in joins])]
            if not len(rows):
                break
        ids = items["id"].to_numpy()
        left, right, scores = np.array(links).reshape(-1, 3).T
        return pa.table(
            [ids[left.astype(int)], ids[right.astype(int)], scores, pa.nulls(len(links), pa.string())], LINK
        )


def best_partners(found: Comparison, score: Array) -> Array:
    """The pairs in which one profile or the other has its highest score, best first."""
    order = np.argsort(-score, kind="stable")
    ends = np.column_stack([found.left[order], found.right[order]]).ravel()
    return np.asarray(order[np.unique(np.unique(ends, return_index=True)[1] // 2)])


def _join(
    slots: Slots, clusters: Clusters, rows: Array, found: Comparison, score: Array, step: float
) -> list[tuple[int, int, float]]:
    best = np.zeros(slots.block[-1] + 1)
    np.maximum.at(best, slots.block[found.left], score)
    due = np.flatnonzero(score >= np.clip(best - step, 0, SURE)[slots.block[found.left]])
    left, right = found.left[due], found.right[due]
    fullest = np.zeros(len(slots.name), int)
    np.maximum.at(fullest, np.take(clusters.root, rows), slots.name[rows])
    is_unlike = found.features["unlike_names"][due]
    joins = []
    for pair in best_partners(Comparison(left, right, {}, due), score[due]).tolist():
        a, b = clusters.root[left[pair]], clusters.root[right[pair]]
        # W. Wang may have joined Wei Wang in this very round, and then cannot also join Wen Wang.
        clash = not is_unlike[pair] and agreement(slots.names[fullest[a]], slots.names[fullest[b]]) == UNLIKE
        if a != b and not clash and not clusters.veto(a, b):
            clusters.join(a, b)
            fullest[clusters.root[a]] = max(fullest[a], fullest[b])
            joins.append((int(left[pair]), int(right[pair]), float(score[due[pair]])))
    return joins
