"""The author linker, which clusters the slots of each block agglomeratively.

Every slot starts as a profile. Each round scores pairs of profiles and joins the most certain ones, so that later
rounds judge the doubtful pairs on everything that their profiles have gathered.
"""

from collections.abc import Callable
from itertools import compress, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, factorize
from oag.etl.kernels.columns import build_lists, concat_texts, flatten_lists, index_in_run, is_run_start, unpack_tokens
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.mentions import count_occurrences
from oag.etl.link.authors.profiles import BlockedSlots, ProfilePairs, Profiles
from oag.etl.link.authors.pruning import Pruner
from oag.etl.link.authors.slots import SAME_PAPER_VETO
from oag.etl.link.clustering import list_marks
from oag.etl.link.greedy import Clusters, Link, Marks
from oag.etl.link.linker import LINK, Linker, PairComparison
from oag.etl.link.scoring import Model

MAX_BATCH_PAIRS = 600_000
MAX_ROUNDS = 16
CONFIDENT_SCORE = 3.0
"""A pair with at least this score may join at once, without waiting for better pairs."""
SCORE_MARGIN = 1.0
"""Other pairs may join only if they are this close to their block's best score. Late rounds widen the margin."""


class AuthorLinker(Linker):
    """Links the authors of papers into people, by repeatedly joining the groups (profiles) that score best.

    An item is one position in a paper's merged author list. A link's score is that of the two profiles that it joined.
    """

    kind = "author"
    max_block_size = 1_000
    window_size = 300
    scores_pairs_alone = False
    checks_unlinked_pairs = False
    carried_columns = ("slot", "mentions", "orcids")

    def __init__(self, frequencies: Frequencies, model: Model | None = None) -> None:
        self.frequencies = frequencies
        self.model = model or Model.load("authors")
        self.on_round: Callable[[pa.Table, Array, ProfilePairs, Array], None] | None = None
        """A hook for fitting, called with the items, their roots, the pairs and their scores. It turns off pruning."""

    def compare(self, items: pa.Table, left: Array, right: Array) -> PairComparison:
        """Compare one pair of profiles for `oag explain`. Here `left` has the rows of one, and `right` of the other.

        The other rows are their rivals, and are grouped into profiles by their `cluster`.
        """
        root, paper = np.arange(len(items)), items["paper"].to_numpy()
        rivals = np.setdiff1d(root, np.append(left, right))
        _, first, inverse = np.unique(items["cluster"].to_numpy()[rivals], return_index=True, return_inverse=True)
        root[rivals], root[left], root[right] = rivals[first][inverse], left[0], right[0]
        slots = BlockedSlots(items, np.zeros(len(items)), self.frequencies)
        pairs = slots.compare(root, np.arange(len(items)), extra_pair=(left[0], right[0]))
        is_asked = (pairs.left == min(left[0], right[0])) & (pairs.right == max(left[0], right[0]))
        features = {name: values[is_asked] for name, values in pairs.features.items()}
        shares_id = features["same_person_id"] | features["same_dblp_name"] | features["same_source_id"]
        vetoes = {
            SAME_PAPER_VETO: np.array([np.isin(paper[left], paper[right]).any()]),
            "their names disagree": features["unlike_names"] & ~shares_id,
            "they share only a common name": pairs.shares_only_name[is_asked],
        }
        return PairComparison(features, vetoes)

    def find_links(self, items: pa.Table, blocks: Array) -> pa.Table:
        """Cluster the authors of each block into people, and return a `LINK` row for each join.

        The work is done in batches of whole blocks with about `MAX_BATCH_PAIRS` pairs.
        """
        starts = np.flatnonzero(is_run_start(blocks))
        pairs_before = np.cumsum(index_in_run(blocks))[starts]
        cuts = [*starts[is_run_start(pairs_before // MAX_BATCH_PAIRS)], len(items)]
        return pa.concat_tables(self._run_rounds(items[start:end], blocks[start:end]) for start, end in pairwise(cuts))

    def _run_rounds(self, items: pa.Table, blocks: Array) -> pa.Table:
        """Score and join groups of author rows, round after round, and return a `LINK` row for each join.

        All the blocks are handled side by side. A block is finished after a round in which nothing joins.
        """
        slots = BlockedSlots(items, blocks, self.frequencies)
        clusters, pruner = Clusters(_slot_marks(items, slots.block)), Pruner(self.model, slots.block)
        _join_by_person_id(clusters, slots.block, items["person_ids"])
        links: list[Link] = []
        active_rows, profiles = np.arange(len(items)), None
        for round_number in range(MAX_ROUNDS):
            root = np.array(clusters.root)
            profiles = Profiles(slots, root, active_rows, profiles)
            pairs = profiles.compare(None if self.on_round else pruner)
            score = np.where(pairs.shares_only_name, -np.inf, self.model.score(pairs.features))
            score[_vetoed_matches(clusters, pairs, score)] = -np.inf
            if self.on_round:
                self.on_round(items, root, pairs, score)
            margin = SCORE_MARGIN * max(1, round_number - MAX_ROUNDS // 2)
            ready = _ready_pairs(slots.block[pairs.left], score, margin)
            joins = _join_best(profiles, clusters, pairs, score, ready)
            links += joins
            joined = np.array([end for link in joins for end in link[:2]], int)
            pruner.record_round(pairs.left, score, joined)
            active_rows = active_rows[np.isin(slots.block[active_rows], slots.block[joined])]
            if not len(active_rows):
                break
        ids, no_vetoes = items["id"].to_numpy(), pa.nulls(len(links), pa.string())
        left, right, scores = np.array(links).reshape(-1, 3).T
        return pa.table([ids[left.astype(int)], ids[right.astype(int)], scores, no_vetoes], LINK)


def best_pairs(left: Array, right: Array, score: Array) -> Array:
    """Return the index of each profile's best pair, without repeats and by falling score.

    Of a profile's pairs with equal scores, the first is its best.
    """
    size = max(left.max(initial=0), right.max(initial=0)) + 1
    best_score, best_pair = np.full(size, -np.inf), np.full(size, len(score))
    for side in (left, right):
        np.maximum.at(best_score, side, score)
    for side in (left, right):
        candidates = np.flatnonzero(score == best_score[side])
        np.minimum.at(best_pair, side[candidates], candidates)
    chosen = np.flatnonzero(np.bincount(best_pair)[: len(score)])
    return chosen[np.argsort(-score[chosen], kind="stable")]


def _slot_marks(items: pa.Table, block: Array) -> list[Marks]:
    """List for each author row the (label, value) pairs that keep it apart from rows with another value.

    These are its `marks`, such as its ORCID, plus one that separates two authors of one paper in the same block.
    """
    # Many slots have the same marks, so convert each distinct list to Python only once.
    rows, structs = flatten_lists(items["marks"])
    texts = build_lists(rows, concat_texts(structs.field("label"), "\0", structs.field("value")), len(items))
    _, first, inverse = np.unique(factorize(pc.binary_join(texts, "\0")), return_index=True, return_inverse=True)
    distinct = list(map(tuple, list_marks(items.select(["marks"]).take(first))))
    marks: list[Marks] = [distinct[index] for index in inverse.tolist()]
    paper = factorize(items["paper"])
    for row in np.flatnonzero(count_occurrences(block << 32 | paper) > 1).tolist():
        marks[row] = (*marks[row], (f"{SAME_PAPER_VETO}|in block {paper[row]}", str(row)))
    return marks


def _join_by_person_id(clusters: Clusters, block: Array, person_ids: pa.ChunkedArray) -> None:
    """Merge in `clusters` the rows of a block that share a person id, such as an ORCID, unless a veto forbids it.

    No links are recorded here, because `link_authors` passes a rule that makes them across all blocks.
    """
    rows, ids = unpack_tokens(person_ids)
    first_rows: dict[tuple[int, int], int] = {}
    for row, block_and_id in zip(rows.tolist(), zip(block[rows].tolist(), ids.tolist(), strict=True), strict=True):
        first = first_rows.setdefault(block_and_id, row)
        if clusters.root[first] != clusters.root[row] and not clusters.veto(first, row):
            clusters.join(first, row)


def _vetoed_matches(clusters: Clusters, pairs: ProfilePairs, score: Array) -> list[int]:
    """Return the indexes of the pairs that score 0 or more but must stay apart, as with two different ORCIDs."""
    is_marked = np.zeros(len(clusters.root), bool)
    is_marked[clusters.marked_roots()] = True
    marked = np.flatnonzero((score >= 0) & is_marked[pairs.left] & is_marked[pairs.right])
    vetoes = map(clusters.veto, pairs.left[marked].tolist(), pairs.right[marked].tolist())
    return list(compress(marked.tolist(), vetoes))


def _ready_pairs(block: Array, score: Array, margin: float) -> Array:
    """Return the indexes of the matches that may join now: the confident ones, and those near their block's best."""
    best = np.zeros(block.max(initial=0) + 1)
    np.maximum.at(best, block, score)
    return np.flatnonzero(score >= np.clip(best - margin, 0, CONFIDENT_SCORE)[block])


def _join_best(profiles: Profiles, clusters: Clusters, pairs: ProfilePairs, score: Array, ready: Array) -> list[Link]:
    """Merge each candidate person with its best-scoring partner among the `ready` pairs, in `clusters`.

    Return (left row, right row, score) for each join. A join that a veto or a clash of names forbids is skipped.
    """
    chosen = ready[best_pairs(pairs.left[ready], pairs.right[ready], score[ready])]
    columns = (pairs.left, pairs.right, score, pairs.features["unlike_names"])
    fullest = dict(zip(profiles.roots.tolist(), profiles.names.fullest.tolist(), strict=True))
    root, joins = clusters.root, []
    for left, right, pair_score, scored_as_unlike in zip(*(column[chosen].tolist() for column in columns), strict=True):
        a, b = root[left], root[right]
        if a == b or clusters.veto(a, b):
            continue
        # W. Wang may have joined Wei Wang earlier in this round, and then cannot also join Wen Wang.
        if scored_as_unlike or not profiles.block_names.are_unlike(fullest[a], fullest[b]):
            clusters.join(a, b)
            fullest[root[a]] = max(fullest[a], fullest[b])
            joins.append((left, right, pair_score))
    return joins
