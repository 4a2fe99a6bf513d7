"""Combine several people's answers: their majority, and how well they agree."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

Answers = Mapping[str, Any]
"""The answers to one item, by person."""


def majority(values: Collection[Hashable]) -> Any:
    """Return the value that more than half of the people gave, or None for a tie."""
    return next((value for value, count in Counter(values).items() if 2 * count > len(values)), None)


def nominal_agreement(units: Iterable[Sequence[Hashable]]) -> dict[str, float]:
    """Return the observed agreement and Krippendorff's alpha. A unit is the values that people gave for one thing.

    This follows Krippendorff, "Computing Krippendorff's Alpha-Reliability" (2011), for nominal data with missing
    values. Units with one value are ignored. Alpha is left out if all values are equal, since it is then undefined.
    """
    totals, matching = Counter[Hashable](), 0.0
    for unit in units:
        if len(unit) > 1:
            totals.update(unit)
            matching += sum(count * (count - 1) for count in Counter(unit).values()) / (len(unit) - 1)
    if not (n := totals.total()):
        return {}
    observed, expected = matching / n, sum(count * (count - 1) for count in totals.values()) / (n * (n - 1))
    alpha = {"Krippendorff's alpha": (observed - expected) / (1 - expected)} if len(totals) > 1 else {}
    return {"Observed agreement": observed} | alpha


def span_agreement(texts: Iterable[Sequence[set[Any]]]) -> dict[str, float]:
    """Return the F1 of exact matches, pooled over each pair of people who marked the same text.

    Spans have no countable negative cases, so F1 takes the place of a measure that corrects for chance.
    """
    pairs = [pair for text in texts for pair in combinations(text, 2)]
    n_spans = sum(len(a) + len(b) for a, b in pairs)
    return {"Pairwise span F1": 2 * sum(len(a & b) for a, b in pairs) / n_spans} if n_spans else {}
