"""The batches that an adapter trains on. One batch serves all of its objectives, which share the papers' vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from oag.training.data.batches import LOSS_KINDS, MaskedBatch
from oag.training.data.text_vectors import Text
from oag.training.model.layers import PackedPapers, to_device
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType

GRAPH_EMPHASIS = 4 / 3
"""The contrastive objectives lengthen the graph vector by this factor. Their temperatures were chosen with it."""
PARTNER_TEMPERATURE = 0.1
NAME_TEMPERATURES = {EntityType.VENUE: 0.2, EntityType.FIELD: 0.2, EntityType.AFFILIATION: 0.1, EntityType.AUTHOR: 0.06}
"""A higher temperature needs larger gaps between cosines, so broad classes such as venues form wider clusters."""
NAME_WEIGHTS = {EntityType.VENUE: 4.0, EntityType.FIELD: 2.0, EntityType.AFFILIATION: 1.0, EntityType.AUTHOR: 1.0}


class NameTargets(NamedTuple):
    """The papers that have to find a hidden entity of one kind. Each tensor has one value for each such paper."""

    papers: Tensor
    answers: Tensor
    """The index of the paper's entity among the batch's names of this kind."""
    lengths: Tensor
    """The number of tokens in that name."""
    names: range
    """Where those names are in the batch's inputs."""


@dataclass(frozen=True)
class AdapterBatch:
    """Papers, related papers and entities' names, with the targets of its objectives.

    A paper has to find its related paper among the others, find each of its hidden entities among the names of that
    kind, and predict those names' lengths. It finds the names twice: by cosine, which trains the vectors, and through
    the name head. Some papers also predict the masked tokens of one of the names.
    """

    inputs: PackedPapers
    """The papers, then the related paper of each, then each distinct name on its own."""
    texts: list[Text]
    """The text of each input."""
    size: int
    """The number of papers."""
    targets: Mapping[EntityType, NameTargets]
    masked: MaskedBatch
    """The entities of the first few papers, without their text."""

    def to(self, device: torch.device) -> "AdapterBatch":
        targets = {
            kind: NameTargets(to_device(papers, device), to_device(answers, device), to_device(lengths, device), names)
            for kind, (papers, answers, lengths, names) in self.targets.items()
        }
        return replace(self, inputs=self.inputs.to(device), targets=targets, masked=self.masked.to(device))

    @property
    def tokens(self) -> int:
        return len(self.inputs.tokens) + self.masked.tokens

    @property
    def kinds(self) -> Tensor:
        """The index in `LOSS_KINDS` under which each loss is reported."""
        names = sum(len(target.papers) for target in self.targets.values())
        counts = {"similarity": self.size, "names": names, "name_head": names, "lengths": names}
        labels = self.masked.labels
        parts = [labels.new_full((count,), LOSS_KINDS.index(kind)) for kind, count in counts.items()]
        return torch.cat([*parts, self.masked.kinds])

    def total(self, losses: Tensor) -> Tensor:
        """Return the weighted sum of the losses, which training minimises."""
        weights, start = torch.ones_like(losses), self.size
        for kind, target in self.targets.items():
            weights[start : (start := start + len(target.papers))] = NAME_WEIGHTS[kind]
        return (losses * weights).sum()

    def losses(self, model: OagBert, text_vectors: Tensor) -> Tensor:
        """Return every loss, in the order of `kinds`."""
        assert model.adapter
        vectors = model.adapter.embed(self.inputs, text_vectors)
        text, graph = vectors.split([model.config.hidden_size, model.config.adapter_size], 1)
        contrastive = self._contrastive_losses(F.normalize(torch.cat([text, GRAPH_EMPHASIS * graph], 1)))
        vectors = vectors.detach()  # Only the contrastive objectives shape the vectors.
        papers = vectors[: self.size]
        rankings = [
            _name_losses(model.adapter.name_logits(papers[rows], vectors[names.start : names.stop], kind), answers)
            for kind, (rows, answers, _, names) in self.targets.items()
        ]
        log_probs = model.adapter.length_log_probabilities(papers)
        lengths = [-log_probs[target.papers, int(kind), target.lengths - 1] for kind, target in self.targets.items()]
        return torch.cat([*contrastive, *rankings, *lengths, self.token_losses(model, papers)])

    def token_losses(self, model: OagBert, vectors: Tensor) -> Tensor:
        """Return the loss of each masked token, given the papers' vectors."""
        assert model.adapter
        embeddings, masked = model.get_input_embeddings().weight, self.masked
        states = model.adapter.encode_entities(masked.inputs, vectors, embeddings, masked.masked)
        return model.token_losses(states, masked.labels)

    def _contrastive_losses(self, vectors: Tensor) -> list[Tensor]:
        """Return the losses of finding the related papers, and then those of finding each kind of name."""
        papers, partners = vectors[: self.size], vectors[self.size : 2 * self.size]
        with torch.autocast(vectors.device.type, enabled=False):  # bf16 is too coarse to separate the cosines.
            losses = [-(papers @ partners.T / PARTNER_TEMPERATURE).log_softmax(1).diagonal()]
            for kind, (rows, answers, _, names) in self.targets.items():
                logits = papers[rows] @ vectors[names.start : names.stop].T / NAME_TEMPERATURES[kind]
                losses.append(_name_losses(logits, answers))
        return losses


def _name_losses(logits: Tensor, answers: Tensor) -> Tensor:
    """Return each paper's cross-entropy. The names' frequencies are added, so that the model need not learn them."""
    return F.cross_entropy(logits + answers.bincount(minlength=logits.shape[1]).log(), answers, reduction="none")
