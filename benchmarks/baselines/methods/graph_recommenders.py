"""Recommenders that learn vectors."""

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

from oag.benchmarks.baselines.dataset import Exam
from oag.benchmarks.baselines.methods.filters import Recommender, scaled
from oag.benchmarks.baselines.networks import DEVICE, mixed_precision, shuffled, tensor, train
from oag.metrics import Array

EPOCHS_A_CHECK = 5


class _Spread(torch.autograd.Function):
    """A product with a symmetric sparse matrix. Autograd would transpose the matrix at every step."""

    @staticmethod
    def forward(context: Any, graph: Tensor, vectors: Tensor) -> Tensor:
        context.graph = graph
        return graph @ vectors

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.graph @ gradient.contiguous()


@dataclass
class LightGcn(Recommender):
    """He et al., 2020: vectors averaged over the graph, trained to put a user's items above random ones."""

    width: PositiveInt = 64
    layers: PositiveInt = 3
    epochs: PositiveInt = 300
    rate: PositiveFloat = 0.02
    penalty: NonNegativeFloat = 1e-4
    batch: PositiveInt = 16_384

    def learn(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        half = scaled(self.seen, 0.5, 0.5)
        whole = sparse.block_array([[None, half], [half.T, None]], format="csr")
        parts = tensor(whole.indptr, torch.int32), tensor(whole.indices, torch.int32), tensor(whole.data)
        with warnings.catch_warnings(action="ignore"):  # That sparse tensors are in beta.
            self.graph = torch.sparse_csr_tensor(*parts, whole.shape)
        table = nn.Embedding(whole.shape[0], self.width)
        self.model = nn.ModuleDict({"vectors": table, **self.more_weights()}).to(DEVICE)
        self.vectors = nn.init.normal_(table.weight, std=0.02)
        users, items = (tensor(side, torch.long) for side in self.seen.nonzero())

        def losses() -> Iterator[Tensor]:
            for batch in torch.randperm(len(users), device=DEVICE).split(self.batch):
                others = torch.randint_like(batch, len(self.items))
                nodes = torch.cat([users[batch], len(self.users) + items[batch], len(self.users) + others])
                user, liked, other = self.spread().index_select(0, nodes).chunk(3)
                size = torch.bincount(nodes, minlength=len(self.vectors)).float() @ self.vectors.square().sum(1)
                yield F.softplus((user * (other - liked)).sum(1)).mean() + self.penalty * size / (2 * len(batch))

        train(
            self.model,
            losses,
            exam,
            self.validated,
            self.epochs,
            self.rate,
            every=2 * EPOCHS_A_CHECK,
            patience=3,
            decay=0,
        )

    def more_weights(self) -> dict[str, nn.Module]:
        return {}

    def spread(self) -> Tensor:
        layers = [self.vectors]
        for _ in range(self.layers):
            layers.append(_Spread.apply(self.graph, layers[-1]))
        return sum(layers[1:], layers[0]) / len(layers)

    @torch.no_grad()
    def scores(self, users: Array) -> Array:
        vectors = self.spread()
        return (vectors[users] @ vectors[len(self.users) :].T).cpu().numpy()


@dataclass
class Ngcf(LightGcn):
    """Wang et al., 2019: each layer also transforms what it gathers, and all layers' vectors are kept side by side."""

    rate: PositiveFloat = 0.01
    epochs: PositiveInt = 120

    def more_weights(self) -> dict[str, nn.Module]:
        return {f"layer{at}": nn.Linear(2 * self.width, self.width) for at in range(self.layers)}

    def spread(self) -> Tensor:
        own, layers = self.vectors, [self.vectors]
        for at in range(self.layers):
            around = _Spread.apply(self.graph, own)
            own = F.leaky_relu(self.model[f"layer{at}"](torch.cat([own + around, own * around], 1)), 0.2)
            own = F.dropout(own, 0.1, self.model.training)
            layers.append(F.normalize(own))
        return torch.cat(layers, 1)


@dataclass
class MultVae(Recommender):
    """Liang et al., 2018: a variational autoencoder of a user's items, with a multinomial likelihood."""

    width: PositiveInt = 200
    epochs: PositiveInt = 60
    rate: PositiveFloat = 3e-3

    def learn(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        self.reader = nn.EmbeddingBag(len(self.items), 2 * self.width, mode="sum")
        nn.init.normal_(self.reader.weight, std=0.01)
        self.writer = nn.Linear(self.width, len(self.items))
        self.model = nn.ModuleList([self.reader, self.writer]).to(DEVICE)

        def losses() -> Iterator[Tensor]:
            for users in shuffled(len(self.users), 500):
                centre, log_variance = self._code(users)
                with mixed_precision():
                    logits = self.writer(centre + torch.randn_like(centre) * (log_variance / 2).exp())
                rows, columns = self.seen[users].nonzero()
                divergence = (centre.square() + log_variance.exp() - log_variance - 1).sum() / 2
                yield (0.2 * divergence - logits.float().log_softmax(1)[rows, columns].sum()) / len(users)

        train(
            self.model, losses, exam, self.validated, self.epochs, self.rate, every=EPOCHS_A_CHECK, patience=2, decay=0
        )

    def _code(self, users: Any) -> tuple[Tensor, ...]:
        own = scaled(self.seen[users], 0.5, 0)
        weights = F.dropout(tensor(own.data), 0.5, self.model.training)
        return self.reader(tensor(own.indices, torch.long), tensor(own.indptr[:-1], torch.long), weights).chunk(2, 1)

    @torch.no_grad()
    def scores(self, users: Array) -> Array:
        return np.asarray(self.writer(self._code(users)[0]).cpu().numpy())
