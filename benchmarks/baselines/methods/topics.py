"""Paper topics, from the text and from the citation graph."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import MLP, GraphSAGE, SGConv, SimpleConv
from torch_geometric.utils import to_undirected

from oag.benchmarks.baselines.dataset import Exam, training_rows
from oag.benchmarks.baselines.networks import DEVICE, tensor, train
from oag.benchmarks.baselines.texts import ENCODER, reduced, terms, text_of, tf_idf
from oag.benchmarks.reading import Row

WORD_WIDTH = 256


@dataclass
class Commonest:
    def fit(self, exam: Exam) -> None:
        ((self.topic, _),) = Counter(row["topic"] for row in training_rows(exam)).most_common(1)

    def predict(self, rows: list[Row]) -> list[str]:
        return [self.topic] * len(rows)


@dataclass
class Classifier:
    """Trains on the whole graph at once. With no `encoder`, a paper's features are LSI of its words."""

    encoder: str = ""
    epochs: PositiveInt = 200

    def network(self, features: Tensor, edges: Tensor, topics: int) -> tuple[nn.Module, tuple[Tensor, ...]]:
        """And what it is called with."""
        raise NotImplementedError

    def fit(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        rows, known = exam.inputs(), training_rows(exam)
        self.place, self.topics = (
            {row["paper_id"]: at for at, row in enumerate(rows)},
            sorted({row["topic"] for row in known}),
        )
        if self.encoder:
            from oag.benchmarks.baselines.encoders import Encoder

            vectors = Encoder(self.encoder, 128).embed_papers(rows)
        else:
            vectors = reduced(tf_idf(terms(text_of(row)) for row in rows), WORD_WIDTH, exam.seed)
        pairs = [(self.place[edge["citing_id"]], self.place[edge["cited_id"]]) for edge in exam.table("citations")]
        edges = to_undirected(tensor(pairs, torch.long).reshape(-1, 2).T, num_nodes=len(rows))
        self.model, self.inputs = self.network(4 * tensor(vectors), edges, len(self.topics))
        self.model.to(DEVICE)
        nodes = [self.place[row["paper_id"]] for row in known]
        labels = tensor([self.topics.index(row["topic"]) for row in known], torch.long)

        def losses() -> Iterator[Tensor]:
            yield F.cross_entropy(self.model(*self.inputs)[nodes], labels)

        train(
            self.model,
            losses,
            exam,
            lambda: exam.validate(self.predict(exam.valid)),
            self.epochs,
            0.02,
            every=10,
            patience=4,
        )

    @torch.no_grad()
    def predict(self, rows: list[Row]) -> list[str]:
        best = self.model(*self.inputs)[[self.place[row["paper_id"]] for row in rows]].argmax(1)
        return [self.topics[at] for at in best.tolist()]


@dataclass
class Vectors(Classifier):
    """A linear layer on an encoder's vectors, without the graph."""

    encoder: str = ENCODER

    def network(self, features: Tensor, edges: Tensor, topics: int) -> tuple[nn.Module, tuple[Tensor, ...]]:
        return nn.Linear(features.shape[1], topics), (features,)


@dataclass
class Sgc(Classifier):
    def network(self, features: Tensor, edges: Tensor, topics: int) -> tuple[nn.Module, tuple[Tensor, ...]]:
        return SGConv(features.shape[1], topics, K=2, cached=True), (features, edges)


@dataclass
class Sign(Classifier):
    def network(self, features: Tensor, edges: Tensor, topics: int) -> tuple[nn.Module, tuple[Tensor, ...]]:
        spread = SimpleConv("mean", combine_root="self_loop")
        hops = torch.cat([features, once := spread(features, edges), spread(once, edges)], 1)
        return MLP([hops.shape[1], 128, topics], dropout=0.5, norm=None), (hops,)


@dataclass
class GraphSage(Classifier):
    def network(self, features: Tensor, edges: Tensor, topics: int) -> tuple[nn.Module, tuple[Tensor, ...]]:
        return GraphSAGE(features.shape[1], 128, 2, topics, dropout=0.5), (features, edges)
