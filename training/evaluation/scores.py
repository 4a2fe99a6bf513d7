"""The types of an evaluation's results."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np


class Score(NamedTuple):
    """One metric of one model, on one setting of a task."""

    task: str
    setting: str
    model: str
    metric: str
    value: float
    spread: float | None = None
    """The standard deviation over seeds, if there were several."""
    error: float | None = None
    """The standard error over the test items, for a metric that is a mean over them."""


class SkipTask(Exception):
    """Raised when the data is not enough for a task. The message gives the reason."""


def standard_error(values: Sequence[float] | np.ndarray) -> float:
    """Return the standard error of the mean of one value for each test item."""
    return float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else 0.0


def mean_score(task: str, setting: str, model: str, metric: str, values: np.ndarray) -> Score:
    """Return the mean of one value for each test item, with its standard error."""
    return Score(task, setting, model, metric, fmean(values), error=standard_error(values))


def mean_and_std(values: Sequence[float]) -> tuple[float, float | None]:
    """Return the mean and the standard deviation of the seeds' values. One value has no deviation."""
    return fmean(values), stdev(values) if len(values) > 1 else None
