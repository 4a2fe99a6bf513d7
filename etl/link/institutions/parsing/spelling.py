"""The words of proper names, such as those of institutions and venues, and the ways in which they are shortened."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import OSA

from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import is_pinyin

CUT = "."
"""Ends a word that may be the start of a longer one."""
_SHORT_WORD = re.compile(r"[A-Za-z0-9&+-]{2,12}")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def synonyms(text: str) -> dict[str, str]:
    """Read groups such as `usual other other;` into the usual form of each other one. `_` stands for a space."""
    groups = [[word.replace("_", " ") for word in group.split()] for group in text.split(";")]
    return {other: group[0] for group in groups for other in group[1:]}


PARTICLES = word_set(
    "of the and for at in on to de du des del della delle dell degli di da do dos das la le les el der die und fur fuer"
    " zu et y voor van"
)


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """One form for singular and plural, and for the two ways to write an umlaut in ASCII."""
    if len(word) > 5:
        word = re.sub(r"(?<=[aou])e(?=[a-z]{2})", "", word)
    return re.sub(r"(?<=[^s])s$", "", word) if len(word) > 4 else word


def abbreviates(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two names agree word for word once their cut words are completed."""

    def completes(cut: str, word: str) -> bool:
        return cut.endswith(CUT) and word.startswith(cut[:-1])

    return len(first) == len(second) > 1 and all(
        a == b or completes(a, b) or completes(b, a) for a, b in zip(first, second, strict=True)
    )


def misspells(first: Sequence[str], second: Sequence[str], shortest: int) -> bool:
    """Whether two names differ by one slip, inside one long word. Its ends tell micro from macro, India from Indian."""
    differing = [(a, b) for a, b in zip(first, second, strict=False) if a != b]
    if len(first) != len(second) or len(differing) != 1:
        return False
    a, b = differing[0]
    if is_pinyin(a) and is_pinyin(b):  # Xinjiang and Xinxiang.
        return False
    return min(len(a), len(b)) >= shortest and a[:2] == b[:2] and a[-1] == b[-1] and OSA.distance(a, b) == 1


def outline(words: Sequence[str]) -> str:
    """What a name shares with its abbreviations and misspellings."""
    return " ".join(word.rstrip(CUT)[:2] for word in words)


def joined(words: Sequence[str]) -> str:
    """Equal for "Jiao Tong" and "Jiaotong"."""
    return "".join(words).replace(CUT, "")


def is_acronym(printed: str) -> bool:
    """Whether this is one short word with several capitals, like NASA or InfoVis."""
    return bool(_SHORT_WORD.fullmatch(printed)) and sum(map(str.isupper, printed)) >= 2


def spells(acronym: str, words: Sequence[str]) -> bool:
    """Whether the letters of an acronym occur in the name in order, the first at the start of a word."""
    name = " " + " ".join(words)
    start = name.find(" " + acronym[:1])
    rest = iter(name[start:])
    return start >= 0 and all(letter in rest for letter in acronym if letter.isalpha())


def squeezed(printed: str) -> str:
    return fold(printed).replace(" ", "")


def presentable(name: str) -> tuple[bool, bool]:
    """Sorts names that are spelt out, and in mixed case, after those that are not."""
    return not re.search(r"\w\w\.", name), not (name.islower() or (name.isupper() and " " in name))
