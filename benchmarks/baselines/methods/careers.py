"""Forecasting an author's citations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from lightgbm import LGBMRegressor
from pydantic import PositiveInt
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from oag.benchmarks.baselines.dataset import Exam, training_rows
from oag.benchmarks.baselines.networks import DEVICE, shuffled, tensor, train
from oag.benchmarks.baselines.texts import boosted_trees
from oag.benchmarks.reading import Row
from oag.metrics import Array

TOTALS = ("citations", "recent", "papers", "h_index")


def _features(rows: list[Row]) -> Array:
    """What is unknown is 0."""
    found = [[*(row[name] for name in TOTALS), *row["citations_by_year"], *row["papers_by_year"]] for row in rows]
    return np.nan_to_num(np.array(found, float))


def _targets(exam: Exam) -> Array:
    return np.array([row["future_citations"] for row in training_rows(exam)])


def _scale(features: Array) -> Array:
    """Trees and LSTMs cannot go past the totals that they have seen, so they learn the gain as a multiple of this."""
    return features[:, 1].clip(0) + 10


@dataclass
class NoChange:
    def predict(self, rows: list[Row]) -> list[float]:
        return [row["citations"] for row in rows]


@dataclass
class Linear:
    def fit(self, exam: Exam) -> None:
        targets = _targets(exam)
        self.model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 2, 6))).fit(_features(exam.train), targets)

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(self.model.predict(_features(rows)).clip(0))


@dataclass
class Gbrt:
    def fit(self, exam: Exam) -> None:
        targets, features = _targets(exam), _features(exam.train)
        gains = (targets - features[:, 0]) / _scale(features)
        self.model = (
            LGBMRegressor(**boosted_trees(exam.seed)).fit(self._relative(features), gains, _scale(features)).booster_
        )

    def _relative(self, features: Array) -> Array:
        return np.hstack([features, features / _scale(features)[:, None]])

    def predict(self, rows: list[Row]) -> Array:
        features = _features(rows)
        return np.asarray(features[:, 0] + self.model.predict(self._relative(features)) * _scale(features)).clip(0)


@dataclass
class Lstm:
    """Over each year's citations and papers."""

    epochs: PositiveInt = 60

    def fit(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        targets, features = tensor(_targets(exam)), _features(exam.train)
        self.model = nn.ModuleDict(
            {"lstm": nn.LSTM(3, 32, batch_first=True), "out": nn.Linear(32 + len(TOTALS), 1)}
        ).to(DEVICE)

        def losses() -> Iterator[Tensor]:
            for batch in shuffled(len(features), 64):
                yield (
                    (self._totals(features[batch]) - targets[batch]).square() / tensor(_scale(features[batch]))
                ).mean()

        train(self.model, losses, exam, lambda: exam.validate(self.predict(exam.valid)), self.epochs, 0.01, every=5)

    def _totals(self, features: Array) -> Tensor:
        cited, written = np.split(features[:, len(TOTALS) :].clip(0), 2, 1)
        years = np.stack([4 * cited / _scale(features)[:, None], np.log1p(cited) / 5, np.log1p(written)], 2)
        read = [self.model["lstm"](tensor(years))[0][:, -1], tensor(np.log1p(features[:, : len(TOTALS)].clip(0)) / 10)]
        return tensor(features[:, 0]) + self.model["out"](torch.cat(read, 1))[:, 0] * tensor(_scale(features))

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(self._totals(_features(rows)).detach().cpu().numpy().clip(0))
