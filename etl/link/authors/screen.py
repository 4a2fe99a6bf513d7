"""A rough score for every pair of a large block, by which most need no exact one."""

from collections.abc import Mapping

import numpy as np

from etl.link.arrays import Array
from etl.link.authors.features import Features, Sides, Traits, of_profiles
from etl.link.authors.tokens import NARROW
from etl.link.model import Model

CELLS_AT_ONCE = 65_000
MARGIN = 0.01
"""For single precision, and for the rounding of scores."""


def telling_bags(model: Model) -> list[str]:
    """Pairs that share a token in one of these may score more than `may_join` allows for."""
    return [bag for bag in NARROW if bag != "coauthor_initials" or model.weights["log_coauthor_initials"] > 0]


def may_join(model: Model, traits: Traits, by_name: Features, name: Array, dots: Mapping[str, Array]) -> Array:
    """Above the diagonal, which pairs might score 0 or more if they shared nothing in a `NARROW` bag.

    `by_name` has the features of each two names, and `dots` the squares of the other bags.
    """
    size, start = len(name), 0
    of_name = model.score(by_name).astype(np.float32)[:, name]
    nothing = dict.fromkeys(NARROW, np.zeros((), np.float32))
    found = np.zeros((size, size), bool)
    while start < size:
        rows, columns = slice(start, start + max(1, CELLS_AT_ONCE // (size - start))), slice(start, None)
        strip = {bag: square[rows, columns].astype(np.float32) for bag, square in dots.items()}
        score = of_name[name[rows], columns]
        for feature, values in of_profiles(traits, Sides((rows, None), columns, nothing | strip, np.float32)):
            if values.ndim or values:
                score += values * np.float32(model.weights[feature])
        found[rows, columns] = score >= -MARGIN
        start = rows.stop
    return found
