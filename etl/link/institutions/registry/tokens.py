"""The words by which a string and a registry's names are compared, each with what stands before it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.lexicon import LEGAL_FORMS, USUAL
from oag.etl.link.institutions.parsing.phrases import ELISION
from oag.etl.link.institutions.parsing.punctuation import with_prefixes_expanded
from oag.etl.link.institutions.parsing.spelling import PARTICLES, is_acronym, stem, synonyms
from oag.etl.link.institutions.parsing.words import Word, words_of

_BREAK = re.compile(r"[,，、;|()（）\[\]{}:/\n\"“”†‡§¶∗]|\s[-–—]|[-–—]\s|\s\s")
_RUN_TOGETHER = re.compile(r"(?<![\w.-])\d{1,2}(?=[A-Z][a-z]{2})|(?<=[a-z]{3})\d{1,2}\b|(?<=[a-z]{2})(?=[A-Z][a-z]{4})")
"""A footnote's number on a word, or a lost space: "MacauUniversity"."""
_SKIPPED = PARTICLES | {"studi", "s", "with", "from"}
_TRANSLATIONS = synonyms(
    """university universitario universitaria universitaire universitair; hospital hospitalier ospedaliera ospedaliero;
    international internacional internazionale; medicine medicina medecine medizin; technology technologie technologies
    tecnologico tecnologica technological; research recherche recherches investigacion investigaciones ricerca ricerche
    pesquisa; state estadual; physics physique fisica physik; chemistry chimie quimica chimica chemie; science scienze
    ciencia; health sante salud saude; foundation fondation fundacion fundacao fondazione; pontifical pontificia;
    agricultural agriculture; forestry forest; doctor dr"""
)
_UNIVERSITY = [word for word, usual in USUAL.items() if usual == "university" and len(word) > 9]
_LINKS = {
    "and": "and",
    "et": "and",
    "und": "and",
    "y": "and",
    "at": "at",
    "in": "at",
    "the": "",
    "with": "break",
    "from": "break",
}
"""How particles relate two words. Any other is like `of`."""


class Token(NamedTuple):
    text: str
    """The stem of its usual form."""
    word: Word
    link: str
    """What comes before it: `break` for punctuation or the start, a particle as `and`, `at` or `of`, or nothing."""
    start: int
    end: int
    """Its place among the string's words."""

    @property
    def printed(self) -> str:
        return self.word.printed.strip(" ,;.()[]/-")


def read_words(text: str) -> tuple[Word, ...]:
    return words_of(ELISION.sub("", _RUN_TOGETHER.sub(" ", with_prefixes_expanded(text))))


def tokens_of(words: tuple[Word, ...]) -> list[Token]:
    """Particles and legal forms are left out. Single letters in a row are one token: "K.U. Leuven", "Texas A&M"."""
    tokens: list[Token] = []
    link = "break"
    for at, word in enumerate(words):
        if _has_break(word.printed) or (at and _are_apart(words[at - 1], word)):
            link = "break"
        last = tokens[-1] if tokens else None
        if len(word.folded) == 1 and word.folded.isalpha() and last and len(last.word.folded) == 1 and link != "break":
            tokens[-1], link = last._replace(text=last.text + word.folded, end=at + 1), ""
        elif word.folded == "states" and last and last.text == "united":
            tokens[-1] = last._replace(text="us", end=at + 1)
        elif word.usual in LEGAL_FORMS and link != "break":
            link = "break"
        elif word.usual in _SKIPPED and not (word.usual == "s" and "S" in word.printed):
            link = link if link == "break" or word.usual == "s" else _LINKS.get(word.usual, "of") or link
        else:
            if usual := _translated(word.usual):
                word = word._replace(usual=usual, common=True)
            tokens.append(Token(stem(word.usual), word, link, at, at + 1))
            link = ""
    return tokens


def spelling(tokens: Sequence[Token]) -> str:
    """The tokens as they are written, but for case, accents and punctuation, and with a sign of each particle."""
    return " ".join(f"{'of ' * (at > 0 and token.link == 'of')}{token.word.folded}" for at, token in enumerate(tokens))


@lru_cache(maxsize=50_000)
def _translated(word: str) -> str | None:
    """The English for a common word of another language, or for a misspelling of "university" in any."""
    if word.startswith("un") and process.extractOne(word, _UNIVERSITY, scorer=OSA.distance, score_cutoff=1):
        return "university"
    return _TRANSLATIONS.get(word)


@lru_cache(maxsize=50_000)
def _has_break(printed: str) -> bool:
    return bool(_BREAK.search(printed))


def _are_apart(first: Word, second: Word) -> bool:
    """After a sentence, around the hyphen of "LAAS-CNRS", and in "…, Israel and Stanford University"."""
    if second.printed.startswith("-"):
        return any(len(one.folded) > 2 and is_acronym(one.printed.strip(" ,(-")) for one in (first, second))
    if second.usual == "and":
        return first.printed.startswith(",") and first.folded in gazetteer().countries
    return first.printed.endswith(".") and len(first.folded) > 8
