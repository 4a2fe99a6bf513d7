"""Name disambiguation by a threshold on cosines, chosen on validation names (Liu et al. 2022, section 4.3)."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from oag.progress import step
from oag.training.evaluation.metrics import pairwise_f1
from oag.training.evaluation.models import Contender, tfidf
from oag.training.evaluation.scores import Score
from oag.training.evaluation.sets import Namesakes
from oag.training.inference.namesakes import people
from oag.training.inference.predictor import Reader, Vectors
from oag.training.model.papers import Paper

SETTINGS = {"title": (), "+fields": ("fields",), "+venue": ("venue",), "+fields+venue": ("fields", "venue")}
THRESHOLDS = (*(step / 100 for step in range(100)), 0.993, 0.996, 0.999)
"""Wider than the paper's 0.65 to 0.95, which suits its own two models."""
METRIC = "pairwise F1"


def names(valid: list[Namesakes], test: list[Namesakes], contenders: Sequence[Contender]) -> Iterator[Score]:
    together = fmean(pairwise_f1([0] * len(one.people), one.people) for one in test)
    for setting, keys in SETTINGS.items():
        for name, reader, _ in contenders:
            with step(f"{setting}: {name}"):
                vectors = list(_vectors(reader, [*valid, *test], ("title", *keys)))
            threshold = _best_threshold(vectors[: len(valid)], valid)
            yield Score("names", setting, name, METRIC, _macro_f1(vectors[len(valid) :], test, [threshold])[0])
            yield Score("names", setting, name, "threshold", threshold)
        yield Score("names", setting, "one person", METRIC, together)


def threshold_for(reader: Reader, valid: Sequence[Namesakes], keys: Sequence[str]) -> float:
    return _best_threshold(list(_vectors(reader, valid, keys)), valid)


def _best_threshold(vectors: Sequence[Vectors], valid: Sequence[Namesakes]) -> float:
    return THRESHOLDS[int(np.argmax(_macro_f1(vectors, valid, THRESHOLDS)))]


def _vectors(reader: Reader | None, blocks: Sequence[Namesakes], keys: Sequence[str]) -> Iterator[Vectors]:
    papers = [Paper.of({key: one[key] for key in keys}) for block in blocks for one in block.papers]
    vectors: Any = reader.embed(papers) if reader else tfidf(papers)
    start = 0
    for block in blocks:
        own = vectors[start : (start := start + len(block.papers))]
        yield own if reader else own[:, np.unique(own.indices)].toarray()


def _macro_f1(vectors: Sequence[Vectors], blocks: Sequence[Namesakes], thresholds: Sequence[float]) -> list[float]:
    each = [
        [pairwise_f1(found.tolist(), block.people) for found in people(own, thresholds)]
        for own, block in zip(vectors, blocks, strict=True)
    ]
    return np.mean(each, axis=0).tolist()
