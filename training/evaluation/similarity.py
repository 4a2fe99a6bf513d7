"""Evaluate paper vectors by ranking each query's pool of graded papers, as in CSFCube (Mysore et al. 2021)."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, ndcg_score
from sklearn.preprocessing import normalize

from oag.progress import step, track
from oag.training.evaluation.models import NamedModel, paper_tfidf
from oag.training.evaluation.scores import Score, mean_score
from oag.training.model.papers import Paper

MIN_RELEVANT_GRADE = 2


class GradedPool(NamedTuple):
    """A query paper and its candidates, as indices into the set's papers, with each candidate's grade."""

    query: int
    candidates: list[int]
    grades: list[float]


class SimilaritySet(NamedTuple):
    """Papers, and the pools to rank among them."""

    name: str
    papers: list[Paper]
    pools: list[GradedPool]


def evaluate(data: SimilaritySet, models: Sequence[NamedModel]) -> Iterator[Score]:
    """Yield each model's mean average precision (MAP) and NDCG, and those of a ranking in which all papers tie."""
    for name, predictor, _ in models:
        with step(f"{data.name}: {name}"):
            papers = track(data.papers, "papers", len(data.papers))
            vectors: Any = normalize(predictor.embed(papers)) if predictor else paper_tfidf(data.papers)
        cosines = (vectors[pool.candidates] @ vectors[[pool.query]].T for pool in data.pools)
        yield from _metrics(data, name, [np.ravel(column if predictor else column.toarray()) for column in cosines])
    yield from _metrics(data, "chance", [np.zeros(len(pool.grades)) for pool in data.pools])


def _metrics(data: SimilaritySet, model: str, scores: Sequence[np.ndarray]) -> Iterator[Score]:
    """Yield the means over the queries. A query with no relevant paper has an average precision of 0."""
    precisions, gains = [], []
    for pool, row in zip(data.pools, scores, strict=True):
        relevant = np.array(pool.grades) >= MIN_RELEVANT_GRADE
        precisions.append(average_precision_score(relevant, row) if relevant.any() else 0.0)
        gains.append(ndcg_score([pool.grades], [row]))
    yield mean_score(data.name, "", model, "MAP", np.array(precisions))
    yield mean_score(data.name, "", model, "NDCG", np.array(gains))
