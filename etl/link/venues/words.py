"""Split a venue's name into normalised words, and test whether words abbreviate each other."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import Prefix

from oag.etl.link.spelling import PARTICLES, synonym_map, word_set
from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import is_pinyin

Words = tuple[str, ...]

NORMAL_FORMS = synonym_map(
    """journal j jour jornal; transactions trans transaction; conference conf conferences; symposium symp;
    international int intl internacional internazionale; proceedings proc proceeding; letters lett; review reviews;
    workshop workshops; quarterly q; zeitschrift z; joint jt; weekly wkly; zeitung ztg; japan jpn; deutsch dtsch"""
)
MEETING_TYPES = word_set("conference symposium workshop congress meeting")
SPONSORS = word_set("ieee acm cvf")
BOILERPLATE = SPONSORS | word_set("proceedings international joint annual") | (MEETING_TYPES - {"workshop"})
"""Words that one source includes in a meeting's name and another does not. The model calls them "packaging"."""
FUNCTION_WORDS = (PARTICLES - {"des"}) | word_set(
    "an its with from by as au aux en sur pour im ihre zur zum das dem den vom von ed per dei las los para em na og och"
    " ja het il lo"
)
"""Articles, conjunctions and prepositions, which abbreviations leave out."""
_ARTICLES = word_set("the le la les el il lo los las der die das het de")
_DOTTED_PLACES = {"n y": "new york", "n z": "new zealand", "n j": "new jersey", "u s": "united states"}
_DOTTED_PLACE = re.compile(rf"\b(?:{'|'.join(_DOTTED_PLACES)})\b")
_AMBIGUOUS = word_set("a e i o des")
"""Function words that may also be the letter of a series or, as `Des` is for `Design`, an abbreviation."""
_VOWELS = frozenset("aeiouy")
_WHOLE_WORD = re.compile(r"...[aeoy]$|.....(?:al|ic|eer)$")
"""Endings that an abbreviation does not have: `Nano` is not short for `Nanoscale`."""
_CONNECTOR = re.compile(r"\b(?:the|of|and)\b|(?-i:\b(?:in|on|for)\b)", re.IGNORECASE)
_ABBREVIATION = re.compile(r"\.|\b(?:j|jour|int|intl|trans|proc|conf|symp|rev|lett|ann|sci|res)\b", re.IGNORECASE)
_ELISION = re.compile(r"\b(?:[dlDL]|[Dd]ell|all|nell)['’] ?(?=\w)")
_SERIES_WORD = re.compile(r"\b(?:part|pt|section|sect|series|seria|serie|ser) (?=(?:[a-z]|\d|i{1,3}|iv)\b)")


def all_words(name: str) -> list[str]:
    """Return the folded words of a name in their normal forms. `Part A` and `Series A` become `a`."""
    folded = fold(_ELISION.sub("", name).replace(" & ", " and "))
    folded = re.sub(r"\bed(?:ition)? in english$", "edition", folded)
    expanded = _DOTTED_PLACE.sub(lambda match: _DOTTED_PLACES[match[0]], _SERIES_WORD.sub("", folded))
    return [NORMAL_FORMS.get(word, word) for word in expanded.split()]


def content_words(name: str) -> Words:
    """Return the words of a name without its function words.

    The last word always stays. So do a first word that is not an article, and an abbreviation such as `Ed.`.
    """
    words, abbreviations = all_words(name), {fold(word) for word in re.findall(r"\b[A-Z][a-z]+(?=\.)", name)}
    if not re.search(r"\b[a-z]|\w{8}", name):  # All words are short and capitalised: `For` in `Ann For Sci` is Forest.
        abbreviations.update(fold(word) for word in re.findall(r"\b(?:For|At|Ed)\b", name))
    if len(words) > 1 and words[0] in _ARTICLES:
        words = words[1:]
    inner = (word for word in words[1:-1] if word not in FUNCTION_WORDS or word in abbreviations)
    return (words[0], *inner, words[-1]) if len(words) > 1 else tuple(words)


def core_words(words: Sequence[str]) -> Words:
    """Remove the `BOILERPLATE` words, which leaves the subject of a meeting."""
    return tuple(word for word in words if word not in BOILERPLATE)


def drop_ambiguous(words: Words) -> Words:
    """Remove the words that may be function words, such as the `a` of `Lab on a Chip`. The last word always stays."""
    return (*(word for word in words[:-1] if word not in _AMBIGUOUS), *words[-1:])


def find_connectors(name: str) -> dict[int, str]:
    """Return each `and`, `for`, `in`, `of` and `on`, keyed by the number of content words before it."""
    connectors, position = {}, 0
    for word in all_words(name):
        position += word not in FUNCTION_WORDS
        if word in ("and", "for", "in", "of", "on"):
            connectors[position] = word
    return connectors


def initialisms(words: Sequence[str]) -> set[str]:
    """Return the likely acronyms of a name: its initials in full, without sponsors, and without boilerplate."""
    choices = (words, [word for word in words if word not in SPONSORS], core_words(words))
    return {"".join(word[0] for word in chosen) for chosen in choices if len(chosen) > 2}


def count_letters(words: Words) -> int:
    return sum(map(len, words))


def is_spelt_out(name: str) -> bool:
    """Whether a name has a connector, which abbreviations omit, and no word that is clearly abbreviated."""
    return bool(_CONNECTOR.search(name)) and not _ABBREVIATION.search(name)


def is_name_abbreviation(first: Words, second: Words) -> bool:
    """Whether either name abbreviates the other, word for word."""
    if len(first) != len(second):
        short, long = sorted((first, second), key=count_letters)
        first, second = short, drop_ambiguous(long)
    if len(first) != len(second) or len(first) < 2:
        return False
    if not all(map(is_word_abbreviation, first, second)) or (len(first[-1]) == 1) != (len(second[-1]) == 1):
        return False  # A single letter at the end is a series, not an abbreviation.
    return first == second or not all(map(is_pinyin, first + second))  # `xi` is not short for `xian`.


@lru_cache(maxsize=500_000)
def is_word_abbreviation(first: str, second: str) -> bool:
    """Whether either word abbreviates the other, by truncation (`Comput.`) or by dropping vowels (`Bldg.`)."""
    short, long = sorted((first, second), key=len)
    if short[0] != long[0] or not short.isalpha():
        return short == long
    n_shared = Prefix.similarity(short, long)
    tail, rest = short[n_shared:], iter(long[n_shared:])
    if not tail:
        is_whole = _WHOLE_WORD.search(short) or (short in ("north", "south") and long[5:9] in ("east", "west"))
        return long in (short, short + "s") or not is_whole
    lacks_vowels = _VOWELS.isdisjoint(tail + short[-2:])  # `Coal` is not short for `Coastal`.
    is_contraction = 3 < len(short) < len(long) - 2 and lacks_vowels and (n_shared > 3 or short[-1] == long[-1])
    return is_contraction and all(letter in rest for letter in tail)  # The letters must occur in order.
