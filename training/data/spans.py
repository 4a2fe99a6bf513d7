"""From a paper to the spans of tokens that fit the model's input."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from oag.training.model.papers import EntityType, Paper
from oag.training.model.vocabulary import MASK, UNKNOWN

MAX_ENTITY_TOKENS = 32
MAX_CHARACTERS_A_TOKEN = 32
"""No more text than this is looked at for each token wanted."""


class Span(NamedTuple):
    """The text, or one entity."""

    type: EntityType
    tokens: list[int]


class Speller:
    """Spells papers in a vocabulary, within `max_length` tokens."""

    def __init__(self, tokenizer: Tokenizer, max_length: int) -> None:
        tokenizer.encode_special_tokens = True  # A title that says "[MASK]" is text like any other.
        self.frame: list[int] = tokenizer.encode("").ids
        """[CLS] and [SEP], for a model that began as a BERT and is lost without them. Otherwise empty."""
        self.room = max_length - len(self.frame)
        self.size: int = tokenizer.get_vocab_size()
        vocabulary = tokenizer.get_vocab()
        self.mask: int = vocabulary[MASK]
        self.ordinary = sorted(set(range(self.size)) - set(tokenizer.get_added_tokens_decoder()))
        self.unknown: int = vocabulary[UNKNOWN]
        self.characters = np.ones(self.size, dtype=np.int64)
        """How many each token spells."""
        for token in self.ordinary:
            self.characters[token] = len(str(tokenizer.id_to_token(token)).removeprefix("##"))
        # No token crosses a space, so words can be spelt one by one, and most have been seen before.
        self._word = lru_cache(maxsize=2**18)(lambda word: tokenizer.encode(word, add_special_tokens=False).ids)

    def spans(self, paper: Paper, prompt: Sequence[int] = (), reserved: int = 0) -> list[Span]:
        """The text, then the entities. Each side is sure of half the room, and may use what the other leaves.

        The `prompt` ends the text and is never cut, and room for `reserved` more tokens is left free.
        """
        room = self.room - len(prompt) - reserved
        text = self.tokens(paper.text, room)
        entities = self._entities(paper, room - min(len(text), room // 2))
        text = [*text[: room - sum(len(span.tokens) for span in entities)], *prompt]
        return [self.text_span(text), *entities] if text or self.frame or not entities else entities

    def text_span(self, tokens: list[int]) -> Span:
        return Span(EntityType.TEXT, [*self.frame[:1], *tokens, *self.frame[1:]] or [self.unknown])

    def _entities(self, paper: Paper, room: int) -> list[Span]:
        """The types take turns, so a long byline leaves room for the venue and the fields."""
        kept: dict[EntityType, list[Span]] = {kind: [] for kind in paper.entities}
        full: set[EntityType] = set()
        for turn in zip_longest(*(names[:room] for names in paper.entities.values())):
            for kind, name in zip(kept, turn, strict=True):
                if name is None or kind in full:
                    continue
                tokens = self.tokens(name, MAX_ENTITY_TOKENS)
                if len(tokens) > room:
                    full.add(kind)
                elif tokens:
                    kept[kind].append(Span(kind, tokens))
                    room -= len(tokens)
        return [span for spans in kept.values() for span in spans]

    def tokens(self, text: str, limit: int) -> list[int]:
        tokens: list[int] = []
        for word in text.lstrip()[: limit * MAX_CHARACTERS_A_TOKEN].split(" "):
            tokens += self._word(word)
            if len(tokens) >= limit:
                break
        return tokens[:limit]
