"""Neural recommenders, which learn vectors from the user-item matrix."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from oag.benchmarks.baselines.dataset import Dataset
from oag.benchmarks.baselines.methods.filters import Recommender, normalize_degrees
from oag.benchmarks.baselines.networks import DEVICE, mixed_precision, random_batches, tensor, train
from oag.metrics import Array


class _SymmetricMatmul(torch.autograd.Function):
    """A product with a symmetric sparse matrix. Plain autograd would transpose the matrix at every step."""

    @staticmethod
    def forward(context: Any, graph: Tensor, vectors: Tensor) -> Tensor:
        context.graph = graph
        return graph @ vectors

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.graph @ gradient.contiguous()


@dataclass
class LightGcn(Recommender):
    """LightGCN (He et al., 2020): vectors averaged over the graph, trained to rank a user's items above random ones."""

    width: PositiveInt = 64
    layers: PositiveInt = 3
    epochs: PositiveInt = 300
    rate: PositiveFloat = 0.02
    penalty: NonNegativeFloat = 1e-4
    batch: PositiveInt = 16_384

    def learn(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        user_items = normalize_degrees(self.seen, 0.5, 0.5)
        graph = sparse.block_array([[None, user_items], [user_items.T, None]], format="csr")  # Users, then items.
        arrays = tensor(graph.indptr, torch.int32), tensor(graph.indices, torch.int32), tensor(graph.data)
        with warnings.catch_warnings(action="ignore"):  # PyTorch warns that sparse tensors are in beta.
            self.graph = torch.sparse_csr_tensor(*arrays, graph.shape)
        embedding = nn.Embedding(graph.shape[0], self.width)
        self.model = nn.ModuleDict({"vectors": embedding, **self.extra_layers()}).to(DEVICE)
        self.vectors = nn.init.normal_(embedding.weight, std=0.02)
        users, items = (tensor(side, torch.long) for side in self.seen.nonzero())

        def losses() -> Iterator[Tensor]:
            """Yield each batch's Bayesian personalised ranking loss, with an L2 penalty on the vectors that it uses."""
            for batch in torch.randperm(len(users), device=DEVICE).split(self.batch):
                random_items = torch.randint_like(batch, len(self.items))
                nodes = torch.cat([users[batch], len(self.users) + items[batch], len(self.users) + random_items])
                user, positive, negative = self.propagate().index_select(0, nodes).chunk(3)
                l2 = torch.bincount(nodes, minlength=len(self.vectors)).float() @ self.vectors.square().sum(1)
                yield F.softplus((user * (negative - positive)).sum(1)).mean() + self.penalty * l2 / (2 * len(batch))

        train(self.model, losses, dataset, self.validation_score, self.epochs, self.rate, every=10, patience=3, decay=0)

    def extra_layers(self) -> dict[str, nn.Module]:
        """Return the layers that a subclass trains besides the embedding."""
        return {}

    def propagate(self) -> Tensor:
        """Smooth the embeddings over the user-item graph, and return the vectors of all users, then all items."""
        layers = [self.vectors]
        for _ in range(self.layers):
            layers.append(_SymmetricMatmul.apply(self.graph, layers[-1]))
        return sum(layers[1:], layers[0]) / len(layers)

    @torch.no_grad()
    def scores(self, users: Array) -> Array:
        vectors = self.propagate()
        return (vectors[users] @ vectors[len(self.users) :].T).cpu().numpy()


@dataclass
class Ngcf(LightGcn):
    """NGCF (Wang et al., 2019): each layer also transforms its messages, and all layers' vectors are concatenated."""

    rate: PositiveFloat = 0.01
    epochs: PositiveInt = 120

    def extra_layers(self) -> dict[str, nn.Module]:
        return {f"layer{i}": nn.Linear(2 * self.width, self.width) for i in range(self.layers)}

    def propagate(self) -> Tensor:
        states, layers = self.vectors, [self.vectors]
        for i in range(self.layers):
            messages = _SymmetricMatmul.apply(self.graph, states)
            states = F.leaky_relu(self.model[f"layer{i}"](torch.cat([states + messages, states * messages], 1)), 0.2)
            states = F.dropout(states, 0.1, self.model.training)
            layers.append(F.normalize(states))
        return torch.cat(layers, 1)


@dataclass
class MultVae(Recommender):
    """Mult-VAE (Liang et al., 2018): a variational autoencoder of a user's items, with a multinomial likelihood."""

    width: PositiveInt = 200
    epochs: PositiveInt = 60
    rate: PositiveFloat = 3e-3

    def learn(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        self.encoder = nn.EmbeddingBag(len(self.items), 2 * self.width, mode="sum")
        nn.init.normal_(self.encoder.weight, std=0.01)
        self.decoder = nn.Linear(self.width, len(self.items))
        self.model = nn.ModuleList([self.encoder, self.decoder]).to(DEVICE)

        def losses() -> Iterator[Tensor]:
            """Yield each batch's loss: the negative log-likelihood of the users' items, plus a weighted KL term."""
            for users in random_batches(len(self.users), 500):
                mean, log_variance = self._encode(users)
                with mixed_precision():
                    logits = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
                rows, columns = self.seen[users].nonzero()
                kl_divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
                yield (0.2 * kl_divergence - logits.float().log_softmax(1)[rows, columns].sum()) / len(users)

        train(self.model, losses, dataset, self.validation_score, self.epochs, self.rate, every=5, patience=2, decay=0)

    def _encode(self, users: Any) -> tuple[Tensor, ...]:
        """Return the mean and the log-variance of each user's latent vector."""
        seen = normalize_degrees(self.seen[users], 0.5, 0)
        weights = F.dropout(tensor(seen.data), 0.5, self.model.training)
        return self.encoder(tensor(seen.indices, torch.long), tensor(seen.indptr[:-1], torch.long), weights).chunk(2, 1)

    @torch.no_grad()
    def scores(self, users: Array) -> Array:
        return np.asarray(self.decoder(self._encode(users)[0]).cpu().numpy())
