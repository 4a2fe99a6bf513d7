"""Classifying papers by field, venue or affiliation, with more and more entities in sight (Liu et al. 2022, 4.2)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oag.progress import step
from oag.training.evaluation.models import Contender, tfidf
from oag.training.evaluation.scores import Score, over_seeds
from oag.training.evaluation.sets import TRAINING_FOLD, Classes
from oag.training.inference.classifier import (
    Labelled,
    Labels,
    accuracy,
    frozen_head,
    held_back,
    logistic,
    probabilities,
    tuned_head,
)
from oag.training.inference.fitting import Tuning
from oag.training.inference.predictor import Reader
from oag.training.model.papers import Paper

ENTITY_KEYS = {"author": "authors", "venue": "venue", "affiliation": "affiliations", "field": "fields"}
TFIDF_PENALTIES = (1.0, 10.0, 100.0)


def settings_for(kind: str) -> dict[str, list[str]]:
    """What is read besides the title. The entity that is asked for never is."""
    others = [key for one, key in ENTITY_KEYS.items() if one != kind]
    return {"title": [], **{f"+{key}": [key] for key in others}, "+all": others}


def supervised(
    kind: str, drawn: Classes, contenders: Sequence[Contender], seeds: int, tuning: Tuning | None
) -> Iterator[Score]:
    """Each seed holds back other papers for validation. With no `tuning`, the models stay frozen."""
    for setting, keys in settings_for(kind).items():
        papers = [Paper.of({key: one[key] for key in ("title", *keys)}) for one in (*drawn.train, *drawn.test)]
        for name, reader, _ in contenders:
            with step(f"{kind} {setting}: {name}"):
                found = _predictions(reader, papers, drawn.labels, seeds, tuning)
            for metric, runs in found.items():
                yield Score(kind, setting, name, metric, *over_seeds([accuracy(one, drawn.answers) for one in runs]))
        yield Score(kind, setting, "chance", "frozen", 1 / len(drawn.names))


def _predictions(
    reader: Reader | None, papers: list[Paper], labels: Labels, seeds: int, tuning: Tuning | None
) -> dict[str, list[Labels]]:
    """For the papers after those that have `labels`."""
    features, test = reader.embed(papers) if reader else tfidf(papers), slice(len(labels), None)
    found = defaultdict(list)
    for seed in range(seeds):
        is_valid = held_back(labels, seed, 1 / TRAINING_FOLD)
        train, valid = np.flatnonzero(~is_valid), np.flatnonzero(is_valid)
        given = (features[train], labels[train], features[valid], labels[valid])
        if not reader:
            found["frozen"].append(logistic(*given, True, TFIDF_PENALTIES).predict(features[test]))
            continue
        found["frozen"].append(probabilities(frozen_head(*given, balanced=True), features[test]).argmax(1))
        if tuning:
            learnt, checked = (Labelled([papers[at] for at in some], labels[some]) for some in (train, valid))
            tuned, head = tuned_head(reader, learnt, checked, replace(tuning, seed=seed), balanced=True)
            found["fine-tuned"].append(probabilities(head, tuned.embed(papers[test])).argmax(1))
    return found
