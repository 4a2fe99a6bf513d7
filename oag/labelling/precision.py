"""Estimate the precision of the graph's links from people's judgements of a uniform random sample."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

from oag.labelling.agreement import Answers, majority

RIGHT, WRONG = "right", "wrong"


@dataclass(frozen=True)
class Precision:
    """The share of links that are right, among those that people could judge, with its 95% Wilson interval."""

    value: float
    low: float
    high: float
    n_judged: int
    """The number of links that a majority called right or wrong."""
    n_unsure: int
    """The number of answered links that are left out, because the majority was unsure or there was no majority."""
    population: str
    """A sentence that says what was sampled."""
    at_worst: float
    """The share if all the `n_unsure` links are wrong. Links that are hard to judge may well be wrong more often."""
    at_best: float
    """The share if they are all right."""


def estimate_precision(answers: Iterable[Answers], population: str) -> Precision | None:
    """Return the precision from the answers to each answered link, or None if no link has been judged."""
    verdicts = Counter(majority(list(by_person.values())) for by_person in answers)
    n_right, n_judged, n_answered = verdicts[RIGHT], verdicts[RIGHT] + verdicts[WRONG], verdicts.total()
    if not n_judged:
        return None
    bounds = n_right / n_answered, 1 - verdicts[WRONG] / n_answered
    low, high = wilson_interval(n_right, n_judged)
    return Precision(n_right / n_judged, low, high, n_judged, n_answered - n_judged, population, *bounds)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of a proportion."""
    z = NormalDist().inv_cdf(0.975)
    centre = (successes + z**2 / 2) / (trials + z**2)
    margin = z * sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    return centre - margin if successes else 0.0, centre + margin if successes < trials else 1.0
