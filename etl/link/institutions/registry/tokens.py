"""Turn text into the tokens by which an affiliation string and a registry's names are compared.

A *token* is a significant word, together with the punctuation or particle that separates it from the previous one.
A *phrase* is the run of tokens between two punctuation marks, and a *span* is any run, given as `start` and `end`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.lexicon import LEGAL_FORMS, NORMAL_FORMS
from oag.etl.link.institutions.parsing.phrases import ELISION
from oag.etl.link.institutions.parsing.punctuation import expand_prefixes
from oag.etl.link.institutions.parsing.words import Word, split_words
from oag.etl.link.spelling import PARTICLES, is_acronym, stem, synonym_map

_BREAK = re.compile(r"[,，、;|()（）\[\]{}:/\n\"“”†‡§¶∗]|\s[-–—]|[-–—]\s|\s\s")
_RUN_TOGETHER = re.compile(r"(?<![\w.-])\d{1,2}(?=[A-Z][a-z]{2})|(?<=[a-z]{3})\d{1,2}\b|(?<=[a-z]{2})(?=[A-Z][a-z]{4})")
"""A footnote number attached to a word, or a lost space: "MacauUniversity"."""
_SKIPPED = PARTICLES | {"studi", "s", "with", "from"}
"""Words that make no token."""
_TRANSLATIONS = synonym_map(
    """university universitario universitaria universitaire universitair; hospital hospitalier ospedaliera ospedaliero;
    international internacional internazionale; medicine medicina medecine medizin; technology technologie technologies
    tecnologico tecnologica technological; research recherche recherches investigacion investigaciones ricerca ricerche
    pesquisa; state estadual; physics physique fisica physik; chemistry chimie quimica chimica chemie; science scienze
    ciencia; health sante salud saude; foundation fondation fundacion fundacao fondazione; pontifical pontificia;
    agricultural agriculture; forestry forest; doctor dr"""
)
_UNIVERSITY_WORDS = [word for word, norm in NORMAL_FORMS.items() if norm == "university" and len(word) > 9]
_SEPARATORS = synonym_map("and and et und y; at at in; break with from") | {"the": ""}
"""The `Token.separator` that each particle gives. Any other particle gives `of`."""


class Token(NamedTuple):
    """One significant word of a string or a name."""

    text: str
    """The stem of the word's normal form."""
    word: Word
    separator: str
    """What precedes it: `break` for punctuation or the start, `and`, `at` or `of` for a particle, or else nothing."""
    start: int
    end: int
    """The range of the string's words that it was made from."""

    @property
    def starts_phrase(self) -> bool:
        """Whether it comes first in the string, or follows punctuation or a similar break."""
        return self.separator == "break"

    @property
    def raw(self) -> str:
        """The word as it was written, without the punctuation around it."""
        return self.word.raw.strip(" ,;.()[]/-")


def clean_words(text: str) -> tuple[Word, ...]:
    """Split text into words, after expanding prefixes and removing footnote numbers and elided articles."""
    return split_words(ELISION.sub("", _RUN_TOGETHER.sub(" ", expand_prefixes(text))))


def tokenize(text: str | None) -> list[Token]:
    """Split text into stemmed, normalised words, leaving out particles, legal forms and footnote numbers."""
    return to_tokens(clean_words(text or ""))


def to_tokens(words: tuple[Word, ...]) -> list[Token]:
    """Make tokens of words, without particles and legal forms. Single letters in a row are one token: "Texas A&M"."""
    tokens: list[Token] = []
    separator = "break"
    for i, word in enumerate(words):
        if _has_break(word.raw) or (i and _have_hidden_break(words[i - 1], word)):
            separator = "break"
        last, in_phrase = tokens[-1] if tokens else None, separator != "break"
        if len(word.folded) == 1 and word.folded.isalpha() and last and len(last.word.folded) == 1 and in_phrase:
            tokens[-1], separator = last._replace(text=last.text + word.folded, end=i + 1), ""
        elif word.folded == "states" and last and last.text == "united":
            tokens[-1] = last._replace(text="us", end=i + 1)
        elif word.norm in LEGAL_FORMS and in_phrase:
            separator = "break"
        elif word.norm in _SKIPPED and not (word.norm == "s" and "S" in word.raw):  # A capital S is an initial.
            if in_phrase and word.norm != "s":
                separator = _SEPARATORS.get(word.norm, "of") or separator
        else:
            if english := _translate(word.norm):
                word = word._replace(norm=english, is_generic=True)
            tokens.append(Token(stem(word.norm), word, separator, i, i + 1))
            separator = ""
    return tokens


def phrase_spans(tokens: Sequence[Token]) -> list[tuple[int, int]]:
    """Return the (start, end) token indexes of each run between punctuation marks."""
    return list(pairwise([*(i for i, token in enumerate(tokens) if token.starts_phrase), len(tokens)]))


def is_within(start: int, end: int, spans: set[tuple[int, int]]) -> bool:
    """Whether a span lies inside one of the `spans`."""
    return any(outer_start <= start and end <= outer_end for outer_start, outer_end in spans)


def spelling_of(tokens: Sequence[Token]) -> str:
    """Return the tokens as written, but for case, accents and punctuation. Particles like "of" all become "of"."""
    return " ".join("of " * (i > 0 and token.separator == "of") + token.word.folded for i, token in enumerate(tokens))


@lru_cache(maxsize=50_000)
def _translate(word: str) -> str | None:
    """Return the English for a generic word of another language, or for a misspelt "university" in any language."""
    if word.startswith("un") and process.extractOne(word, _UNIVERSITY_WORDS, scorer=OSA.distance, score_cutoff=1):
        return "university"
    return _TRANSLATIONS.get(word)


@lru_cache(maxsize=50_000)
def _has_break(raw: str) -> bool:
    """Whether a raw word comes with punctuation or a wide space that separates two phrases."""
    return bool(_BREAK.search(raw))


def _have_hidden_break(first: Word, second: Word) -> bool:
    """Whether a phrase ends between two words although `_BREAK` does not match there.

    This is so at the hyphen of "LAAS-CNRS", in "…, Israel and Stanford University", and after a sentence's full stop.
    """
    if second.raw.startswith("-"):
        return any(len(word.folded) > 2 and is_acronym(word.raw.strip(" ,(-")) for word in (first, second))
    if second.norm == "and":
        return first.raw.startswith(",") and first.folded in gazetteer().countries
    return first.raw.endswith(".") and len(first.folded) > 8
