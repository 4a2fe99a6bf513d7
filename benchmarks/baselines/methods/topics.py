"""Methods for `paper-topics`, which classify a paper by its text and by the citation graph."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import MLP, GraphSAGE, SGConv, SimpleConv
from torch_geometric.utils import to_undirected

from oag.benchmarks.baselines.dataset import Dataset, training_rows
from oag.benchmarks.baselines.networks import DEVICE, tensor, train
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER, paper_text, reduce_dimensions, stemmed_words, tf_idf
from oag.benchmarks.reading import Row

LSI_WIDTH = 256
NetworkAndInputs = tuple[nn.Module, tuple[Tensor, ...]]


@dataclass
class Commonest:
    """The trivial baseline, which predicts the commonest training topic."""

    def fit(self, dataset: Dataset) -> None:
        self.topic = Counter(row["topic"] for row in training_rows(dataset)).most_common(1)[0][0]

    def predict(self, rows: list[Row]) -> list[str]:
        return [self.topic] * len(rows)


@dataclass
class NodeClassifier:
    """Trains a subclass's network on the whole graph at once. Without `encoder`, a paper's features are LSI vectors."""

    encoder: str = ""
    epochs: PositiveInt = 200

    def make_network(self, features: Tensor, edges: Tensor, topics: int) -> NetworkAndInputs:
        """Return a network that gives logits for every paper, and the arguments to call it with."""
        raise NotImplementedError

    def fit(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        rows, labelled = dataset.inputs(), training_rows(dataset)
        self.index = {row["paper_id"]: i for i, row in enumerate(rows)}
        self.topics = sorted({row["topic"] for row in labelled})
        if self.encoder:
            from oag.benchmarks.baselines.encoders import TextEncoder

            vectors = TextEncoder(self.encoder, 128).embed_papers(rows)
        else:
            vectors = reduce_dimensions(tf_idf(stemmed_words(paper_text(row)) for row in rows), LSI_WIDTH, dataset.seed)
        pairs = [(self.index[edge["citing_id"]], self.index[edge["cited_id"]]) for edge in dataset.table("citations")]
        edges = to_undirected(tensor(pairs, torch.long).reshape(-1, 2).T, num_nodes=len(rows))
        self.model, self.inputs = self.make_network(4 * tensor(vectors), edges, len(self.topics))
        nodes = [self.index[row["paper_id"]] for row in labelled]
        labels = tensor([self.topics.index(row["topic"]) for row in labelled], torch.long)

        def losses() -> Iterator[Tensor]:
            yield F.cross_entropy(self.model(*self.inputs)[nodes], labels)

        def validation_score() -> float:
            return dataset.validate(self.predict(dataset.valid))

        train(self.model.to(DEVICE), losses, dataset, validation_score, self.epochs, 0.02, every=10, patience=4)

    @torch.no_grad()
    def predict(self, rows: list[Row]) -> list[str]:
        best = self.model(*self.inputs)[[self.index[row["paper_id"]] for row in rows]].argmax(1)
        return [self.topics[i] for i in best.tolist()]


@dataclass
class Embeddings(NodeClassifier):
    """A linear layer on a text encoder's vectors, without the graph."""

    encoder: str = DEFAULT_ENCODER

    def make_network(self, features: Tensor, edges: Tensor, topics: int) -> NetworkAndInputs:
        return nn.Linear(features.shape[1], topics), (features,)


@dataclass
class Sgc(NodeClassifier):
    """Simple Graph Convolution: a linear layer on features that are averaged over two hops."""

    def make_network(self, features: Tensor, edges: Tensor, topics: int) -> NetworkAndInputs:
        return SGConv(features.shape[1], topics, K=2, cached=True), (features, edges)


@dataclass
class Sign(NodeClassifier):
    """SIGN: a perceptron on a paper's features, concatenated with their averages over one and two hops."""

    def make_network(self, features: Tensor, edges: Tensor, topics: int) -> NetworkAndInputs:
        average = SimpleConv("mean", combine_root="self_loop")
        hops = torch.cat([features, one_hop := average(features, edges), average(one_hop, edges)], 1)
        return MLP([hops.shape[1], 128, topics], dropout=0.5, norm=None), (hops,)


@dataclass
class GraphSage(NodeClassifier):
    """GraphSAGE with two layers."""

    def make_network(self, features: Tensor, edges: Tensor, topics: int) -> NetworkAndInputs:
        return GraphSAGE(features.shape[1], 128, 2, topics, dropout=0.5), (features, edges)
