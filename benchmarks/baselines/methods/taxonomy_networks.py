"""Taxonomy methods that use a text encoder's vectors of the names. The networks learn from the taxonomy's own edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import GATConv
from torch_geometric.utils import scatter

from oag.benchmarks.baselines.dataset import Dataset
from oag.benchmarks.baselines.encoders import TextEncoder
from oag.benchmarks.baselines.methods.taxonomy import ParentRanker
from oag.benchmarks.baselines.networks import DEVICE, mixed_precision, random_batches, tensor, train
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER
from oag.errors import InputError
from oag.metrics import Array

MAX_BATCH_EDGES, MAX_NEIGHBOURS = 1_024, 10


@dataclass
class NearestVector(ParentRanker):
    """Prefers the concepts whose names' vectors are nearest to the new concept's, with no training."""

    encoder: str = DEFAULT_ENCODER

    def learn(self, dataset: Dataset) -> None:
        self.vectors = tensor(TextEncoder(self.encoder, 32).embed(self.names))

    def parent_scores(self, concepts: Array) -> Array:
        return (self.vectors[concepts] @ self.vectors[: len(self.known)].T).cpu().numpy()


@dataclass
class BiLinear(NearestVector):
    """A bilinear form of the two names' vectors, trained with InfoNCE against other parents and random concepts."""

    epochs: PositiveInt = 10
    rate: PositiveFloat = 3e-3

    def extra_layers(self, width: int) -> dict[str, nn.Module]:
        """Return the layers that a subclass trains besides the bilinear form."""
        return {}

    def parent_vectors(self, concepts: Tensor, hidden: Tensor) -> Tensor:
        """Return the vectors of possible parents, without using the `hidden` concepts, which are being placed."""
        return self.vectors[concepts]

    def learn(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        super().learn(dataset)
        self.cached_parents: Tensor | None = None
        """The `parent_vectors` of all known concepts, kept until the weights change."""
        if not len(self.edges):
            raise InputError("the taxonomy has no edge to learn from")
        width = self.vectors.shape[1]
        parents, children = tensor(self.edges.T, torch.long)
        self.form = nn.Linear(width, width)
        self.model = nn.ModuleDict({"form": self.form, **self.extra_layers(width)}).to(DEVICE)
        nn.init.eye_(self.form.weight)

        def losses() -> Iterator[Tensor]:
            """Yield each batch's loss for picking a child's parent from the batch's parents and random concepts."""
            self.cached_parents = None
            for batch in random_batches(len(parents), min(MAX_BATCH_EDGES, ceil(len(parents) / 8))):
                negatives = torch.randint(len(self.known), (len(batch),), device=DEVICE)
                concepts, targets = torch.cat([parents[batch], negatives]).unique(return_inverse=True)
                with mixed_precision():
                    logits = self._child_vectors(children[batch]) @ self.parent_vectors(concepts, children[batch]).T
                is_itself = children[batch, None] == concepts
                yield F.cross_entropy(logits.float().masked_fill(is_itself, -1e4), targets[: len(batch)])

        validate = partial(self.validate_parents, dataset)
        train(self.model, losses, dataset, validate, self.epochs, self.rate, every=2, patience=2)
        self.cached_parents = None

    def _child_vectors(self, concepts: Tensor | Array) -> Tensor:
        """Project the concepts' name vectors, so that a dot product with a parent's vector scores that parent."""
        return 15 * self.form(self.vectors[concepts])

    @torch.no_grad()
    def parent_scores(self, concepts: Array) -> Array:
        if self.cached_parents is None:
            known = torch.arange(len(self.known), device=DEVICE)
            self.cached_parents = torch.cat([self.parent_vectors(batch, known[:0]) for batch in known.split(8_192)])
        return (self._child_vectors(concepts) @ self.cached_parents.T).cpu().numpy()


@dataclass
class TaxoExpan(BiLinear):
    """TaxoExpan (Shen et al., 2020): a parent is encoded with its own parents and children, by graph attention.

    Each node of that small graph has a role: 0 for its centre, 1 for a parent of the centre and 2 for a child.
    """

    def extra_layers(self, width: int) -> dict[str, nn.Module]:
        """Return the attention layers, and sample each concept's neighbours.

        Each column of `self.neighbours` is a centre, one of its neighbours, and that neighbour's role.
        """
        edges, triples = self.edges[np.random.default_rng(torch.initial_seed()).permutation(len(self.edges))], []
        for role, (centres, others) in enumerate((edges.T[::-1], edges.T), 1):
            order = np.argsort(centres, kind="stable")
            rank_in_centre = np.arange(len(order)) - np.searchsorted(centres[order], centres[order])
            kept = order[rank_in_centre < MAX_NEIGHBOURS]
            triples.append(np.stack([centres[kept], others[kept], np.full(len(kept), role)]))
        self.neighbours = tensor(np.hstack(triples), torch.long)
        attention = GATConv(width + 16, width // 4, heads=4)
        roles, readout, out = nn.Embedding(3, 16), nn.Embedding(3, 1), nn.Linear(width // 4 * 4, width)
        return {"roles": roles, "attention": attention, "readout": readout, "out": out}

    def parent_vectors(self, concepts: Tensor, hidden: Tensor) -> Tensor:
        """Encode each possible parent together with its own parents and children, by graph attention.

        Neighbours in `hidden` are left out. `concepts` must be sorted.
        """
        is_used = torch.isin(self.neighbours[0], concepts) & ~torch.isin(self.neighbours[1], hidden)
        centres, others, other_roles = self.neighbours[:, is_used]
        # The nodes of the batch are the centres, followed by their neighbours. `graph_of` gives each node's centre.
        count, own_graphs = len(concepts), torch.arange(len(concepts), device=DEVICE)
        graph_of = torch.cat([own_graphs, torch.searchsorted(concepts, centres.contiguous())])
        roles, vectors = torch.cat([0 * own_graphs, other_roles]), self.vectors[torch.cat([concepts, others])]
        edges = torch.stack([torch.arange(count, len(graph_of), device=DEVICE), graph_of[count:]])
        inputs = torch.cat([vectors, 0.1 * self.model["roles"](roles)], 1)
        messages = self.model["attention"](inputs, torch.cat([edges, edges.flip(0)], 1))
        states = vectors + self.model["out"](F.leaky_relu(messages))
        weights = F.softplus(0.1 * self.model["readout"](roles) + 3 * (roles == 0)[:, None])
        return scatter(states * weights, graph_of, dim_size=count) / scatter(weights, graph_of, dim_size=count)
