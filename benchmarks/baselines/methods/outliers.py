"""Finding a profile's wrong papers, as those that lie apart in the graph of its papers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import GCNConv

from oag.benchmarks.baselines.dataset import Exam, training_rows
from oag.benchmarks.baselines.networks import DEVICE, shuffled, tensor, train
from oag.benchmarks.baselines.relations import Relations, mentions_of
from oag.benchmarks.baselines.texts import by_paper, standard, top
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.metrics import Array

NEIGHBOURS = 10


def _graph(relations: Relations, row: Row) -> tuple[Array, Array]:
    """Each paper's features, and the weights between papers. The features are ties to the rest, and centralities."""
    found = relations.between(own := mentions_of([row]), own) * (1 - np.eye(len(own), dtype=np.float32))
    graphs = np.concatenate([found, found.sum(0, keepdims=True)])
    central = np.ones(graphs.shape[:2], np.float32)
    for _ in range(20):  # The leading eigenvector of each.
        central = np.einsum("kij,kj->ki", graphs, central) + 1e-3 * central
        central /= central.max(1, keepdims=True) + 1e-12
    ties = np.sqrt(np.vstack([graphs.max(2), graphs.mean(2), central]))
    return np.vstack([ties, standard(ties)]).T, graphs[-1]


def _are_right(exam: Exam) -> list[Array]:
    found = [np.isin(row["papers"], row["outliers"], invert=True) for row in training_rows(exam)]
    if len(set(np.concatenate(found))) < 2:
        raise InputError("the training profiles have no wrong paper, so there is nothing to learn")
    return found


@dataclass
class AllRight:
    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [dict.fromkeys(row["papers"], 1.0) for row in rows]


@dataclass
class Logistic:
    def fit(self, exam: Exam) -> None:
        labels, self.relations = np.concatenate(_are_right(exam)), Relations(exam, mentions_of(exam.inputs()))
        features = np.vstack([_graph(self.relations, row)[0] for row in exam.train])
        self.model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1_000)).fit(features, labels)

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [by_paper(row, self.model.predict_proba(_graph(self.relations, row)[0])[:, 1]) for row in rows]


class _Network(nn.Module):
    def __init__(self, features: int, width: int = 32) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, width), GCNConv(width, width)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(features + width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, features: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        around = self.second(self.first(features, edges, weights).relu(), edges, weights).relu()
        logits: Tensor = self.head(torch.cat([features, around], 1))[:, 0]
        return logits


@dataclass
class Gcn:
    epochs: PositiveInt = 30

    def fit(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        labels, self.relations = list(map(tensor, _are_right(exam))), Relations(exam, mentions_of(exam.inputs()))
        graphs, valid = (list(map(self._inputs, rows)) for rows in (exam.train, exam.valid))
        self.model = _Network(graphs[0][0].shape[1]).to(DEVICE)

        def losses() -> Iterator[Tensor]:
            for batch in shuffled(len(graphs), 8):
                logits = torch.cat([self.model(*graphs[at]) for at in batch])
                yield F.binary_cross_entropy_with_logits(logits, torch.cat([labels[at] for at in batch]))

        train(self.model, losses, exam, lambda: exam.validate(map(self._scores, exam.valid, valid)), self.epochs, 5e-3)

    def _inputs(self, row: Row) -> tuple[Tensor, Tensor, Tensor]:
        features, weights = _graph(self.relations, row)
        near = top(weights, NEIGHBOURS)
        edges = np.stack([near.ravel(), np.repeat(np.arange(len(near)), near.shape[1])])
        return tensor(features), tensor(edges, torch.long), tensor(weights[edges[1], edges[0]])

    @torch.no_grad()
    def _scores(self, row: Row, inputs: tuple[Tensor, Tensor, Tensor]) -> dict[str, float]:
        return by_paper(row, self.model(*inputs).sigmoid().cpu().numpy())

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [self._scores(row, self._inputs(row)) for row in rows]
