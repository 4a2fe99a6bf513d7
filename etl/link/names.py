"""People's names, as the linker compares them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cpdist

from etl.link.arrays import Array, codes
from etl.link.surnames import COMMON, EAST_ASIAN
from etl.link.text import fold

TITLES = frozenset({"jr", "sr", "ii", "iii", "iv", "dr", "prof", "phd"})
PARTICLES = frozenset({"van", "von", "der", "den", "de", "del", "della", "di", "da", "dos", "la", "le", "ter", "ten"})
_IDEOGRAPHS = re.compile(r"[\u3400-\u9fff\uac00-\ud7af]{2,4}")
_UMLAUT = re.compile(r"(?<=[^q][aou])e(?=[a-z]{2})")
_RUN_OF_INITIALS = re.compile(r"\b[A-Z]{2,3}\b")
SYLLABLE = re.compile(r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])[iu]?(?:[aeio]ng|[aeiu]n|a[io]|ei|ou|[aeiou])|lv|an|ou|ai")
_PINYIN = re.compile(f"(?:{SYLLABLE.pattern}){{1,2}}")
_TWO_SYLLABLE_SURNAMES = frozenset({"ouyang", "shangguan", "situ", "sima", "zhuge", "huangfu", "duanmu", "linghu"})
PLACEHOLDER = re.compile(r"anon(ymous)?( authors?)?|unknown( authors?)?|et al|staff|editors?|no authors?( listed)?")
_USUAL = re.compile(r"(?:[A-Z](?:[a-z]+|\.?)[ -])+[A-Z][a-z]+")
_UNUSUAL = TITLES | PARTICLES | {"author", "authors", "et", "none"}

EQUAL, FULLER, INITIALS, NEAR, UNLIKE = range(5)
"""How two names agree: letter for letter, but for middle names, by initials alone, but for a slip, or not at all."""


class Name(NamedTuple):
    given: tuple[str, ...]
    surname: str

    def __str__(self) -> str:
        return " ".join((*self.given, self.surname))

    @property
    def is_spelt_out(self) -> bool:
        return len("".join(self.given)) > len(self.given)

    @property
    def turned(self) -> "Name":
        """The name as it would be had the byline put the surname first."""
        return Name((*self.given[1:], self.surname), self.given[0]) if self.given else self


@lru_cache(maxsize=100_000)
def parse_name(printed: str) -> Name:
    """Reads `Ada B. Tamm`, `Tamm, Ada B.`, `Tamm AB`, `LI Wei`, `Li Xiao-ming` and `王伟`.

    A placeholder such as `Anonymous` has no surname.
    """
    if _USUAL.fullmatch(printed) and not surname_leads(printed):
        words = printed.lower().replace(".", "").replace("-", " ").split()
        if _UNUSUAL.isdisjoint(words):
            return Name(tuple(map(_plain, words[:-1])), _plain(words[-1]))
    printed = re.sub(r"\(.*?\)", " ", printed) if "(" in printed[1:] else printed
    printed = re.sub(r"^None (?=\S+ \S)", "", printed)  # What some exports print for a missing given name.
    parts = [part for part in printed.split(",") if fold(part) and fold(part) not in TITLES]
    printed = " ".join(reversed(parts)) if len(parts) == 2 else " ".join(parts)
    if len(parts) == 1 and surname_leads(printed):
        surname, _, given_names = printed.strip().partition(" ")
        printed = f"{given_names} {surname.lower()}"
    is_ideographic = bool(_IDEOGRAPHS.fullmatch(printed.replace(" ", "")))
    if not printed.isupper() and not all(map(is_pinyin, fold(printed).split())):
        printed = _RUN_OF_INITIALS.sub(lambda run: "" if run[0] in ("II", "III") else " ".join(run[0]), printed)
    words = [word for word in fold(printed).split() if word not in TITLES and not word.isdigit()]
    if not words or PLACEHOLDER.fullmatch(" ".join(words)):
        return Name((), "")
    if is_ideographic:
        return Name(("".join(words[1:]),) if words[1:] else (), words[0])
    last = max((index for index, word in enumerate(words) if len(word) > 1), default=len(words) - 1)
    given = words[:last] + words[last + 1 :]
    kept = given[:1] + [word for word in given[1:] if word not in PARTICLES or len(words[last]) <= 4 >= len(given[0])]
    return Name(tuple(map(_plain, kept)), _plain(words[last]))


@lru_cache(maxsize=100_000)
def surname_leads(printed: str) -> bool | None:
    """Whether a name begins with its surname, by its capitals or its syllables. None for `Wang Wei`: it may."""
    tokens = printed.split()
    if len(tokens) < 2 or not printed.isascii() or "," in printed or not _may_lead(tokens[0]):
        return False
    first, rest = fold(tokens[0]), fold(" ".join(tokens[1:])).split()
    if not first.isalpha() or not rest or min(map(len, rest)) < 2:
        return False
    is_chinese = bool(SYLLABLE.fullmatch(first)) and all(map(is_pinyin, rest))
    if tokens[0].isupper() and not tokens[-1].isupper() and (is_chinese or len(first) > 3):
        return True
    if len(tokens) > 2 or not is_chinese or (tokens[1].isupper() and not tokens[0].isupper()):
        return False
    if SYLLABLE.fullmatch("".join(rest)) and len(rest) == 1:
        return None
    return first in EAST_ASIAN and not any("".join(rest) in known for known in (COMMON, _TWO_SYLLABLE_SURNAMES))


@lru_cache(maxsize=100_000)
def _may_lead(token: str) -> bool:
    return (token.isupper() and len(token) > 3) or bool(SYLLABLE.fullmatch(fold(token)))


@lru_cache(maxsize=100_000)
def _plain(word: str) -> str:
    """Müller, Mueller and Muller are one. Xuejing and Xujing are not."""
    return _UMLAUT.sub("", word) if len(word) > 5 and not is_pinyin(word) else word


@lru_cache(maxsize=500_000)
def agreement(first: Name, second: Name) -> int:
    if not first.surname or not second.surname:
        return UNLIKE
    if first.surname == second.surname:
        return _given_names(first.given, second.given)
    if "".join(first.given) + first.surname == "".join(second.given) + second.surname:
        return EQUAL
    if first.turned == second or second.turned == first:
        return NEAR
    surnames = first.surname, second.surname
    slip = min(map(len, surnames)) > 4 and OSA.distance(*surnames) == 1 and not all(map(is_pinyin, surnames))
    # A second surname may be left off, or added on marriage.
    double = first.surname in second.given[1:] or second.surname in first.given[1:]
    if (slip or double) and first.given[:1] == second.given[:1]:
        return NEAR
    return UNLIKE


def agreements(names: Sequence[Name], left: Array, right: Array) -> Array:
    """`agreement` of pairs of `names`. Most can be told apart by their first given names and surnames alone."""
    firsts = [name.given[0] if name.given else "" for name in names]
    wholes = ["".join(name.given) + name.surname for name in names]
    first, surname, whole = codes(pa.array([*firsts, *(name.surname for name in names), *wholes], "string")).reshape(
        3, -1
    )
    one_surname, levels = surname[left] == surname[right], np.full(len(left), UNLIKE)

    at = np.flatnonzero(~one_surname)
    a, b = left[at], right[at]
    at = at[(first[a] == first[b]) | (whole[a] == whole[b]) | (first[a] == surname[b]) | (first[b] == surname[a])]
    levels[at] = [agreement(names[a], names[b]) for a, b in zip(left[at].tolist(), right[at].tolist(), strict=True)]

    at = np.flatnonzero(one_surname & np.array([bool(name.surname) for name in names], bool)[left])
    at = at[_may_fit(firsts, left[at], right[at])]
    given = np.fromiter((name.given for name in names), object, len(names))
    levels[at] = list(map(_given_names, given[left[at]], given[right[at]]))
    return levels


def _may_fit(firsts: list[str], left: Array, right: Array) -> Array:
    """Whether one first given name is an initial, a nickname, the start of the other, or one slip from it."""
    is_plain = np.array([len(first) > 1 and first not in NICKNAMES for first in firsts], bool)
    start, end = (codes(pa.array([first[part] for first in firsts], "string")) for part in (slice(2), slice(-2, None)))
    found = ~(is_plain[left] & is_plain[right])
    close = np.flatnonzero(~found & ((start[left] == start[right]) | (end[left] == end[right])))
    words, size = np.array(firsts, object), np.array(list(map(len, firsts)))
    a, b, shorter = words[left[close]], words[right[close]], np.minimum(size[left[close]], size[right[close]])
    if len(close):
        is_slip = (shorter > 5) & (cpdist(a, b, scorer=OSA.distance, score_cutoff=1) == 1)
        found[close] = is_slip | (cpdist(a, b, scorer=Prefix.similarity) == shorter)
    return np.asarray(found)


@lru_cache(maxsize=200_000)
def _given_names(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    if not first or not second:
        return INITIALS
    spelt_out = max(map(len, first)) > 1 and max(map(len, second)) > 1
    if "".join(first) == "".join(second):
        return EQUAL if spelt_out else INITIALS
    short, long = sorted((first, second), key=len)
    if len(short) < len(long) and len(long[0]) == 1 and short[0] == long[1] and len(short[0]) > 1:
        return FULLER  # J. Edward and Edward.
    if not _fits(short[0], long[0]):
        if min(len(short[0]), len(long[0])) > 5 and _is_slip(short[0], long[0]):
            return NEAR
        # X. M. and Xiaoming.
        return INITIALS if len(short) == 1 and len(long[0]) == 1 and short[0][0] == long[0] else UNLIKE
    rest = iter(long[1:])
    if not all(any(_fits(word, other) for other in rest) for word in short[1:]):
        return UNLIKE
    if not spelt_out or (min(len(short[0]), len(long[0])) == 1 and short[1:] != long[1:]):
        return INITIALS
    if short[0] != long[0] and min(len(short[0]), len(long[0])) > 1:
        return NEAR
    # Wei and Wei Ming are two names, as Wei and Weiming are.
    is_second_syllable = len(short) == 1 and len(long[1]) > 1 and is_pinyin(long[0] + long[1])
    return UNLIKE if is_second_syllable else FULLER


def _fits(first: str, second: str) -> bool:
    """Equal, an initial, or a short form such as Chris."""
    short, long = sorted((first, second), key=len)
    if len(short) == 1 or short == long:
        return long.startswith(short)
    return NICKNAMES.get(short) == long or (
        2 < len(short) < len(long) - 2 and long.startswith(short) and not is_pinyin(long)
    )


def _is_slip(first: str, second: str) -> bool:
    """Another last letter makes another name: Daniel, Daniela."""
    return first[-1] == second[-1] and OSA.distance(first, second) == 1 and not is_pinyin(first)


def is_pinyin(word: str) -> bool:
    return bool(_PINYIN.fullmatch(word))


NICKNAMES = dict(
    pair.split(":")
    for pair in (
        "beth:elizabeth bill:william bob:robert mike:michael jim:james tom:thomas dave:david steve:stephen "
        "tony:anthony joe:joseph dick:richard rick:richard nick:nicholas andy:andrew "
        "ted:edward ed:edward kate:katherine liz:elizabeth larry:lawrence hank:henry "
        "chuck:charles"
    ).split()
)
