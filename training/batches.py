"""Papers laid end to end as the model's input, with no padding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from random import Random

import numpy as np
import torch
from torch import Tensor

from training.masking import choose, disguise, shuffled
from training.shards import PaperStream
from training.spans import Span, Speller


@dataclass(frozen=True)
class Packed:
    """Each tensor has one entry for every token of every paper."""

    tokens: Tensor
    types: Tensor
    entity_positions: Tensor
    """The first position: which span of its paper the token is in."""
    token_positions: Tensor
    """The second position: where it is in that span."""
    lengths: list[int]
    """Tokens in each paper."""


@dataclass(frozen=True)
class MaskedBatch:
    inputs: Packed
    masked: Tensor
    """Indices of the tokens to predict."""
    labels: Tensor


def pack(papers: Sequence[list[Span]], device: torch.device) -> Packed:
    spans = list(chain.from_iterable(papers))
    sizes = np.array([len(span.tokens) for span in spans])
    columns = (
        np.array(list(chain.from_iterable(span.tokens for span in spans))),
        np.repeat([int(span.type) for span in spans], sizes),
        np.repeat([index for paper in papers for index in range(len(paper))], sizes),
        np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes),
    )
    tokens, types, entity_positions, token_positions = torch.from_numpy(np.stack(columns)).to(device)
    lengths = [sum(len(span.tokens) for span in paper) for paper in papers]
    return Packed(tokens, types, entity_positions, token_positions, lengths)


@dataclass(frozen=True)
class MaskedPapers:
    """A stream of papers with their masks, both a function of the position in the stream."""

    stream: PaperStream
    speller: Speller
    seed: int
    device: torch.device
    hide_all: bool = False
    """Leave no chosen token in sight. Scoring needs this, or copying the input would pass for prediction."""

    def batch(self, positions: range) -> MaskedBatch:
        papers: list[list[Span]] = []
        masked: list[int] = []
        shown: list[int] = []
        start, mask = 0, self.speller.mask
        for position, paper in zip(positions, self.stream.read(positions), strict=True):
            random = Random(position << 32 | self.seed)
            spans = shuffled(self.speller.spans(paper), random)
            tokens = list(chain.from_iterable(span.tokens for span in spans))
            in_text, in_entities = choose(spans, random)
            masked += [start + index for index in in_text + in_entities]
            shown += [
                mask if self.hide_all else disguise(tokens[i], mask, self.speller.ordinary, random) for i in in_text
            ]
            shown += [mask] * len(in_entities)
            papers.append(spans)
            start += len(tokens)
        inputs = pack(papers, self.device)
        indices, stand_ins = torch.tensor([masked, shown], dtype=torch.int64, device=self.device)
        labels = inputs.tokens[indices]
        inputs.tokens[indices] = stand_ins
        return MaskedBatch(inputs, indices, labels)


def divided(positions: range, parts: int) -> Iterable[range]:
    """Consecutive parts whose sizes differ by one at most."""
    return (positions[a:b] for a, b in pairwise(len(positions) * part // parts for part in range(parts + 1)))
