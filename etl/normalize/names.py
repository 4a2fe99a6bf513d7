"""People's names, as the linker compares them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cpdist

from oag.etl.kernels.arrays import Array, codes
from oag.etl.normalize.folding import fold
from oag.etl.normalize.nicknames import FULL_NAMES, are_forms_of_one_name
from oag.etl.normalize.surnames import COMMON, EAST_ASIAN, VIETNAMESE
from oag.etl.normalize.transliteration import consonants, sound_alike, standard_spelling, without_homoglyphs

TITLES = frozenset("jr sr jnr snr ii iii iv 2nd 3rd dr prof phd fnu lnu nfn nln".split())
"""Titles, suffixes, and what forms put for the missing half of a mononym, such as FNU for `first name unknown`."""
PARTICLES = frozenset("van von der den de del della di da dos la le las los ter ten al el".split())
JUNIOR = frozenset({"junior", "filho"})
"""Suffixes where they follow a surname, and names elsewhere."""
GROUP_WORDS = frozenset(
    "group groups consortium collaboration collaborative collaborators investigators team committee network society "
    "association initiative project trialists taskforce study trial registry alliance panel".split()
)
_JOINED_PARTICLES = (*sorted(PARTICLES), "vande", "vanden", "vander", "dela", "delos", "du", "ben", "bin", "abu")
_GROUP_FILLER = re.compile(r"^(?:(?:and|for|on behalf of|members of|the) )+| the\b")
_IDEOGRAPHS = re.compile(r"[\u3400-\u9fff\uac00-\ud7af]{2,4}")
_UMLAUT = re.compile(r"(?<=[^q][aou])e(?=[a-z]{2})")
_RUN_OF_INITIALS = re.compile(r"\b[A-Z]{2,3}\b")
SYLLABLE = re.compile(r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])[iu]?(?:[aeio]ng|[aeiu]n|a[io]|ei|ou|[aeiou])|lv|an|ou|ai")
_PINYIN = re.compile(f"(?:{SYLLABLE.pattern}){{1,2}}")
_TWO_SYLLABLE_SURNAMES = frozenset({"ouyang", "shangguan", "situ", "sima", "zhuge", "huangfu", "duanmu", "linghu"})
_EMPTY_WORDS = frozenset(
    "anon anonym anonyme anonymous unknown unnamed undefined unspecified null none nil missing no not available "
    "applicable listed given first last family name names firstname lastname surname author authors editor editors "
    "staff others various tba tbd xxx".split()
)
_EMPTY = f"(?:{'|'.join(sorted(_EMPTY_WORDS))}|(?:and )?et al|and others|n a n a)"
PLACEHOLDER = re.compile(f"{_EMPTY}(?: {_EMPTY})*")
_USUAL = re.compile(r"(?:[A-Z](?:[a-z]+|\.?)[ -])+[A-Z][a-z]+")
_UNUSUAL = TITLES | PARTICLES | JUNIOR | GROUP_WORDS | _EMPTY_WORDS | {"et"}
LONGEST_MONONYM = 13
"""A name of one word that is longer than this is a group's."""

EQUAL, FULLER, INITIALS, VARIANT, NEAR, UNLIKE = range(6)
"""How two names agree: letter for letter, but for middle names, by initials alone, as known variants of one name
(a nickname, a transliteration, another order, a second surname), more loosely or but for a slip, or not at all."""


class Name(NamedTuple):
    given: tuple[str, ...]
    surname: str

    def __str__(self) -> str:
        return " ".join((*self.given, self.surname))

    @property
    def is_spelt_out(self) -> bool:
        return len("".join(self.given)) > len(self.given)

    @property
    def is_pinyin(self) -> bool:
        return is_pinyin(self.surname) and all(map(is_pinyin, self.given))

    @property
    def turned(self) -> "Name":
        """The name as it would be had the byline put the surname first."""
        return Name((*self.given[1:], self.surname), self.given[0]) if self.given else self


