"""Build the batches of each training objective: masked language modelling, and paper similarity.

A batch, including its masks, depends only on its positions in the stream and on the seed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, chain
from random import Random

import torch

from oag.training.data.batches import MaskedBatch, PairBatch, pack, token_count
from oag.training.data.masking import choose_masked, corrupt_token, shuffle_entities
from oag.training.data.shards import Row, RowStream
from oag.training.data.spans import PaperTokenizer, Span
from oag.training.model.papers import EntityType, Paper

PAIR_KEYS = ("paper", "partner")
"""The columns of a file of pairs. A paper's *partner* is a paper that it cites, or that shares an author with it."""
PAIR_GROUP_SIZE = 32
BYLINE_DIVISOR = 4
"""A document's author list takes at most a quarter of the input."""


def network_spans(row: Row, tokenizer: PaperTokenizer, random: Random) -> list[Span]:
    """Tokenize a paper as an ego network: its text, then its entities in a random order."""
    return shuffle_entities(tokenizer.spans(Paper.from_row(row)), random)


def document_spans(row: Row, tokenizer: PaperTokenizer, random: Random) -> list[Span]:
    """Tokenize a paper, or a passage of its full text, as one span of plain text.

    The title and the authors come first. A later passage has neither, and starts at a random sentence.
    """
    budget, front_matter = tokenizer.budget, Paper.from_row({"title": row["title"], "authors": row["authors"]})
    byline = ", ".join(front_matter.entities[EntityType.AUTHOR][:budget])
    tokens = tokenizer.tokens(_as_sentence(front_matter.text), budget)
    tokens += tokenizer.tokens(_as_sentence(byline), budget // BYLINE_DIVISOR)
    sentences = [tokenizer.tokens(text, budget) for text in row.get("sentences") or [row.get("abstract") or ""]]
    if not tokens:
        # Start at any sentence that leaves more text than fits, or at the first one from which the rest does fit.
        last_start = sum(rest > budget for rest in accumulate(map(len, reversed(sentences))))
        sentences = sentences[random.randint(0, last_start) :]
    return [tokenizer.text_span([*tokens, *chain.from_iterable(sentences)][:budget])]


def _as_sentence(text: str) -> str:
    """End the text with a full stop, unless it is empty or already ends a sentence."""
    return text if not text or text[-1] in ".?!" else f"{text}."


@dataclass(frozen=True)
class MaskedObjective:
    """Builds masked language modelling batches from a stream of papers or passages."""

    stream: RowStream
    tokenizer: PaperTokenizer
    seed: int
    to_spans: Callable[[Row, PaperTokenizer, Random], list[Span]] = network_spans
    hide_all: bool = False
    """Replace every chosen token by [MASK]. Validation needs this, or copying the input would count as predicting."""

    def batch(self, positions: range) -> MaskedBatch:
        """Tokenize and mask the rows at these positions. Each row has its own generator, seeded by its position."""
        randoms = [Random(position << 32 | self.seed) for position in positions]
        rows = zip(self.stream.read(positions), randoms, strict=True)
        papers = [(self.to_spans(row, self.tokenizer, random), random) for row, random in rows]
        papers.sort(key=lambda paper: token_count(paper[0]))  # Papers of equal length share an attention call.
        masked: list[int] = []  # The indices of the tokens to predict, in the packed batch.
        replacements: list[int] = []  # The tokens that the model sees there.
        start, mask, ordinary = 0, self.tokenizer.mask, self.tokenizer.ordinary
        for spans, random in papers:
            tokens = list(chain.from_iterable(span.tokens for span in spans))
            in_text, in_entities = choose_masked(spans, random, bool(self.tokenizer.cls_sep))
            masked += [start + index for index in in_text + in_entities]
            for i in in_text:
                replacements.append(mask if self.hide_all else corrupt_token(tokens[i], mask, ordinary, random))
            replacements += [mask] * len(in_entities)
            start += len(tokens)
        inputs = pack([spans for spans, _ in papers])
        indices, new_tokens = torch.tensor([masked, replacements], dtype=torch.int64)
        labels = inputs.tokens[indices]
        inputs.tokens[indices] = new_tokens
        return MaskedBatch(inputs, indices, labels)


@dataclass(frozen=True)
class PairObjective:
    """Builds contrastive batches from a stream of pairs of a paper and its partner, which is a related paper.

    A paper's negatives are the other partners in its group of `group_size` consecutive positions. So they do not depend
    on how the positions are divided among ranks and micro-batches.
    """

    stream: RowStream
    tokenizer: PaperTokenizer
    group_size: int

    def batch(self, positions: range) -> PairBatch:
        """Build a contrastive batch: the papers at these stream positions, then the related papers to choose from.

        The choices are the partners of all pairs in the same groups of `group_size` positions.
        """
        start, stop, size = positions.start, positions.stop, self.group_size
        rows = list(self.stream.read(range(start - start % size, stop + -stop % size)))  # Widened to whole groups.
        indices = range(start % size, start % size + len(positions))  # Where `positions` are among those rows.
        papers = [self.tokenizer.spans(Paper.from_row(rows[i]["paper"])) for i in indices]
        candidates = [self.tokenizer.spans(Paper.from_row(row["partner"])) for row in rows]
        tokens = sum(map(token_count, papers)) + sum(token_count(candidates[i]) for i in indices)
        partners, groups = torch.tensor(indices), torch.arange(len(rows)) // size
        return PairBatch(pack(papers + candidates), partners, groups[partners, None] == groups, tokens)
