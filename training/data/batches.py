"""Papers laid end to end as the model's input, with no padding, and what the model is to find in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oag.training.data.spans import Span
from oag.training.model.model import OagBert, Packed, sent
from oag.training.model.papers import EntityType

KINDS = (*(kind.name.lower() for kind in EntityType), "similarity")
"""What losses are told apart by."""
TEMPERATURE = 0.05


@dataclass(frozen=True)
class MaskedBatch:
    inputs: Packed
    masked: Tensor
    """Indices of the tokens to predict."""
    labels: Tensor

    def to(self, device: torch.device) -> "MaskedBatch":
        return MaskedBatch(self.inputs.to(device), sent(self.masked, device), sent(self.labels, device))

    @property
    def tokens(self) -> int:
        return len(self.inputs.tokens)

    @property
    def kinds(self) -> Tensor:
        return self.inputs.types[self.masked]

    def losses(self, model: OagBert) -> Tensor:
        return model.token_losses(model.encode(self.inputs, self.masked), self.labels)


@dataclass(frozen=True)
class PairBatch:
    """Some papers, and after them the candidates among which each is to find its partner."""

    inputs: Packed
    partners: Tensor
    """For each paper, which candidate."""
    in_group: Tensor
    """[papers, candidates]: those that it chooses among."""
    tokens: int
    """Of the papers and their partners. The other candidates count in their own parts."""

    def to(self, device: torch.device) -> "PairBatch":
        return PairBatch(self.inputs.to(device), sent(self.partners, device), sent(self.in_group, device), self.tokens)

    @property
    def kinds(self) -> Tensor:
        return torch.full_like(self.partners, KINDS.index("similarity"))

    def scores(self, model: OagBert) -> Tensor:
        papers, candidates = F.normalize(model.embed(self.inputs)).split(list(self.in_group.shape))
        with torch.autocast(papers.device.type, enabled=False):  # Cosines lie closer together than bf16 can tell.
            return (papers @ candidates.T / TEMPERATURE).masked_fill(~self.in_group, -torch.inf)

    def losses(self, model: OagBert) -> Tensor:
        return F.cross_entropy(self.scores(model), self.partners, reduction="none")


Batch = MaskedBatch | PairBatch


def pack(papers: Sequence[list[Span]]) -> Packed:
    spans = list(chain.from_iterable(papers))
    sizes = np.array([len(span.tokens) for span in spans])
    columns = (
        np.array(list(chain.from_iterable(span.tokens for span in spans))),
        np.repeat([int(span.type) for span in spans], sizes),
        np.repeat([index for paper in papers for index in range(len(paper))], sizes),
        np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes),
    )
    tokens, types, entity_positions, token_positions = map(torch.from_numpy, columns)
    return Packed(tokens, types, entity_positions, token_positions, list(map(length_of, papers)))


def length_of(paper: list[Span]) -> int:
    return sum(len(span.tokens) for span in paper)


def divided(positions: range, parts: int) -> Iterable[range]:
    """Consecutive parts whose sizes differ by one at most."""
    return (positions[a:b] for a, b in pairwise(len(positions) * part // parts for part in range(parts + 1)))
