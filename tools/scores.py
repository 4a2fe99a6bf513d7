"""Score a clustering against labels."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from oag.metrics import pair_counts


class Score(NamedTuple):
    precision: float
    recall: float
    f1: float

    @classmethod
    def from_counts(cls, correct: int, predicted: int, actual: int) -> "Score":
        """Compute the scores from counts of pairs. A precision or recall with nothing to divide by is 1."""
        precision, recall = correct / predicted if predicted else 1.0, correct / actual if actual else 1.0
        return cls(precision, recall, 2 * precision * recall / (precision + recall) if precision + recall else 0.0)

    def __str__(self) -> str:
        return f"precision {self.precision:.4f}, recall {self.recall:.4f}, F1 {self.f1:.4f}"


def pairwise_score(labels: Mapping[str, Hashable], clusters: Mapping[str, Hashable]) -> Score:
    """Score all pairs of labelled members. A member that is missing from `clusters` counts as a singleton."""
    return Score.from_counts(*pair_counts((clusters.get(member, member), label) for member, label in labels.items()))


def mean_over_names(labels: Mapping[str, tuple[str, str]], clusters: Mapping[str, Hashable]) -> Score:
    """Return the pairwise scores of each ambiguous name, macro-averaged."""
    by_name: dict[str, dict[str, str]] = defaultdict(dict)
    for mention, (name, person) in labels.items():
        by_name[name][mention] = person
    return Score(*map(fmean, zip(*(pairwise_score(people, clusters) for people in by_name.values()), strict=True)))


def calibration_error(confidences: Sequence[float], are_right: Sequence[bool]) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, over ten bins of equal width."""
    gaps = [0.0] * 10
    for confidence, is_right in zip(confidences, are_right, strict=True):
        gaps[min(int(10 * confidence), 9)] += confidence - is_right
    return sum(map(abs, gaps)) / len(confidences)
