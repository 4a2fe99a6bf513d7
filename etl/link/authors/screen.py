"""Which pairs of profiles need no exact score: those far below 0 by a rough one, or by an earlier round's."""

from collections.abc import Mapping

import numpy as np

from oag.etl.kernels.arrays import Array
from oag.etl.link.authors.features import Features, Sides, Traits, crowd_sway, of_profiles
from oag.etl.link.authors.tokens import NARROW
from oag.etl.link.scoring import Model

CELLS_AT_ONCE = 65_000
MARGIN = 0.01
"""For single precision, and for the rounding of scores."""


class Screen:
    """What one run of rounds knows of the pairs that cannot join."""

    def __init__(self, model: Model, block: Array) -> None:
        self._model = model
        self.awake = np.ones(len(block), bool)
        """By root. A pair of which neither is awake was far below 0 when last scored, and neither has grown since."""
        self._slack = crowd_sway(model.weights, int(np.bincount(block).max())) + MARGIN
        counts_against = ["coauthor_initials"] * (model.weights["log_coauthor_initials"] <= 0)
        self.telling = [bag for bag in NARROW if bag not in counts_against]
        """Pairs that share a token in one of these bags may score more than `may_join` allows for."""

    def note(self, left: Array, score: Array, joined: Array) -> None:
        """Take in a round: the left root and the score of each pair, and the roots that were `joined`."""
        self.awake = np.zeros(len(self.awake), bool)
        self.awake[left[score >= -self._slack]] = self.awake[joined] = True

    def may_join(self, traits: Traits, by_name: Features, name: Array, dots: Mapping[str, Array]) -> Array:
        """Above the diagonal, which pairs might reach 0, now or among other rivals, with no `NARROW` token in common.

        `by_name` has the features of each two names, and `dots` the squares of the other bags.
        """
        size, start = len(name), 0
        of_name = self._model.score(by_name).astype(np.float32)[:, name]
        nothing = dict.fromkeys(NARROW, np.zeros((), np.float32))
        found = np.zeros((size, size), bool)
        while start < size:
            rows, columns = slice(start, start + max(1, CELLS_AT_ONCE // (size - start))), slice(start, None)
            strip = {bag: square[rows, columns].astype(np.float32) for bag, square in dots.items()}
            score = of_name[name[rows], columns]
            for feature, values in of_profiles(traits, Sides((rows, None), columns, nothing | strip, np.float32)):
                if values.ndim or values:
                    score += values * np.float32(self._model.weights[feature])
            found[rows, columns] = score >= -self._slack
            start = rows.stop
        return found