@lru_cache(maxsize=100_000)
def parse_name(printed: str) -> Name:
    """Reads `Ada B. Tamm`, `Tamm, Ada B.`, `Tamm AB`, `LI Wei`, `Li Xiao-ming` and `王伟`.

    A placeholder such as `Anonymous` has no surname. A group's name is all surname, with its words run together.
    """
    if _USUAL.fullmatch(printed) and not surname_leads(printed):
        words = printed.lower().replace(".", "").replace("-", " ").split()
        if _UNUSUAL.isdisjoint(words):
            return Name(tuple(map(_plain, words[:-1])), _plain(words[-1]))
    printed = without_homoglyphs(re.sub(r"\(.*?\)", " ", printed) if "(" in printed[1:] else printed)
    if not GROUP_WORDS.isdisjoint(fold(printed).split()):
        return Name((), _GROUP_FILLER.sub("", fold(printed)).replace(" ", ""))
    printed = re.sub(r"^(?:None|null|FNU|NFN) | (?:null|LNU|NLN)$", "", printed)  # Printed for a missing part.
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
    if len(words) > 2 and words[-1] in JUNIOR and len(words[-2]) > 1:
        words.pop()
    last = max((index for index, word in enumerate(words) if len(word) > 1), default=len(words) - 1)
    given = words[:last] + words[last + 1 :]
    # In an East Asian name, Le, Van and Di are no particles.
    if given and not len(words[last]) <= 4 >= len(given[0]) and VIETNAMESE.isdisjoint(words):
        given = given[:1] + [word for word in given[1:] if word not in PARTICLES]
    return Name(tuple(map(_plain, given)), _plain(words[last]))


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


@lru_cache(maxsize=200_000)
def is_pinyin(word: str) -> bool:
    return bool(_PINYIN.fullmatch(word))


def without_particle(surname: str) -> list[str]:
    """What is left if the surname begins with a particle: Roux for Leroux, and Dabbagh for Aldabbagh."""
    if not surname.startswith(_JOINED_PARTICLES):
        return []
    return [surname[len(one) :] for one in _JOINED_PARTICLES if surname.startswith(one) and len(surname) > len(one) + 3]


@lru_cache(maxsize=500_000)
def agreement(first: Name, second: Name) -> int:
    if not first.surname or not second.surname:
        return UNLIKE
    if first.surname == second.surname:
        is_group = first == second and len(first.surname) > LONGEST_MONONYM and not first.given
        return EQUAL if is_group else _given_names(first.given, second.given)
    a, b = (*first.given, first.surname), (*second.given, second.surname)
    if "".join(a) == "".join(b):
        return EQUAL
    if _is_reordered(a, b):
        # Li Wang and Wang Li are as likely to be two people, and so are A. Thomas and T. Anders.
        return NEAR if {first.surname, second.surname} <= COMMON or not first.is_spelt_out else VARIANT
    if not (first.given and second.given) or (first.is_pinyin and second.is_pinyin):
        return UNLIKE
    return min(_other_surname(first, second), _other_surname(second, first))


