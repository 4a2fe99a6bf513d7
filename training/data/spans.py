"""Tokenize a paper into spans that together fit the model's input. A span is the paper's text, or one entity."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from tokenizers import Tokenizer

from oag.training.model.adapter import MAX_ENTITY_TOKENS
from oag.training.model.papers import EntityType, Paper
from oag.training.model.vocabulary import special_tokens

MAX_CHARACTERS_PER_TOKEN = 32
"""Text is truncated to this many characters for each token wanted, before it is tokenized."""


class Span(NamedTuple):
    """The tokens of a paper's text, or of one entity."""

    type: EntityType
    tokens: list[int]


class PaperTokenizer:
    """Tokenizes a paper into spans, one for its text and one for each entity, of at most `max_length` tokens in all."""

    def __init__(self, tokenizer: Tokenizer, max_length: int) -> None:
        tokenizer.encode_special_tokens = True  # A title that says "[MASK]" is text like any other.
        self.cls_sep: list[int] = tokenizer.encode("").ids
        """The ids of [CLS] and [SEP] if the model started from a BERT, which needs them. Otherwise empty."""
        self.budget = max_length - len(self.cls_sep)
        """The number of tokens that are left for the paper itself."""
        self.vocab_size: int = tokenizer.get_vocab_size()
        special = {role: tokenizer.token_to_id(token) for role, token in special_tokens(tokenizer).items()}
        self.unknown: int = special.get("unk_token") or 0
        self.mask: int = special.get("mask_token") or self.unknown
        self.ordinary = sorted(set(range(self.vocab_size)) - set(tokenizer.get_added_tokens_decoder()))
        """The ids of all but the special tokens."""
        # No token crosses a space, so words can be tokenized one by one, and most are already in the cache.
        self._word_ids = lru_cache(maxsize=2**18)(lambda word: tokenizer.encode(word, add_special_tokens=False).ids)

    def spans(self, paper: Paper, prompt: Sequence[int] = (), reserved: int = 0) -> list[Span]:
        """Tokenize a paper, and return a span of tokens for its text, followed by one for each entity that fits.

        The text and the entities are each guaranteed half of the tokens, and may use what the other leaves. The
        `prompt` is appended to the text and is never truncated. Space is left for `reserved` more tokens.
        """
        budget = self.budget - len(prompt) - reserved
        text = self.tokens(paper.text, budget)
        entities = self._entities(paper, budget - min(len(text), budget // 2))
        text = [*text[: budget - sum(len(span.tokens) for span in entities)], *prompt]
        return [self.text_span(text), *entities] if text or self.cls_sep or not entities else entities

    def text_span(self, tokens: list[int]) -> Span:
        """Make a text span, with [CLS] and [SEP] if the model uses them. An empty span gets one [UNK]."""
        return Span(EntityType.TEXT, [*self.cls_sep[:1], *tokens, *self.cls_sep[1:]] or [self.unknown])

    def _entities(self, paper: Paper, budget: int) -> list[Span]:
        """Tokenize as many of the paper's entity names as fit in `budget` tokens, with one span for each.

        The types take turns, so that a long author list cannot displace the venue.
        """
        kept: dict[EntityType, list[Span]] = {kind: [] for kind in paper.entities}
        full_kinds: set[EntityType] = set()  # The types that have had a name that did not fit.
        for turn in zip_longest(*(names[:budget] for names in paper.entities.values())):
            for kind, name in zip(kept, turn, strict=True):
                if name is None or kind in full_kinds:
                    continue
                tokens = self.name_tokens(name)
                if len(tokens) > budget:
                    full_kinds.add(kind)
                elif tokens:
                    kept[kind].append(Span(kind, tokens))
                    budget -= len(tokens)
        return [span for spans in kept.values() for span in spans]

    def name_tokens(self, name: str) -> list[int]:
        """Tokenize an entity's name, truncated to the most that the model reads of one."""
        return self.tokens(name, min(MAX_ENTITY_TOKENS, self.budget))

    def tokens(self, text: str, limit: int) -> list[int]:
        """Return the first `limit` tokens of the text."""
        tokens: list[int] = []
        for word in filter(None, text.lstrip()[: limit * MAX_CHARACTERS_PER_TOKEN].split(" ")):
            tokens += self._word_ids(f" {word}" if tokens else word)  # In some vocabularies the space is in the token.
            if len(tokens) >= limit:
                break
        return tokens[:limit]
