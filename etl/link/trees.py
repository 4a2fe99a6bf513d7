"""Evaluate an ensemble of regression trees on many rows at once.

This is the bit-vector method of QuickScorer (Lucchese et al., 2015): a row that goes right at a split rules out the
leaves on its left, and ends in the first leaf that no split rules out. It needs only NumPy, so a Spark worker does not
import the library that fitted the trees.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array, factorize

Tree = Any
"""A leaf's value, or `[feature, threshold, left, right]`. A value above the threshold goes right."""
Split = tuple[float, int, int]
"""A threshold, the number of its tree, and a mask with a bit for each leaf that a row above it can still reach."""
MAX_LEAVES = 16
BATCH_ROWS = 2_048
_ALL_LEAVES = 2**MAX_LEAVES - 1


class Ensemble:
    """Trees that are compiled into one table of leaf masks for each feature."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._leaf_values = np.zeros((len(trees), MAX_LEAVES))
        by_feature: dict[str, list[Split]] = defaultdict(list)

        def add_subtree(number: int, tree: Tree, first_leaf: int) -> int:
            """Record the splits and leaves, numbering the leaves from `first_leaf`. Return the next free number."""
            if not isinstance(tree, list):
                self._leaf_values[number, first_leaf] = tree
                return first_leaf + 1
            feature, threshold, left, right = tree
            first_right_leaf = add_subtree(number, left, first_leaf)
            by_feature[feature].append((threshold, number, _ALL_LEAVES ^ (2**first_right_leaf - 2**first_leaf)))
            return add_subtree(number, right, first_right_leaf)

        for number, tree in enumerate(trees):
            add_subtree(number, tree, 0)
        self._tables = {feature: _mask_table(splits, len(trees)) for feature, splits in by_feature.items()}

    def predict(self, features: Mapping[str, Array]) -> Array:
        """Return for each row the sum of the leaves that it reaches."""
        # How many of each feature's thresholds each row exceeds. Many rows agree in all of these, and share one result.
        exceeded = np.array([np.searchsorted(limits, features[name]) for name, (limits, _) in self._tables.items()])
        rows = np.ascontiguousarray(exceeded.T, np.uint16)
        encoded = pa.Array.from_buffers(pa.binary(2 * len(exceeded)), len(rows), [None, pa.py_buffer(rows)])
        _, first, inverse = np.unique(factorize(encoded), return_index=True, return_inverse=True)
        return np.asarray(self._sum_leaves(exceeded[:, first])[inverse])

    def _sum_leaves(self, exceeded: Array) -> Array:
        """Do what `predict` does, given for each feature the number of its thresholds that each row exceeds."""
        size, tree_offsets = exceeded.shape[1], np.arange(len(self._leaf_values)) * MAX_LEAVES
        total = np.zeros(size)
        for rows in (slice(start, start + BATCH_ROWS) for start in range(0, size, BATCH_ROWS)):
            reachable = np.full((len(total[rows]), len(tree_offsets)), _ALL_LEAVES, np.uint16)
            for counts, (_, masks) in zip(exceeded, self._tables.values(), strict=True):
                reachable &= masks.take(counts[rows], axis=0)
            leaf = np.bitwise_count(~reachable & (reachable - 1))  # The position of the lowest set bit.
            total[rows] = self._leaf_values.take(tree_offsets + leaf).sum(axis=1)
        return total


def _mask_table(splits: list[Split], tree_count: int) -> tuple[Array, Array]:
    """Return a feature's sorted thresholds, and in row n each tree's mask for a value that exceeds n of them."""
    thresholds = np.unique([threshold for threshold, _, _ in splits])
    masks = np.full((len(thresholds) + 1, tree_count), _ALL_LEAVES, np.uint16)
    for threshold, tree, mask in splits:
        masks[np.searchsorted(thresholds, threshold) + 1 :, tree] &= mask
    return thresholds, masks
