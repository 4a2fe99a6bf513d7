"""What each phase learns from. A batch is a function of its positions in a stream, masks included."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, chain
from random import Random

import torch

from oag.training.data.batches import MaskedBatch, PairBatch, length_of, pack
from oag.training.data.masking import choose, disguise, shuffled
from oag.training.data.shards import Row, RowStream
from oag.training.data.spans import Span, Speller
from oag.training.model.papers import EntityType, Paper

PASSAGE_KEYS = ("title", "authors", "sentences")
PAIR_KEYS = ("paper", "partner")
PAIRS_IN_A_GROUP = 32
BYLINE_SHARE = 4
"""A document's list of authors takes at most one part in this many."""


def as_network(row: Row, speller: Speller, random: Random) -> list[Span]:
    return shuffled(speller.spans(Paper.of(row)), random)


def as_document(row: Row, speller: Speller, random: Random) -> list[Span]:
    """One run of text. A paper opens with its title and then its authors; a later passage, at any sentence."""
    room, head = speller.room, Paper.of({"title": row["title"], "authors": row["authors"]})
    byline = ", ".join(head.entities[EntityType.AUTHOR][:room])
    tokens = speller.tokens(_as_sentence(head.text), room) + speller.tokens(_as_sentence(byline), room // BYLINE_SHARE)
    sentences = [speller.tokens(one, room) for one in row.get("sentences") or [row.get("abstract") or ""]]
    if not tokens:
        # Among the starts that fill the room, and the first that does not, which reaches the passage's end.
        filling = sum(rest > room for rest in accumulate(map(len, reversed(sentences))))
        sentences = sentences[random.randint(0, filling) :]
    return [speller.text_span([*tokens, *chain.from_iterable(sentences)][:room])]


def _as_sentence(text: str) -> str:
    return text if not text or text[-1] in ".?!" else f"{text}."


@dataclass(frozen=True)
class MaskedRows:
    stream: RowStream
    speller: Speller
    seed: int
    spell: Callable[[Row, Speller, Random], list[Span]] = as_network
    hide_all: bool = False
    """Leave no chosen token in sight. Scoring needs this, or copying the input would pass for prediction."""

    def batch(self, positions: range) -> MaskedBatch:
        randoms = [Random(position << 32 | self.seed) for position in positions]
        rows = zip(self.stream.read(positions), randoms, strict=True)
        papers = [(self.spell(row, self.speller, random), random) for row, random in rows]
        papers.sort(key=lambda paper: length_of(paper[0]))  # Those of one length attend in one call.
        masked: list[int] = []
        shown: list[int] = []
        start, mask = 0, self.speller.mask
        for spans, random in papers:
            tokens = list(chain.from_iterable(span.tokens for span in spans))
            in_text, in_entities = choose(spans, random, bool(self.speller.frame))
            masked += [start + index for index in in_text + in_entities]
            shown += [
                mask if self.hide_all else disguise(tokens[i], mask, self.speller.ordinary, random) for i in in_text
            ]
            shown += [mask] * len(in_entities)
            start += len(tokens)
        inputs = pack([spans for spans, _ in papers])
        indices, stand_ins = torch.tensor([masked, shown], dtype=torch.int64)
        labels = inputs.tokens[indices]
        inputs.tokens[indices] = stand_ins
        return MaskedBatch(inputs, indices, labels)


@dataclass(frozen=True)
class Pairs:
    """A paper's negatives are the other partners in its group of positions, however the ranks share them out."""

    stream: RowStream
    speller: Speller
    group: int

    def batch(self, positions: range) -> PairBatch:
        around = range(positions.start // self.group * self.group, -(-positions.stop // self.group) * self.group)
        rows = list(self.stream.read(around))
        own = torch.arange(len(positions)) + (positions.start - around.start)
        papers = [rows[index]["paper"] for index in own.tolist()] + [row["partner"] for row in rows]
        groups = torch.arange(len(rows)) // self.group
        inputs = pack([self.speller.spans(Paper.of(one)) for one in papers])
        tokens = sum(inputs.lengths[at] + inputs.lengths[len(own) + index] for at, index in enumerate(own.tolist()))
        return PairBatch(inputs, own, groups[own, None] == groups, tokens)
