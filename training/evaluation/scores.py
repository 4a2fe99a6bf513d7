"""What an evaluation gives."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple


class Score(NamedTuple):
    task: str
    setting: str
    model: str
    metric: str
    value: float
    spread: float | None = None
    """The standard deviation over seeds."""


class Unsupported(Exception):
    """The data cannot support a task, for this reason."""


def over_seeds(values: Sequence[float]) -> tuple[float, float | None]:
    return fmean(values), stdev(values) if len(values) > 1 else None
