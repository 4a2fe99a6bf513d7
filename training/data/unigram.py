"""Token frequencies: the baseline that a trained model has to beat."""

from collections.abc import Iterable

import numpy as np

from oag.training.data.spans import Speller
from oag.training.model.papers import EntityType, Paper


def count_tokens(papers: Iterable[Paper], speller: Speller) -> np.ndarray:
    """[types, tokens]."""
    tallies = [[0] * speller.size for _ in EntityType]
    for paper in papers:
        for kind, tokens in speller.spans(paper):
            for token in tokens:
                tallies[kind][token] += 1
    return np.array(tallies)


class Unigram:
    def __init__(self, counts: np.ndarray) -> None:
        overall = _smoothed(counts.sum(axis=0), np.full(counts.shape[1], 1 / counts.shape[1]))
        self.overall = np.log(overall)
        """Log-probability of each token."""
        self.typed = np.log([_smoothed(row, overall) for row in counts])
        """The same given the entity type, which the model is told too: [types, tokens]."""


def _smoothed(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Witten-Bell: the prior weighs as much as the number of times that a token was new."""
    weight = max(1, int(np.count_nonzero(counts)))
    return (counts + weight * prior) / (counts.sum() + weight)
