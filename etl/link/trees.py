"""The sum of an ensemble of regression trees, for many rows at once.

This is the bit-vector method of QuickScorer (Lucchese et al., 2015): a row that goes right at a split rules out the
leaves on its left, and ends in the first leaf that no split rules out. It needs only NumPy, so a Spark worker does not
import the library that fitted the trees.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oag.etl.kernels.arrays import Array

Tree = Any
"""A leaf's value, or `[feature, threshold, left, right]`. A value above the threshold goes right."""
MAX_LEAVES = 16
ROWS_AT_ONCE = 2_048
_ALL_LEAVES = 2**MAX_LEAVES - 1


class Ensemble:
    def __init__(self, trees: Sequence[Tree]) -> None:
        self._values = np.zeros((len(trees), MAX_LEAVES))
        splits: dict[str, list[tuple[float, int, int]]] = defaultdict(list)

        def read(number: int, tree: Tree, first: int) -> int:
            """Number the leaves from `first`, and return the number after the last."""
            if not isinstance(tree, list):
                self._values[number, first] = tree
                return first + 1
            feature, threshold, left, right = tree
            middle = read(number, left, first)
            splits[feature].append((threshold, number, _ALL_LEAVES ^ (2**middle - 2**first)))
            return read(number, right, middle)

        for number, tree in enumerate(trees):
            read(number, tree, 0)
        self._tables = {feature: _table(own, len(trees)) for feature, own in splits.items()}

    def total(self, features: Mapping[str, Array]) -> Array:
        passed = [(np.searchsorted(limits, features[name]), table) for name, (limits, table) in self._tables.items()]
        size, starts = len(passed[0][0]), np.arange(len(self._values)) * MAX_LEAVES
        total = np.zeros(size)
        for rows in (slice(start, start + ROWS_AT_ONCE) for start in range(0, size, ROWS_AT_ONCE)):
            possible = np.full((len(total[rows]), len(starts)), _ALL_LEAVES, np.uint16)
            for count, table in passed:
                possible &= table.take(count[rows], axis=0)
            first = np.bitwise_count(~possible & (possible - 1))
            total[rows] = self._values.take(starts + first).sum(axis=1)
        return total


def _table(splits: list[tuple[float, int, int]], trees: int) -> tuple[Array, Array]:
    """One feature's thresholds in order and, for each count of them that a value exceeds, each tree's leaves left."""
    limits = np.unique([threshold for threshold, _, _ in splits])
    table = np.full((len(limits) + 1, trees), _ALL_LEAVES, np.uint16)
    for threshold, tree, leaves in splits:
        table[np.searchsorted(limits, threshold) + 1 :, tree] &= leaves
    return limits, table
