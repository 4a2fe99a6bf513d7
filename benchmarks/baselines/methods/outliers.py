"""Methods for `ind`. They look for the papers that are weakly connected in the similarity graph of a profile."""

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

from oag.benchmarks.baselines.arrays import scores_by_paper, standardise, top_indices
from oag.benchmarks.baselines.dataset import Dataset, training_rows
from oag.benchmarks.baselines.networks import DEVICE, random_batches, tensor, train
from oag.benchmarks.baselines.relations import Relations, mentions_of
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.metrics import Array

NEIGHBOURS = 10


def _profile_graph(relations: Relations, row: Row) -> tuple[Array, Array]:
    """Return the features of one author's papers, and the square matrix of their total similarities.

    For each kind of similarity (co-authors, venue and so on), and for their sum, a paper has its highest and mean
    similarity to the other papers and its eigenvector centrality. Each feature also appears standardised among the
    author's papers.
    """
    mentions = mentions_of([row])
    cosines = relations.cosines(mentions, mentions) * (1 - np.eye(len(mentions), dtype=np.float32))
    graphs = np.concatenate([cosines, cosines.sum(0, keepdims=True)])
    centrality = np.ones(graphs.shape[:2], np.float32)
    for _ in range(20):  # Power iteration, on all the graphs at once.
        centrality = np.einsum("kij,kj->ki", graphs, centrality) + 1e-3 * centrality
        centrality /= centrality.max(1, keepdims=True) + 1e-12
    features = np.sqrt(np.vstack([graphs.max(2), graphs.mean(2), centrality]))
    return np.vstack([features, standardise(features)]).T, graphs[-1]


def _training_labels(dataset: Dataset) -> list[Array]:
    """Return, for each training profile, whether each of its papers is correctly assigned."""
    labels = [np.isin(row["papers"], row["outliers"], invert=True) for row in training_rows(dataset)]
    if len(set(np.concatenate(labels))) < 2:
        raise InputError("the training profiles have no wrong paper, so there is nothing to learn")
    return labels


@dataclass
class AllCorrect:
    """The trivial baseline, which takes every paper to be correctly assigned."""

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [dict.fromkeys(row["papers"], 1.0) for row in rows]


@dataclass
class Logistic:
    """Finds an author's wrongly assigned papers by logistic regression on each one's similarity to the others."""

    def fit(self, dataset: Dataset) -> None:
        labels = np.concatenate(_training_labels(dataset))
        self.relations = Relations(dataset, mentions_of(dataset.inputs()))
        features = np.vstack([_profile_graph(self.relations, row)[0] for row in dataset.train])
        self.model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1_000)).fit(features, labels)

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        probabilities = (self.model.predict_proba(_profile_graph(self.relations, row)[0])[:, 1] for row in rows)
        return list(map(scores_by_paper, rows, probabilities))


class _GcnNetwork(nn.Module):
    """Two graph convolutions, and a head that sees both their output and the paper's own features."""

    def __init__(self, features: int, width: int = 32) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, width), GCNConv(width, width)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(features + width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, features: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
        states = self.second(self.first(features, edges, weights).relu(), edges, weights).relu()
        logits: Tensor = self.head(torch.cat([features, states], 1))[:, 0]
        return logits


@dataclass
class Gcn:
    """A graph convolutional network on the graph that joins each paper to its most similar papers."""

    epochs: PositiveInt = 30

    def fit(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        labels = list(map(tensor, _training_labels(dataset)))
        self.relations = Relations(dataset, mentions_of(dataset.inputs()))
        graphs, valid_graphs = (list(map(self._graph_tensors, rows)) for rows in (dataset.train, dataset.valid))
        self.model = _GcnNetwork(graphs[0][0].shape[1]).to(DEVICE)

        def losses() -> Iterator[Tensor]:
            for batch in random_batches(len(graphs), 8):
                logits = torch.cat([self.model(*graphs[i]) for i in batch])
                yield F.binary_cross_entropy_with_logits(logits, torch.cat([labels[i] for i in batch]))

        def validation_score() -> float:
            return dataset.validate(map(self._score_papers, dataset.valid, valid_graphs))

        train(self.model, losses, dataset, validation_score, self.epochs, 5e-3)

    def _graph_tensors(self, row: Row) -> tuple[Tensor, Tensor, Tensor]:
        """Return the similarity graph of one author's papers as (node features, edges, edge weights).

        The edges lead to each paper from its most similar papers.
        """
        features, similarities = _profile_graph(self.relations, row)
        nearest = top_indices(similarities, NEIGHBOURS)
        edges = np.stack([nearest.ravel(), np.repeat(np.arange(len(nearest)), nearest.shape[1])])
        return tensor(features), tensor(edges, torch.long), tensor(similarities[edges[1], edges[0]])

    @torch.no_grad()
    def _score_papers(self, row: Row, graph: tuple[Tensor, Tensor, Tensor]) -> dict[str, float]:
        """Map each of an author's paper ids to the network's probability that the paper is correctly assigned."""
        return scores_by_paper(row, self.model(*graph).sigmoid().cpu().numpy())

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [self._score_papers(row, self._graph_tensors(row)) for row in rows]
