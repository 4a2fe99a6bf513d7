"""Evaluate author name disambiguation (Liu et al. 2022, section 4.3).

The papers under each name are clustered by a threshold on cosines, which is chosen on the validation names. A *block*
is the papers under one name.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oag.progress import step
from oag.training.evaluation.datasets import Namesakes
from oag.training.evaluation.models import NamedModel, paper_tfidf
from oag.training.evaluation.scores import Score, mean_score
from oag.training.evaluation.task_metrics import pairwise_f1
from oag.training.inference.disambiguation import cluster_vectors
from oag.training.inference.predictor import Predictor, Vectors
from oag.training.model.papers import Paper

SETTINGS = {"title": (), "+fields": ("fields",), "+venue": ("venue",), "+fields+venue": ("fields", "venue")}
"""The parts of a paper that the model reads besides the title, by the name of the setting."""
THRESHOLDS = (*(percent / 100 for percent in range(100)), 0.993, 0.996, 0.999)
"""The thresholds to try. The range in Liu et al., 0.65 to 0.95, suits only their own two models."""
METRIC = "pairwise F1"


def evaluate(valid: list[Namesakes], test: list[Namesakes], models: Sequence[NamedModel]) -> Iterator[Score]:
    """Cluster each author name's papers into people, and yield each model's test F1 and tuned threshold.

    The score of giving all of a name's papers to one person is yielded too, as a baseline.
    """
    baseline = np.array([pairwise_f1([0] * len(block.people), block.people) for block in test])
    for setting, keys in SETTINGS.items():
        for name, predictor, _ in models:
            with step(f"{setting}: {name}"):
                vectors = list(_embed_blocks(predictor, [*valid, *test], ("title", *keys)))
            threshold = _best_threshold(vectors[: len(valid)], valid)
            yield mean_score("names", setting, name, METRIC, _f1_scores(vectors[len(valid) :], test, [threshold])[:, 0])
            yield Score("names", setting, name, "threshold", threshold)
        yield mean_score("names", setting, "one person", METRIC, baseline)


def choose_threshold(predictor: Predictor, valid: Sequence[Namesakes], keys: Sequence[str]) -> float:
    """Return the cosine threshold that best clusters the validation names' papers into people.

    The model reads only the parts of a paper in `keys`.
    """
    return _best_threshold(list(_embed_blocks(predictor, valid, keys)), valid)


def _best_threshold(vectors: Sequence[Vectors], valid: Sequence[Namesakes]) -> float:
    """Return the clustering threshold with the highest mean F1 on the validation names."""
    return THRESHOLDS[int(_f1_scores(vectors, valid, THRESHOLDS).mean(0).argmax())]


def _embed_blocks(predictor: Predictor | None, blocks: Sequence[Namesakes], keys: Sequence[str]) -> Iterator[Vectors]:
    """Yield the vectors of each name's papers. TF-IDF rows are made dense over only the terms that they use."""
    papers = [Paper.from_row({key: paper[key] for key in keys}) for block in blocks for paper in block.papers]
    vectors: Any = predictor.embed(papers) if predictor else paper_tfidf(papers)
    start = 0
    for block in blocks:
        rows = vectors[start : (start := start + len(block.papers))]
        yield rows if predictor else rows[:, np.unique(rows.indices)].toarray()


def _f1_scores(vectors: Sequence[Vectors], blocks: Sequence[Namesakes], thresholds: Sequence[float]) -> np.ndarray:
    """Cluster each author name's paper vectors at each threshold, and return the F1 as [names, thresholds]."""
    scores = []
    for rows, block in zip(vectors, blocks, strict=True):
        scores.append([pairwise_f1(labels.tolist(), block.people) for labels in cluster_vectors(rows, thresholds)])
    return np.array(scores)
