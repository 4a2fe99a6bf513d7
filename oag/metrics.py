"""The benchmarks' metrics, with bootstrap confidence intervals. This module needs only NumPy.

A *unit* is what the bootstrap resamples, such as a question, a name or an author. Tied scores are treated as one
threshold, as in scikit-learn, which the official scripts use.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
UnitLabels = Sequence[tuple[int, str]]
"""Pairs of a unit's index and the name of a class. A unit may have any number of classes."""
RESAMPLES = 1_000
LOWER_IS_BETTER = ("loss", "rmse")


@dataclass(frozen=True)
class Metric:
    """A metric that can be recomputed on any resample of its *units*, such as test questions, for a bootstrap."""

    units: int
    """The number of units."""
    compute: Callable[[Array], float]
    """Computes the metric from the number of times that each unit is counted."""

    @property
    def value(self) -> float:
        """The metric on the data as it is, without resampling, or NaN if there is no data."""
        return float(self.compute(np.ones(self.units))) if self.units else np.nan

    def interval(self) -> tuple[float, float]:
        """Return the 95% confidence interval, from a seeded percentile bootstrap."""
        random, size = np.random.default_rng(0), self.units
        values = [self.compute(np.bincount(random.integers(size, size=size), minlength=size)) for _ in range(RESAMPLES)]
        low, high = np.nanpercentile(values, [2.5, 97.5])
        return float(low), float(high)


def ratio(numerators: ArrayLike, denominators: ArrayLike) -> Metric:
    """Return the metric sum(numerators) / sum(denominators), or 0 where the denominators sum to 0."""
    top, bottom = np.asarray(numerators, float), np.asarray(denominators, float)
    return Metric(len(top), lambda counts: float(counts @ top / total) if (total := counts @ bottom) else 0.0)


def mean(values: Sequence[float] | Array, weights: Sequence[float] | None = None) -> Metric:
    """Return the mean of the values, weighted if there are `weights`, as a metric that can be bootstrapped."""
    factors = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    return ratio(np.asarray(values, float) * factors, factors)


def micro_f1_scores(correct: ArrayLike, predicted: ArrayLike, true: ArrayLike, prefix: str = "") -> dict[str, Metric]:
    """Return micro-averaged F1, precision and recall, from per-example counts of correct, predicted and true items."""
    return {
        f"{prefix}f1": ratio(2 * np.asarray(correct, float), np.add(predicted, true, dtype=float)),
        f"{prefix}precision": ratio(correct, predicted),
        f"{prefix}recall": ratio(correct, true),
    }


def macro_f1(size: int, correct: UnitLabels, predicted: UnitLabels, true: UnitLabels) -> Metric:
    """Return the mean F1 of the classes that are predicted or true at least once, over `size` examples.

    `correct`, `predicted` and `true` list pairs of an example's index and a class.
    """
    classes = {name: i for i, name in enumerate(sorted({name for _, name in (*predicted, *true)}))}

    def to_arrays(labels: UnitLabels) -> Array:
        """Convert (example, class name) pairs to two rows: the examples' indexes and the classes' numbers."""
        return np.array([(unit, classes[name]) for unit, name in labels], int).reshape(-1, 2).T

    arrays = to_arrays(correct), to_arrays([*predicted, *true])

    def compute(counts: Array) -> float:
        """Return the macro F1 when each example is counted as many times as `counts` says."""
        # A class's F1 is 2 * correct / (predicted + true).
        hits, totals = (np.bincount(labels, counts[units], len(classes)) for units, labels in arrays)
        return float(np.mean(2 * hits[totals > 0] / totals[totals > 0])) if totals.any() else 0.0

    return Metric(size, compute)


def area_under_curve(scores: ArrayLike, labels: ArrayLike) -> Metric:
    """Return the area under the ROC curve, which is NaN if only one class is present."""
    ranks, positive = np.unique(np.asarray(scores), return_inverse=True)[1], np.asarray(labels, bool)

    def compute(counts: Array) -> float:
        """Return the area when each example is counted as many times as `counts` says."""
        # The share of (positive, negative) pairs in which the positive scores higher. A tie counts as half.
        positives, negatives = (np.bincount(ranks, counts * side) for side in (positive, ~positive))
        pairs = positives.sum() * negatives.sum()
        return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else np.nan

    return Metric(len(ranks), compute)


def average_precision(scores: ArrayLike, labels: ArrayLike) -> float:
    """Return the mean, over the positive items, of the precision at each one's score."""
    ranks = np.unique(-np.asarray(scores, float), return_inverse=True)[1]
    hits = np.bincount(ranks, np.asarray(labels, float))
    return float(hits @ (hits.cumsum() / np.bincount(ranks).cumsum()) / hits.sum())


def relevant_ranks(ranking: Sequence[Any], relevant: Sequence[Any]) -> Array:
    """Return the ranks of the relevant items, from 1 and in ascending order. An item that is not listed gets inf."""
    wanted = set(relevant)
    ranks = [rank for rank, item in enumerate(ranking, 1) if item in wanted]
    return np.array(ranks + [np.inf] * (len(wanted) - len(ranks)), float)


def ndcg_at(ranks: Array, cutoff: int) -> float:
    """Return the NDCG of the top `cutoff` positions, from the ranks of the relevant items."""
    ideal = (1 / np.log2(np.arange(min(cutoff, len(ranks))) + 2)).sum()
    return float((1 / np.log2(ranks[ranks <= cutoff] + 1)).sum() / ideal) if len(ranks) else 0.0


def pair_counts(labels: Iterable[tuple[Hashable, Hashable]]) -> tuple[int, int, int]:
    """Count a clustering's correct, predicted and true pairs, from each item's (predicted cluster, true cluster)."""
    both = list(labels)
    clusterings = both, [predicted for predicted, _ in both], [true for _, true in both]
    correct, predicted, true = (sum(n * (n - 1) // 2 for n in Counter(keys).values()) for keys in clusterings)
    return correct, predicted, true
