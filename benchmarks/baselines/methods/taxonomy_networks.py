"""Placing a new concept by the vectors of names. The networks learn from the taxonomy's own edges."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import GATConv
from torch_geometric.utils import scatter

from oag.benchmarks.baselines.dataset import Exam
from oag.benchmarks.baselines.encoders import Encoder
from oag.benchmarks.baselines.methods.taxonomy import Placer
from oag.benchmarks.baselines.networks import DEVICE, mixed_precision, shuffled, tensor, train
from oag.benchmarks.baselines.texts import ENCODER
from oag.errors import InputError
from oag.metrics import Array

EDGES_A_STEP, NEIGHBOURS = 1_024, 10


@dataclass
class NearestVector(Placer):
    encoder: str = ENCODER

    def learn(self, exam: Exam) -> None:
        self.vectors = tensor(Encoder(self.encoder, 32).embed(self.names))

    def parent_scores(self, asked: Array) -> Array:
        return (self.vectors[asked] @ self.vectors[: len(self.known)].T).cpu().numpy()


@dataclass
class BiLinear(NearestVector):
    """A bilinear form of the two names' vectors, trained with InfoNCE against other parents and random concepts."""

    epochs: PositiveInt = 10
    rate: PositiveFloat = 3e-3

    def more_weights(self, width: int) -> dict[str, nn.Module]:
        return {}

    def anchors(self, concepts: Tensor, hidden: Tensor) -> Tensor:
        """Vectors of candidate parents, which may not look at the `hidden` concepts."""
        return self.vectors[concepts]

    def learn(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        super().learn(exam)
        self.every: Tensor | None = None
        """All candidates' vectors, until the weights change."""
        if not len(self.edges):
            raise InputError("the taxonomy has no edge to learn from")
        width, (parents, children) = self.vectors.shape[1], tensor(self.edges.T, torch.long)
        self.model = nn.ModuleDict({"form": nn.Linear(width, width), **self.more_weights(width)}).to(DEVICE)
        nn.init.eye_(self.model["form"].weight)  # type: ignore[arg-type]

        def losses() -> Iterator[Tensor]:
            self.every = None
            for batch in shuffled(len(parents), min(EDGES_A_STEP, -(-len(parents) // 8))):
                drawn = torch.randint(len(self.known), (len(batch),), device=DEVICE)
                concepts, true = torch.cat([parents[batch], drawn]).unique(return_inverse=True)
                with mixed_precision():
                    logits = self._asking(children[batch]) @ self.anchors(concepts, children[batch]).T
                yield F.cross_entropy(
                    logits.float().masked_fill(children[batch, None] == concepts, -1e4), true[: len(batch)]
                )

        train(self.model, losses, exam, lambda: self.parents_found(exam), self.epochs, self.rate, every=2, patience=2)
        self.every = None

    def _asking(self, concepts: Tensor | Array) -> Tensor:
        return 15 * self.model["form"](self.vectors[concepts])

    @torch.no_grad()
    def parent_scores(self, asked: Array) -> Array:
        if self.every is None:
            concepts = torch.arange(len(self.known), device=DEVICE)
            self.every = torch.cat([self.anchors(some, concepts[:0]) for some in concepts.split(8_192)])
        return (self._asking(asked) @ self.every.T).cpu().numpy()


@dataclass
class TaxoExpan(BiLinear):
    """Shen et al., 2020: a parent is read with its own parents and children, by attention that knows who is which."""

    def more_weights(self, width: int) -> dict[str, nn.Module]:
        edges = self.edges[np.random.default_rng(torch.initial_seed()).permutation(len(self.edges))]
        around = []
        for role, (centre, other) in enumerate((edges.T[::-1], edges.T), 1):
            order = np.argsort(centre, kind="stable")
            kept = order[np.arange(len(order)) - np.searchsorted(centre[order], centre[order]) < NEIGHBOURS]
            around.append(np.stack([centre[kept], other[kept], np.full(len(kept), role)]))
        self.around = tensor(np.hstack(around), torch.long)
        attention = GATConv(width + 16, width // 4, heads=4)
        return {
            "roles": nn.Embedding(3, 16),
            "attention": attention,
            "readout": nn.Embedding(3, 1),
            "out": nn.Linear(width // 4 * 4, width),
        }

    def anchors(self, concepts: Tensor, hidden: Tensor) -> Tensor:
        """`concepts` are sorted. Each has a small graph of its own, of which the weighted mean is taken."""
        centre, other, role = self.around[:, torch.isin(self.around[0], concepts) & ~torch.isin(self.around[1], hidden)]
        own = torch.arange(len(concepts), device=DEVICE)
        graph, roles = torch.cat([own, torch.searchsorted(concepts, centre.contiguous())]), torch.cat([0 * own, role])
        vectors, ends = self.vectors[torch.cat([concepts, other])], torch.arange(len(own), len(graph), device=DEVICE)
        edges = torch.stack([ends, graph[ends]])
        read = self.model["attention"](
            torch.cat([vectors, 0.1 * self.model["roles"](roles)], 1), torch.cat([edges, edges.flip(0)], 1)
        )
        states = vectors + self.model["out"](F.leaky_relu(read))
        weights = F.softplus(0.1 * self.model["readout"](roles) + 3 * (roles == 0)[:, None])
        return scatter(states * weights, graph, dim_size=len(own)) / scatter(weights, graph, dim_size=len(own))