def _is_reordered(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """The same words in another order, or with the surname moved to the front and the given names run together."""
    if sum(map(len, first)) != sum(map(len, second)):
        return False
    turns = ("".join((a[-1], *a[:-1])) == "".join(b) for a, b in ((first, second), (second, first)))
    return any(turns) or sorted(first) == sorted(second)


def _other_surname(short: Name, long: Name) -> int:
    """How names agree if `long` has a second surname after that of `short`, or spells it otherwise."""
    a, b = short.surname, long.surname
    if len(a) > 2 and a in long.given[1:]:
        given = long.given[: long.given.index(a, 1)]
        if len(short.given) > len(given) and len(short.given[-1]) > 2 and "".join(short.given) != "".join(given):
            return UNLIKE  # Ana Roig Paz and Ana Paz Soler each have a surname that the other lacks.
    elif _is_respelt(a, b) or a in without_particle(b):
        given = long.given
    elif _is_surname_slip(a, b) and short.given[0] == long.given[0]:
        return max(NEAR, _given_names(short.given, long.given))
    else:
        return UNLIKE
    level = _given_names(short.given, given)
    return NEAR if level == INITIALS else max(VARIANT, level)


def _is_respelt(first: str, second: str) -> bool:
    is_same = standard_spelling(first) == standard_spelling(second)
    return is_same and min(len(first), len(second)) > 3 and not (is_pinyin(first) and is_pinyin(second))


def _is_surname_slip(first: str, second: str) -> bool:
    if min(len(first), len(second)) < 5 or (is_pinyin(first) and is_pinyin(second)):
        return False
    return OSA.distance(first, second) == 1 or sound_alike(first, second)


def agreements(names: Sequence[Name], left: Array, right: Array) -> Array:
    """`agreement` of pairs of `names`. Most can be told apart by their first given names and surnames alone."""
    surname = codes(pa.array([name.surname for name in names], "string"))
    has_given = np.array([bool(name.given) for name in names], bool)
    is_simple = (surname[left] == surname[right]) & has_given[left] & has_given[right]
    levels = np.full(len(left), UNLIKE)

    at = np.flatnonzero(~is_simple)
    levels[at] = [agreement(names[a], names[b]) for a, b in zip(left[at].tolist(), right[at].tolist(), strict=True)]

    numbers: dict[tuple[str, ...], int] = {}
    number = np.array([numbers.setdefault(name.given, len(numbers)) for name in names], int)
    at = np.flatnonzero(is_simple)
    at = at[_may_fit(list(numbers), number[left[at]], number[right[at]])]
    given = np.fromiter((name.given for name in names), object, len(names))
    levels[at] = list(map(_given_names, given[left[at]], given[right[at]]))
    return levels


def _may_fit(givens: list[tuple[str, ...]], left: Array, right: Array) -> Array:
    """Whether one first given name may stand for the other, or a later given name may be the one in use."""
    firsts = [given[0] if given else "" for given in givens]
    is_initial = np.array([len(first) == 1 for first in firsts], bool)
    is_listed = np.array([first in FULL_NAMES for first in firsts], bool)
    start, end = (codes(pa.array([first[part] for first in firsts], "string")) for part in (slice(2), slice(-2, None)))
    sound = codes(pa.array(list(map(consonants, firsts)), "string"))
    forms = [("".join(given), "".join(given[1:]), "".join(sorted(given))) for given in givens]
    whole, rest, in_order = codes(pa.array([form for own in forms for form in own], "string")).reshape(-1, 3).T
    found = is_initial[left] | is_initial[right] | (is_listed[left] & is_listed[right]) | (sound[left] == sound[right])
    found |= (whole[left] == rest[right]) | (rest[left] == whole[right]) | (in_order[left] == in_order[right])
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
    short, long = sorted((first, second), key=lambda given: (len(given), given))
    if len(short) < len(long) and len(long[0]) == 1 and short[0] == long[1] and len(short[0]) > 1:
        return FULLER  # J. Edward and Edward.
    level = _given_name(short[0], long[0])
    if level == UNLIKE:
        return _without_first(short, long) if spelt_out else UNLIKE
    rest = iter(long[1:])
    if not all(any(_given_name(word, other) < UNLIKE for other in rest) for word in short[1:]):
        return UNLIKE
    if not spelt_out or (level == INITIALS and short[1:] != long[1:]):
        return max(INITIALS, level)
    if level > INITIALS:
        return level
    # Wei and Wei Ming are two names, as Wei and Weiming are.
    is_second_syllable = len(short) == 1 and len(long[1]) > 1 and is_pinyin(long[0] + long[1])
    return UNLIKE if is_second_syllable else FULLER


def _without_first(short: tuple[str, ...], long: tuple[str, ...]) -> int:
    """How given names agree that begin with different words: in another order, or with the first left off."""
    if len(long) < 2 or _is_one_name(long):
        return UNLIKE
    if sorted(short) == sorted(long):
        return VARIANT
    return NEAR if "".join(short) == "".join(long[1:]) and len(short[0]) > 2 else UNLIKE


def _is_one_name(given: tuple[str, ...]) -> bool:
    """Xiao Ming is one Chinese given name, whose order is fixed."""
    return len(given) == 2 and is_pinyin(given[0]) and is_pinyin(given[1])


def _given_name(first: str, second: str) -> int:
    short, long = sorted((first, second), key=len)
    if short == long:
        return EQUAL
    if len(short) == 1:
        return INITIALS if long.startswith(short) else UNLIKE
    if are_forms_of_one_name(short, long):
        return VARIANT
    if long.startswith(short) and len(short) < len(long) - 2 and (len(short) > 2 or short in ("ch", "ph", "th")):
        return UNLIKE if is_pinyin(long) else VARIANT
    if _is_respelt(short, long):
        return VARIANT
    if is_pinyin(short) or is_pinyin(long):
        return UNLIKE
    # Another last letter makes another name: Daniel, Daniela.
    is_slip = len(short) > 5 and short[-1] == long[-1] and OSA.distance(short, long) == 1
    return NEAR if is_slip or (len(short) > 4 and sound_alike(short, long)) else UNLIKE
