"""The words of an affiliation, each with its usual form."""

import re
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from rapidfuzz.distance import OSA

from oag.etl.link.institutions.parsing import lexicon
from oag.etl.link.institutions.parsing.gazetteer import gazetteer
from oag.etl.link.institutions.parsing.spelling import PARTICLES
from oag.etl.normalize.folding import fold

WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*\.?|&")
SPACED_WORD = re.compile(rf"(?:[^\w&]|_)*+(?:{WORD.pattern}|\Z)")
UNIVERSITY = re.compile(r"un[iv]{1,3}e?r?[sc]i?t?i?y$")
PARTS = lexicon.UNITS | lexicon.BODIES | {"hospital"}
_COMMON = PARTS | PARTICLES | lexicon.QUALIFIERS


class Word(NamedTuple):
    printed: str
    """With what parts it from the word before."""
    folded: str
    usual: str
    cut: bool
    common: bool
    """Whether it says only what sort of body this is, or what it works on."""


def words_of(text: str) -> tuple[Word, ...]:
    return tuple(chain.from_iterable(map(_read, SPACED_WORD.findall(text))))


@lru_cache(maxsize=50_000)
def _read(printed: str) -> tuple[Word, ...]:
    """One word as it is printed, which folding may turn into several."""
    match = WORD.search(printed)
    if match is None:
        return ()
    words = []
    for number, folded in enumerate(["and"] if match[0] == "&" else fold(match[0]).split()):
        is_university = UNIVERSITY.match(folded) or OSA.distance(folded, "university", score_cutoff=1) == 1
        usual = "university" if is_university else lexicon.USUAL.get(folded, folded)
        cut = printed.endswith(".") and usual == folded and 1 < len(folded) < 9 and usual not in lexicon.QUALIFIERS
        is_subject = bool(lexicon.SUBJECTS.match(usual)) and not (len(usual) > 6 and usual in gazetteer().cities)
        common = usual in _COMMON or is_subject
        words.append(Word("" if number else printed, folded, usual, cut, common))
    return tuple(words)
