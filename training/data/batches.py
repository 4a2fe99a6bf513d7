"""The batches that the model trains on: packed papers, together with the targets of one objective."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oag.training.data.spans import Span
from oag.training.model.layers import PackedPapers, to_device
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType

LOSS_KINDS = (*(kind.name.lower() for kind in EntityType), "similarity", "names", "name_head", "lengths")
"""The categories under which losses are reported: the masked tokens of each entity type, and the other objectives."""
TEMPERATURE = 0.05
"""The similarity objective divides its cosines by this number, before the softmax."""


@dataclass(frozen=True)
class MaskedBatch:
    """Packed papers for masked language modelling."""

    inputs: PackedPapers
    masked: Tensor
    """The indices of the tokens to predict: [masked]."""
    labels: Tensor
    """The true tokens at those indices."""

    def to(self, device: torch.device) -> "MaskedBatch":
        return MaskedBatch(self.inputs.to(device), to_device(self.masked, device), to_device(self.labels, device))

    @property
    def tokens(self) -> int:
        """The number of input tokens in the batch."""
        return len(self.inputs.tokens)

    @property
    def kinds(self) -> Tensor:
        """The entity type of each masked token. It is the index in `LOSS_KINDS` under which its loss is reported."""
        return self.inputs.types[self.masked]

    def losses(self, model: OagBert) -> Tensor:
        """Return the loss of each masked token."""
        return model.token_losses(model.encode(self.inputs, self.masked), self.labels)


@dataclass(frozen=True)
class PairBatch:
    """Packed papers for the contrastive objective, followed by the candidates for their partners.

    A paper's *partner* is a related paper, which the model has to pick from a *group* of candidates.
    """

    inputs: PackedPapers
    partners: Tensor
    """The index of each paper's partner among the candidates: [papers]."""
    in_group: Tensor
    """Whether each paper may choose each candidate: [papers, candidates]."""
    tokens: int
    """The number of tokens in the papers and their partners. Other candidates count in their own micro-batches."""

    def to(self, device: torch.device) -> "PairBatch":
        partners, in_group = to_device(self.partners, device), to_device(self.in_group, device)
        return PairBatch(self.inputs.to(device), partners, in_group, self.tokens)

    @property
    def kinds(self) -> Tensor:
        """The category under which each paper's loss is reported: always the index of `similarity` in `LOSS_KINDS`."""
        return torch.full_like(self.partners, LOSS_KINDS.index("similarity"))

    def scores(self, model: OagBert) -> Tensor:
        """Return each paper's cosines with the candidates for its related paper, over the temperature.

        The shape is [papers, candidates], with -inf for the candidates that a paper may not choose.
        """
        papers, candidates = F.normalize(model.embed(self.inputs)).split(list(self.in_group.shape))
        with torch.autocast(papers.device.type, enabled=False):  # bf16 is too coarse to separate the cosines.
            return (papers @ candidates.T / TEMPERATURE).masked_fill(~self.in_group, -torch.inf)

    def losses(self, model: OagBert) -> Tensor:
        """Return the contrastive loss of each paper."""
        return F.cross_entropy(self.scores(model), self.partners, reduction="none")


def pack(papers: Sequence[list[Span]]) -> PackedPapers:
    """Concatenate tokenized papers into one batch without padding, with each token's type and two positions."""
    spans = list(chain.from_iterable(papers))
    sizes = np.array([len(span.tokens) for span in spans], np.int64)
    columns = (
        np.fromiter(chain.from_iterable(span.tokens for span in spans), np.int64),
        np.repeat([int(span.type) for span in spans], sizes),
        np.repeat([index for paper in papers for index in range(len(paper))], sizes),
        np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes),  # Counts from 0 in each span.
    )
    tokens, types, entity_positions, token_positions = map(torch.from_numpy, columns)
    return PackedPapers(tokens, types, entity_positions, token_positions, list(map(token_count, papers)))


def token_count(paper: list[Span]) -> int:
    return sum(len(span.tokens) for span in paper)


def split_range(positions: range, parts: int) -> Iterable[range]:
    """Split a range into consecutive parts whose sizes differ by at most one."""
    return (positions[a:b] for a, b in pairwise(len(positions) * part // parts for part in range(parts + 1)))
