"""Compare the spelling of the names of institutions and venues, allowing for abbreviations and typos."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import OSA

from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import is_pinyin

TRUNCATED = "."
"""The suffix that marks a word as possibly the start of a longer one, as in "technol."."""
MIN_MISSPELT_LENGTH = 7
"""Shorter words that differ by one letter are usually different words."""
_SHORT_WORD = re.compile(r"[A-Za-z0-9&+-]{2,12}")


def word_set(text: str) -> frozenset[str]:
    """Return the set of the words in a text, which is a compact way to write a word list."""
    return frozenset(text.split())


def synonym_map(text: str) -> dict[str, str]:
    """Parse groups such as `canonical variant variant;` into a map from variant to canonical. `_` is a space."""
    groups = [[word.replace("_", " ") for word in group.split()] for group in text.split(";")]
    return {variant: group[0] for group in groups for variant in group[1:]}


PARTICLES = word_set(
    "of the and for at in on to de du des del della delle dell degli di da do dos das la le les el der die und fur fuer"
    " zu et y voor van"
)
"""Articles, prepositions and conjunctions in several languages."""


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """Remove a plural "s", and the "e" that spells an umlaut in ASCII: "muenchen" becomes "munchen"."""
    if len(word) > 5:
        word = re.sub(r"(?<=[aou])e(?=[a-z]{2})", "", word)
    return re.sub(r"(?<=[^s])s$", "", word) if len(word) > 4 else word


def is_abbreviation(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two names of several words agree word for word once their truncated words are completed."""

    def starts(short: str, word: str) -> bool:
        """Whether `short` ends in a full stop and is the start of `word`, as "technol." is of "technology"."""
        return short.endswith(TRUNCATED) and word.startswith(short[:-1])

    pairs = zip(first, second, strict=True)
    return len(first) == len(second) > 1 and all(a == b or starts(a, b) or starts(b, a) for a, b in pairs)


def is_misspelling(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two names differ by one typo inside one long word.

    The word's first two letters and its last must agree, which keeps "micro" from "macro" and "India" from "Indian".
    """
    differing = [(a, b) for a, b in zip(first, second, strict=False) if a != b]
    if len(first) != len(second) or len(differing) != 1:
        return False
    a, b = differing[0]
    if is_pinyin(a) and is_pinyin(b):  # Xinjiang and Xinxiang are different places.
        return False
    return min(len(a), len(b)) >= MIN_MISSPELT_LENGTH and a[:2] == b[:2] and a[-1] == b[-1] and OSA.distance(a, b) == 1


def outline_of(words: Sequence[str]) -> str:
    """Return a name's *outline*: the first two letters of each word, which its abbreviations and typos also have."""
    return " ".join(word.rstrip(TRUNCATED)[:2] for word in words)


def join_words(words: Sequence[str]) -> str:
    """Join words without spaces or truncation marks, so that "Jiao Tong" equals "Jiaotong"."""
    return "".join(words).replace(TRUNCATED, "")


def is_acronym(text: str) -> bool:
    """Whether the text is one short word with several capitals, like NASA or InfoVis."""
    return bool(_SHORT_WORD.fullmatch(text)) and sum(map(str.isupper, text)) >= 2


def is_acronym_of(acronym: str, words: Sequence[str]) -> bool:
    """Whether the letters of an acronym occur in the name in order, the first at the start of a word."""
    name = " " + " ".join(words)
    start = name.find(" " + acronym[:1])
    rest = iter(name[start:])
    return start >= 0 and all(letter in rest for letter in acronym if letter.isalpha())


def fold_unspaced(text: str) -> str:
    """Reduce text to lower-case ASCII without spaces or punctuation: "Jiao-Tong" becomes "jiaotong"."""
    return fold(text).replace(" ", "")


def name_quality(name: str) -> int:
    """Rate a name for display from 0 to 2: one point if it has no abbreviation, and one if it is in mixed case."""
    return (not re.search(r"\w\w\.", name)) + (not (name.islower() or (name.isupper() and " " in name)))
