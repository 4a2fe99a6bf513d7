"""Methods for `author-influence`, which forecast an author's total citations."""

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

from oag.benchmarks.baselines.dataset import Dataset, lightgbm_options, training_rows
from oag.benchmarks.baselines.networks import DEVICE, random_batches, tensor, train
from oag.benchmarks.reading import Row
from oag.metrics import Array

TOTALS = ("citations", "recent", "papers", "h_index")
"""The first columns of the features. Column 0 is therefore the citations so far, and column 1 the recent ones."""


def _features(rows: list[Row]) -> Array:
    """Return a feature row for each author, with 0 for unknown values.

    The columns are the total citations, recent citations, papers and h-index, then the yearly citations and papers.
    """
    values = [[*(row[name] for name in TOTALS), *row["citations_by_year"], *row["papers_by_year"]] for row in rows]
    return np.nan_to_num(np.array(values, float))


def _targets(dataset: Dataset) -> Array:
    """Return the future citations of each author in the training rows."""
    return np.array([row["future_citations"] for row in training_rows(dataset)])


def _gain_unit(features: Array) -> Array:
    """Return each author's recent citations plus 10.

    Trees and LSTMs cannot extrapolate beyond the totals that they have seen, so they predict gains in this unit.
    """
    return features[:, 1].clip(0) + 10


@dataclass
class NoChange:
    """The trivial baseline, which predicts no new citations."""

    def predict(self, rows: list[Row]) -> list[float]:
        return [row["citations"] for row in rows]


@dataclass
class Linear:
    """Ridge regression on the author's history."""

    def fit(self, dataset: Dataset) -> None:
        targets, features = _targets(dataset), _features(dataset.train)
        self.model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 2, 6))).fit(features, targets)

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(self.model.predict(_features(rows)).clip(0))


@dataclass
class Gbrt:
    """Boosted regression trees on the author's history."""

    def fit(self, dataset: Dataset) -> None:
        targets, features = _targets(dataset), _features(dataset.train)
        gains = (targets - features[:, 0]) / _gain_unit(features)
        regressor = LGBMRegressor(**lightgbm_options(dataset.seed))
        self.model = regressor.fit(self._add_scaled(features), gains, sample_weight=_gain_unit(features)).booster_

    def _add_scaled(self, features: Array) -> Array:
        """Append a copy of the feature columns, divided by each author's recent citations plus 10."""
        return np.hstack([features, features / _gain_unit(features)[:, None]])

    def predict(self, rows: list[Row]) -> Array:
        features = _features(rows)
        gains = self.model.predict(self._add_scaled(features))
        return np.asarray(features[:, 0] + gains * _gain_unit(features)).clip(0)


@dataclass
class Lstm:
    """An LSTM over the author's yearly citations and papers."""

    epochs: PositiveInt = 60

    def fit(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        targets, features = tensor(_targets(dataset)), _features(dataset.train)
        self.lstm, self.head = nn.LSTM(3, 32, batch_first=True), nn.Linear(32 + len(TOTALS), 1)
        model = nn.ModuleList([self.lstm, self.head]).to(DEVICE)

        def losses() -> Iterator[Tensor]:
            """Yield each batch's mean squared error, with each author's divided by their recent citations plus 10."""
            for batch in random_batches(len(features), 64):
                errors = self._forecast(features[batch]) - targets[batch]
                yield (errors.square() / tensor(_gain_unit(features[batch]))).mean()

        train(model, losses, dataset, lambda: dataset.validate(self.predict(dataset.valid)), self.epochs, 0.01, every=5)

    def _forecast(self, features: Array) -> Tensor:
        """Predict each author's future total of citations: the total so far, plus the gain that the LSTM predicts."""
        citations, papers = np.split(features[:, len(TOTALS) :].clip(0), 2, 1)
        series = np.stack([4 * citations / _gain_unit(features)[:, None], np.log1p(citations) / 5, np.log1p(papers)], 2)
        last_state, totals = self.lstm(tensor(series))[0][:, -1], np.log1p(features[:, : len(TOTALS)].clip(0)) / 10
        gains: Tensor = self.head(torch.cat([last_state, tensor(totals)], 1))[:, 0]
        return tensor(features[:, 0]) + gains * tensor(_gain_unit(features))

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(self._forecast(_features(rows)).detach().cpu().numpy().clip(0))
