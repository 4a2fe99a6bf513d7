"""Evaluate the classification of papers by field, venue or affiliation (Liu et al. 2022, section 4.2)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oag.progress import step
from oag.training.evaluation.datasets import TRAIN_RATIO, ClassDataset
from oag.training.evaluation.models import NamedModel, paper_tfidf
from oag.training.evaluation.scores import Score, mean_and_std, standard_error
from oag.training.inference import classifier
from oag.training.inference.classifier import LabelledPapers, Labels
from oag.training.inference.fine_tuning import TuningConfig
from oag.training.inference.predictor import Predictor
from oag.training.model.papers import Paper

ENTITY_KEYS = {"author": "authors", "venue": "venue", "affiliation": "affiliations", "field": "fields"}
TFIDF_PENALTIES = (1.0, 10.0, 100.0)


def settings_for(kind: str) -> dict[str, list[str]]:
    """Return the input variants for predicting `kind`, such as `{"title": [], "+authors": ["authors"], ...}`.

    Each lists the parts of a paper that the model reads besides the title. The predicted kind is never read.
    """
    others = [key for other, key in ENTITY_KEYS.items() if other != kind]
    return {"title": [], **{f"+{key}": [key] for key in others}, "+all": others}


def evaluate(
    kind: str, dataset: ClassDataset, models: Sequence[NamedModel], seeds: int, tuning: TuningConfig | None
) -> Iterator[Score]:
    """Train classifiers of papers by `kind`, and yield each model's accuracy for each choice of input parts.

    The model is frozen and, if there is a `tuning`, also fine-tuned. Each seed holds back different validation papers.
    """
    for setting, keys in settings_for(kind).items():
        papers = [Paper.from_row({key: row[key] for key in ("title", *keys)}) for row in dataset.train + dataset.test]
        for name, predictor, _ in models:
            with step(f"{kind} {setting}: {name}"):
                predictions = _train_and_predict(predictor, papers, dataset.labels, seeds, tuning)
            for metric, runs in predictions.items():
                accuracies = [classifier.accuracy(run, dataset.answers) for run in runs]
                error = standard_error(np.mean([run == dataset.answers for run in runs], axis=0))
                yield Score(kind, setting, name, metric, *mean_and_std(accuracies), error)
        yield Score(kind, setting, "chance", "frozen", 1 / len(dataset.names))


def _train_and_predict(
    predictor: Predictor | None, papers: list[Paper], labels: Labels, seeds: int, tuning: TuningConfig | None
) -> dict[str, list[Labels]]:
    """Train classifiers on the first papers, which have `labels`, and predict the classes of the rest.

    The result maps `frozen` and, with `tuning`, `fine-tuned` to one array of predictions for each seed.
    """
    features, test = predictor.embed(papers) if predictor else paper_tfidf(papers), slice(len(labels), None)
    predictions = defaultdict(list)
    for seed in range(seeds):
        is_valid = classifier.validation_mask(labels, seed, 1 / TRAIN_RATIO)
        train, valid = np.flatnonzero(~is_valid), np.flatnonzero(is_valid)
        data = (features[train], labels[train], features[valid], labels[valid])
        if not predictor:
            predictions["frozen"].append(classifier.fit_logistic(*data, True, TFIDF_PENALTIES).predict(features[test]))
            continue
        head = classifier.fit_frozen_head(*data, balanced=True)
        predictions["frozen"].append(classifier.probabilities(head, features[test]).argmax(1))
        if tuning:
            splits = LabelledPapers(papers[: len(labels)], labels).split(is_valid)
            tuned, head = classifier.fit_tuned_head(predictor, *splits, replace(tuning, seed=seed), balanced=True)
            predictions["fine-tuned"].append(classifier.probabilities(head, tuned.embed(papers[test])).argmax(1))
    return predictions
