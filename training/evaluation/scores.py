"""The types of an evaluation's results."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple


class Score(NamedTuple):
    """One metric of one model, on one setting of a task."""

    task: str
    setting: str
    model: str
    metric: str
    value: float
    spread: float | None = None
    """The standard deviation over seeds, if there were several."""


class SkipTask(Exception):
    """Raised when the data is not enough for a task. The message gives the reason."""


def mean_and_std(values: Sequence[float]) -> tuple[float, float | None]:
    """Return the mean and the standard deviation of the seeds' values. One value has no deviation."""
    return fmean(values), stdev(values) if len(values) > 1 else None
