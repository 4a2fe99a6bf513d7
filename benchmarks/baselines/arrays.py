"""Operations on the baselines' matrices of vectors and scores."""

from typing import Any

import numpy as np

from oag.benchmarks.reading import Row
from oag.metrics import Array


def paired_dot(matrix: Any, left: Any, right: Any) -> Array:
    """Return the dot product of each row in `left` with the corresponding row in `right`."""
    return np.asarray((matrix[left] * matrix[right]).sum(axis=1)).ravel()


def standardise(scores: Array) -> Array:
    """Scale each row to mean 0 and standard deviation 1, so that scores of different kinds can be added."""
    return np.asarray((scores - scores.mean(-1, keepdims=True)) / (scores.std(-1, keepdims=True) + 1e-9))


def top_indices(scores: Array, count: int) -> Array:
    """Return the column indices of each row's `count` highest scores, the best first."""
    count = min(count, scores.shape[-1])
    best = np.sort(np.argpartition(-scores, count - 1, axis=-1)[..., :count])
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, -1), kind="stable"), -1)


def scores_by_paper(row: Row, scores: Array) -> dict[str, float]:
    """Map the ids in `row["papers"]` to their scores."""
    return dict(zip(row["papers"], scores.tolist(), strict=True))
