"""Split an affiliation into words, and normalise each.

A word is *generic* if it only gives a type of organisation or a field of work, as every word of "Institute of Physics"
does. A name is generic if all its words are.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from rapidfuzz.distance import OSA

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.spelling import PARTICLES
from oag.etl.normalize.folding import fold

WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*\.?|&")
SPACED_WORD = re.compile(rf"(?:[^\w&]|_)*+(?:{WORD.pattern}|\Z)")
"""A word together with the spaces and punctuation before it."""
UNIVERSITY = re.compile(r"un[iv]{1,3}e?r?[sc]i?t?i?y$")
"""Matches "university" and its usual misspellings."""
PART_TYPES = lexicon.UNITS | lexicon.BODIES | {"hospital"}
"""The types of organisation that may be part of a university or an academy."""
ALL_TYPES = PART_TYPES | {"university", "academy", "polytechnic"}
_GENERIC = PART_TYPES | PARTICLES | lexicon.QUALIFIERS


class Word(NamedTuple):
    """One word of an affiliation, in three forms."""

    raw: str
    """As written, with the spaces and punctuation before it."""
    folded: str
    norm: str
    """The normal form, such as "university" for "Univ."."""
    is_truncated: bool
    """Whether it is an unknown abbreviation: a short word that ends in a full stop."""
    is_generic: bool


def split_words(text: str) -> tuple[Word, ...]:
    """Split an affiliation into words, each with its raw, folded and normal form."""
    return tuple(chain.from_iterable(map(_parse_word, SPACED_WORD.findall(text))))


def norms(words: Iterable[Word]) -> list[str]:
    """Return the normal form of each word."""
    return [word.norm for word in words]


def are_generic(words: Iterable[Word]) -> bool:
    """Return whether every word only gives a type of organisation or a field of work, as in "Institute of Physics"."""
    return all(word.is_generic for word in words)


@lru_cache(maxsize=50_000)
def _parse_word(raw: str) -> tuple[Word, ...]:
    """Normalise one raw word. Folding may turn it into several words, and then the first keeps the raw text."""
    if not (match := WORD.search(raw)):
        return ()
    words = []
    for index, folded in enumerate(["and"] if match[0] == "&" else fold(match[0]).split()):
        is_university = UNIVERSITY.match(folded) or OSA.distance(folded, "university", score_cutoff=1) == 1
        norm = "university" if is_university else lexicon.NORMAL_FORMS.get(folded, folded)
        is_truncated = raw.endswith(".") and norm == folded and 1 < len(folded) < 9 and norm not in lexicon.QUALIFIERS
        is_subject = bool(lexicon.SUBJECTS.match(norm)) and not (len(norm) > 6 and norm in gazetteer().cities)
        words.append(Word("" if index else raw, folded, norm, is_truncated, norm in _GENERIC or is_subject))
    return tuple(words)
