"""Metrics that can be resampled. Tied scores enter together, as in scikit-learn, which the official scripts use."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Entries = Sequence[tuple[int, str]]
"""Each is the number of a unit, and a class."""
RESAMPLES = 1_000
LOWER_IS_BETTER = ("loss", "rmse")


@dataclass(frozen=True)
class Measure:
    units: int
    """How many things are drawn in a resample: questions, names or authors."""
    of: Callable[[Array], float]
    """The metric, where each unit counts so many times."""

    @property
    def value(self) -> float:
        return float(self.of(np.ones(self.units))) if self.units else np.nan

    def interval(self) -> tuple[float, float]:
        """The middle 95% of a percentile bootstrap."""
        random, size = np.random.default_rng(0), self.units
        drawn = [self.of(np.bincount(random.integers(size, size=size), minlength=size)) for _ in range(RESAMPLES)]
        low, high = np.nanpercentile(drawn, [2.5, 97.5])
        return float(low), float(high)


def ratio(above: ArrayLike, below: ArrayLike) -> Measure:
    """Of sums. An empty denominator gives 0."""
    tops, bottoms = np.asarray(above, float), np.asarray(below, float)
    return Measure(len(tops), lambda times: float(times @ tops / total) if (total := times @ bottoms) else 0.0)


def mean(values: Sequence[float] | Array, weights: Sequence[float] | None = None) -> Measure:
    weighed = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    return ratio(np.asarray(values, float) * weighed, weighed)


def pooled(right: ArrayLike, found: ArrayLike, true: ArrayLike, prefix: str = "") -> dict[str, Measure]:
    """F1, precision and recall, from each unit's counts."""
    return {
        f"{prefix}f1": ratio(2 * np.asarray(right, float), np.add(found, true, dtype=float)),
        f"{prefix}precision": ratio(right, found),
        f"{prefix}recall": ratio(right, true),
    }


def macro_f1(size: int, right: Entries, found: Entries, true: Entries) -> Measure:
    """The mean over the classes that either side uses."""
    classes = {name: at for at, name in enumerate(sorted({name for _, name in (*found, *true)}))}
    hits, given = (
        np.array([(unit, classes[name]) for unit, name in some], int).reshape(-1, 2).T
        for some in (right, [*found, *true])
    )

    def of(times: Array) -> float:
        above, below = (np.bincount(names, times[units], len(classes)) for units, names in (hits, given))
        return float(np.mean(2 * above[below > 0] / below[below > 0])) if below.any() else 0.0

    return Measure(size, of)


def area_under_curve(scores: ArrayLike, labels: ArrayLike) -> Measure:
    """NaN where there is only one class."""
    level, positive = np.unique(np.asarray(scores), return_inverse=True)[1], np.asarray(labels, bool)

    def of(times: Array) -> float:
        ones, noughts = (np.bincount(level, times * side) for side in (positive, ~positive))
        pairs = ones.sum() * noughts.sum()
        return float(ones @ (noughts.cumsum() - noughts / 2) / pairs) if pairs else np.nan

    return Measure(len(level), of)


def average_precision(scores: ArrayLike, labels: ArrayLike) -> float:
    level = np.unique(-np.asarray(scores, float), return_inverse=True)[1]
    hits = np.bincount(level, np.asarray(labels, float))
    return float(hits @ (hits.cumsum() / np.bincount(level).cumsum()) / hits.sum())


def ranks_of(ranking: Sequence[Any], relevant: Sequence[Any]) -> Array:
    """From 1, for each relevant item, the best first. One that is not listed is infinitely far down."""
    wanted = set(relevant)
    found = [rank for rank, item in enumerate(ranking, 1) if item in wanted]
    return np.array(found + [np.inf] * (len(wanted) - len(found)), float)


def ndcg(ranks: Array, cut: int) -> float:
    ideal = (1 / np.log2(np.arange(min(cut, len(ranks))) + 2)).sum()
    return float((1 / np.log2(ranks[ranks <= cut] + 1)).sum() / ideal) if len(ranks) else 0.0


def pair_counts(labels: Iterable[tuple[Hashable, Hashable]]) -> tuple[int, int, int]:
    """The right, found and true pairs, of members that each have a found and a true cluster."""
    both = list(labels)
    sides = both, [one for one, _ in both], [one for _, one in both]
    right, found, true = (sum(size * (size - 1) // 2 for size in Counter(side).values()) for side in sides)
    return right, found, true
