"""The words of a venue's name, and the ways in which they are abbreviated."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import Prefix

from oag.etl.link.institutions.parsing.spelling import PARTICLES, synonyms, word_set
from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import is_pinyin

Words = tuple[str, ...]

USUAL = synonyms(
    """journal j jour jornal; transactions trans transaction; conference conf conferences; symposium symp;
    international int intl internacional internazionale; proceedings proc proceeding; letters lett; review reviews;
    workshop workshops; quarterly q; zeitschrift z; joint jt; weekly wkly; zeitung ztg; japan jpn; deutsch dtsch"""
)
MEETING = word_set("conference symposium workshop congress meeting")
SPONSORS = word_set("ieee acm cvf")
PACKAGING = SPONSORS | word_set("proceedings international joint annual") | (MEETING - {"workshop"})
"""Words that one source prints in a meeting's name and another does not."""
OMITTED = (PARTICLES - {"des"}) | word_set(
    "an its with from by as au aux en sur pour im ihre zur zum das dem den vom von ed per dei las los para em na og och"
    " ja het il lo"
)
"""Articles, conjunctions and prepositions, which abbreviations leave out."""
_ARTICLES = word_set("the le la les el il lo los las der die das het de")
_PLACES = {"n y": "new york", "n z": "new zealand", "n j": "new jersey", "u s": "united states"}
_PLACE = re.compile(rf"\b(?:{'|'.join(_PLACES)})\b")
_AMBIGUOUS = word_set("a e i o des")
"""Particles that may also be a series' letter or, as `Des` for `Design`, an abbreviation."""
_VOWELS = frozenset("aeiouy")
_WHOLE_WORD = re.compile(r"...[aeoy]$|.....(?:al|ic|eer)$")
"""Endings that an abbreviation does not have: `Nano` is not short for `Nanoscale`."""
_CONNECTOR = re.compile(r"\b(?:the|of|and)\b|(?-i:\b(?:in|on|for)\b)", re.IGNORECASE)
_CUT_WORD = re.compile(r"\.|\b(?:j|jour|int|intl|trans|proc|conf|symp|rev|lett|ann|sci|res)\b", re.IGNORECASE)
_ELISION = re.compile(r"\b(?:[dlDL]|[Dd]ell|all|nell)['’] ?(?=\w)")
_SERIES_WORD = re.compile(r"\b(?:part|pt|section|sect|series|seria|serie|ser) (?=(?:[a-z]|\d|i{1,3}|iv)\b)")


def all_words(name: str) -> list[str]:
    """Folded and in their usual forms. `Part A` is read as `A`."""
    folded = fold(_ELISION.sub("", name).replace(" & ", " and "))
    folded = re.sub(r"\bed(?:ition)? in english$", "edition", folded)
    spelt = _PLACE.sub(lambda found: _PLACES[found[0]], _SERIES_WORD.sub("", folded))
    return [USUAL.get(word, word) for word in spelt.split()]


def content_words(name: str) -> Words:
    """Without particles. `Ed.` with its full stop, the last word, and a first word other than an article all stay."""
    words, cut = all_words(name), {fold(word) for word in re.findall(r"\b[A-Z][a-z]+(?=\.)", name)}
    if not re.search(r"\b[a-z]|\w{8}", name):  # `Ann For Sci` is of forest science.
        cut.update(fold(word) for word in re.findall(r"\b(?:For|At|Ed)\b", name))
    if len(words) > 1 and words[0] in _ARTICLES:
        words = words[1:]
    inner = (word for word in words[1:-1] if word not in OMITTED or word in cut)
    return (words[0], *inner, words[-1]) if len(words) > 1 else tuple(words)


def core(words: Sequence[str]) -> Words:
    return tuple(word for word in words if word not in PACKAGING)


def essential(words: Words) -> Words:
    """Without the words that may be particles, such as the `a` of `Lab on a Chip`. A last word is never one."""
    return (*(word for word in words[:-1] if word not in _AMBIGUOUS), *words[-1:])


def connectors(name: str) -> dict[int, str]:
    """`and` or `for` and the like, each by the number of content words before it."""
    found, position = {}, 0
    for word in all_words(name):
        position += word not in OMITTED
        if word in ("and", "for", "in", "of", "on"):
            found[position] = word
    return found


def initials(words: Sequence[str]) -> set[str]:
    """The acronyms that a name is likely to go by."""
    choices = (words, [word for word in words if word not in SPONSORS], core(words))
    return {"".join(word[0] for word in chosen) for chosen in choices if len(chosen) > 2}


def letters(words: Words) -> int:
    return sum(map(len, words))


def is_spelt_out(name: str) -> bool:
    """Whether it has an article or a connector, which abbreviations omit, and no word that is plainly cut short."""
    return bool(_CONNECTOR.search(name)) and not _CUT_WORD.search(name)


def shortens(first: Words, second: Words) -> bool:
    """Whether one name abbreviates the other, word for word."""
    if len(first) != len(second):
        short, long = sorted((first, second), key=letters)
        first, second = short, essential(long)
    if len(first) != len(second) or len(first) < 2:
        return False
    if not all(map(fits, first, second)) or (len(first[-1]) == 1) != (len(second[-1]) == 1):
        return False
    return first == second or not all(map(is_pinyin, first + second))  # `xi` is not short for `xian`.


@lru_cache(maxsize=500_000)
def fits(first: str, second: str) -> bool:
    """Whether one word abbreviates the other. `Comput.` is the start of a word, and `Bldg.` one without its vowels."""
    short, long = sorted((first, second), key=len)
    if short[0] != long[0] or not short.isalpha():
        return short == long
    kept = Prefix.similarity(short, long)
    tail, rest = short[kept:], iter(long[kept:])
    is_clipped = _VOWELS.isdisjoint(tail + short[-2:])  # `Coal` is not short for `Coastal`.
    is_contraction = 3 < len(short) < len(long) - 2 and is_clipped and (kept > 3 or short[-1] == long[-1])
    if not tail:
        is_whole = _WHOLE_WORD.search(short) or (short in ("north", "south") and long[5:9] in ("east", "west"))
        return long in (short, short + "s") or not is_whole
    return is_contraction and all(letter in rest for letter in tail)
