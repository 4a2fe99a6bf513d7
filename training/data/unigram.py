"""The unigram baseline, which predicts each token by its frequency. A trained model has to beat it."""

from collections.abc import Iterable

import numpy as np

from oag.training.data.spans import PaperTokenizer
from oag.training.model.papers import EntityType, Paper


def count_tokens(papers: Iterable[Paper], tokenizer: PaperTokenizer) -> np.ndarray:
    """Count the occurrences of each token in each entity type: [types, vocabulary]."""
    counts = [[0] * tokenizer.vocab_size for _ in EntityType]
    for paper in papers:
        for kind, tokens in tokenizer.spans(paper):
            for token in tokens:
                counts[kind][token] += 1
    return np.array(counts)


class Unigram:
    """Smoothed token log-probabilities, from the result of `count_tokens`."""

    def __init__(self, counts: np.ndarray) -> None:
        overall = _smooth(counts.sum(axis=0), np.full(counts.shape[1], 1 / counts.shape[1]))
        self.overall = np.log(overall)
        """The log-probability of each token: [vocabulary]."""
        self.by_type = np.log([_smooth(row, overall) for row in counts])
        """The same for a given entity type, which the model also knows: [types, vocabulary]."""


def _smooth(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return probabilities with Witten-Bell smoothing: the prior's weight is the number of distinct tokens seen."""
    weight = max(1, int(np.count_nonzero(counts)))
    return (counts + weight * prior) / (counts.sum() + weight)
