"""Skip the pairs of profiles that cannot match, because a quick estimate or an earlier round scored them far below 0.

Pruning only saves time. The links are the same without it.
"""

from collections.abc import Mapping

import numpy as np

from oag.etl.kernels.arrays import Array
from oag.etl.link.authors.features import PairIndex, ProfileStats, max_score_drift, profile_features
from oag.etl.link.authors.tokens import SPARSE_BAGS
from oag.etl.link.linker import Features
from oag.etl.link.scoring import Model

BATCH_CELLS = 65_000
"""The number of pairs that `may_match` estimates at once."""
ROUNDING_MARGIN = 0.01
"""An allowance for the estimate's single precision, and for the rounding of scores."""


class Pruner:
    """Tracks which pairs of candidate people score too low to match, so that later rounds can skip them.

    One pruner serves one batch of blocks. `block` has the block of each author row.
    """

    def __init__(self, model: Model, block: Array) -> None:
        self._model = model
        self._min_score = -(max_score_drift(model.weights, int(np.bincount(block).max())) + ROUNDING_MARGIN)
        """A pair below this score cannot reach 0 until one of its own profiles grows."""
        self.is_active = np.ones(len(block), bool)
        """Whether each root's pairs need scoring. A pair of inactive profiles scored far below 0, and is unchanged."""
        only_lower_scores = ["coauthor_initials"] if model.weights["log_coauthor_initials"] <= 0 else []
        self.unbounded_bags = [bag for bag in SPARSE_BAGS if bag not in only_lower_scores]
        """A pair that shares a token in one of these bags may score more than `may_match` estimates."""

    def record_round(self, left: Array, score: Array, joined: Array) -> None:
        """Flag the profiles to score in the next round: those just `joined`, and those with a pair that may match.

        A pair is scored if either of its profiles is active, so flagging the left one is enough.

        `left` and `score` have the left profile and the score of each pair in this round.
        """
        self.is_active = np.zeros(len(self.is_active), bool)
        self.is_active[left[score >= self._min_score]] = self.is_active[joined] = True

    def may_match(self, stats: ProfileStats, name_grids: Features, name: Array, dots: Mapping[str, Array]) -> Array:
        """Return a grid of one block's pairs that might reach a score of 0 without sharing a token in `SPARSE_BAGS`.

        Only the cells above the diagonal are valid. `name_grids` has the name features of every two distinct names,
        `name` has each profile's index among those, and `dots` has the grids of dot products for the other bags.
        """
        size, start = len(name), 0
        name_scores = self._model.score(name_grids).astype(np.float32)[:, name]
        zero_dots = dict.fromkeys(SPARSE_BAGS, np.zeros((), np.float32))
        result = np.zeros((size, size), bool)
        while start < size:
            rows, columns = slice(start, start + max(1, BATCH_CELLS // (size - start))), slice(start, None)
            strip = zero_dots | {bag: grid[rows, columns].astype(np.float32) for bag, grid in dots.items()}
            score = name_scores[name[rows], columns]
            for feature, values in profile_features(stats, PairIndex((rows, None), columns, strip, np.float32)):
                if values.ndim or values:  # Skip a feature that is a scalar 0.
                    score += values * np.float32(self._model.weights[feature])
            result[rows, columns] = score >= self._min_score
            start = rows.stop
        return result
