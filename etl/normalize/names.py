"""Parse personal names, and grade how well two names agree.

The two entry points are `parse_name` and `compare_names`. *Folded* text has been through `folding.fold`. A *particle*
is a word such as `van` or `de` before a surname, and *pinyin* is the Latin spelling of Chinese.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cpdist

from oag.etl.kernels.arrays import Array, factorize
from oag.etl.normalize.folding import fold
from oag.etl.normalize.nicknames import FULL_NAMES, are_forms_of_one_name
from oag.etl.normalize.surnames import COMMON, EAST_ASIAN, VIETNAMESE
from oag.etl.normalize.transliteration import consonant_key, replace_homoglyphs, sound_alike, standard_spelling

TITLES = frozenset("jr sr jnr snr ii iii iv 2nd 3rd dr prof phd fnu lnu nfn nln".split())
"""Titles, suffixes, and the fillers for the missing half of a single name, such as FNU for `first name unknown`."""
PARTICLES = frozenset("van von der den de del della di da dos la le las los ter ten al el".split())
JUNIOR_WORDS = frozenset({"junior", "filho"})
"""Words that are suffixes after a surname, and names elsewhere."""
GROUP_WORDS = frozenset(
    "group groups consortium collaboration collaborative collaborators investigators team committee network society "
    "association initiative project trialists taskforce study trial registry alliance panel".split()
)
"""Words which show that an author is a group rather than a person."""
_JOINED_PARTICLES = (*sorted(PARTICLES), "vande", "vanden", "vander", "dela", "delos", "du", "ben", "bin", "abu")
_GROUP_FILLER = re.compile(r"^(?:(?:and|for|on behalf of|members of|the) )+| the\b")
_IDEOGRAPHS = re.compile(r"[\u3400-\u9fff\uac00-\ud7af]{2,4}")
_UMLAUT_E = re.compile(r"(?<=[^q][aou])e(?=[a-z]{2})")
"""The `e` of an umlaut that is spelt as `ae`, `oe` or `ue`."""
_RUN_OF_INITIALS = re.compile(r"\b[A-Z]{2,3}\b")
PINYIN_SYLLABLE = r"(?:(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])[iu]?(?:[aeio]ng|[aeiu]n|a[io]|ei|ou|[aeiou])|lv|an|ou|ai)"
_SYLLABLE, _PINYIN = re.compile(PINYIN_SYLLABLE), re.compile(f"{PINYIN_SYLLABLE}{{1,2}}")
_TWO_SYLLABLE_SURNAMES = frozenset({"ouyang", "shangguan", "situ", "sima", "zhuge", "huangfu", "duanmu", "linghu"})
_PLACEHOLDER_WORDS = frozenset(
    "anon anonym anonyme anonymous unknown unnamed undefined unspecified null none nil missing no not available "
    "applicable listed given first last family name names firstname lastname surname author authors editor editors "
    "staff others various tba tbd xxx".split()
)
_PLACEHOLDER_PART = f"(?:{'|'.join(sorted(_PLACEHOLDER_WORDS))}|(?:and )?et al|and others|n a n a)"
PLACEHOLDER = re.compile(f"{_PLACEHOLDER_PART}(?: {_PLACEHOLDER_PART})*")
"""A folded name that identifies nobody, such as `anonymous` or `no author listed`."""
_REGULAR_NAME = re.compile(r"(?:[A-Z](?:[a-z]+|\.?)[ -])+[A-Z][a-z]+")
SPECIAL_WORDS = TITLES | JUNIOR_WORDS | GROUP_WORDS
_IRREGULAR_WORDS = SPECIAL_WORDS | PARTICLES | _PLACEHOLDER_WORDS | {"et"}
MAX_MONONYM_LENGTH = 13
"""A one-word name that is longer than this is taken for a group's."""

EQUAL, COMPATIBLE, INITIALS, VARIANT, NEAR, MISMATCH = range(6)
"""The levels of agreement between two names, from best to worst.

- `EQUAL`: the same letters.
- `COMPATIBLE`: the same, except that one has more of the middle names.
- `INITIALS`: they agree, but one has only initials to compare.
- `VARIANT`: known variants, such as a nickname, a transliteration, another word order or a second surname.
- `NEAR`: a looser resemblance, or a typing error.
- `MISMATCH`: different names.
"""


class Name(NamedTuple):
    """A personal name in lower-case ASCII words. A group has only a surname, and `Anonymous` has neither part."""

    given: tuple[str, ...]
    surname: str

    def __str__(self) -> str:
        return " ".join((*self.given, self.surname))

    @property
    def has_full_given_name(self) -> bool:
        """Whether any given name is longer than an initial."""
        return len("".join(self.given)) > len(self.given)

    @property
    def is_pinyin(self) -> bool:
        """Whether every word of the name could be Chinese in its Latin spelling, pinyin."""
        return is_pinyin(self.surname) and all(map(is_pinyin, self.given))

    @property
    def rotated(self) -> "Name":
        """The name that was meant if the source put the surname first: the first word becomes the surname."""
        return Name((*self.given[1:], self.surname), self.given[0]) if self.given else self


@lru_cache(maxsize=100_000)
def parse_name(raw: str) -> Name:
    """Parse a raw name, such as `Ada B. Tamm`, `Tamm, Ada B.`, `Tamm AB`, `LI Wei`, `Li Xiao-ming` or `王伟`.

    A placeholder such as `Anonymous` gets an empty surname. A group's whole name becomes its surname, without spaces.
    """
    # The fast path, for the common form `Ada B. Tamm`.
    if _REGULAR_NAME.fullmatch(raw) and not is_surname_first(raw):
        words = raw.lower().replace(".", "").replace("-", " ").split()
        if _IRREGULAR_WORDS.isdisjoint(words):
            return Name(tuple(map(_fold_umlauts, words[:-1])), _fold_umlauts(words[-1]))
    raw = replace_homoglyphs(re.sub(r"\(.*?\)", " ", raw) if "(" in raw[1:] else raw)
    if not GROUP_WORDS.isdisjoint(fold(raw).split()):
        return Name((), _GROUP_FILLER.sub("", fold(raw)).replace(" ", ""))
    raw = re.sub(r"^(?:None|null|FNU|NFN) | (?:null|LNU|NLN)$", "", raw)  # Fillers for a missing part.
    # Put the surname last.
    parts = [part for part in raw.split(",") if fold(part) and fold(part) not in TITLES]
    raw = " ".join(reversed(parts)) if len(parts) == 2 else " ".join(parts)
    if len(parts) == 1 and is_surname_first(raw):
        surname, _, given_names = raw.strip().partition(" ")
        raw = f"{given_names} {surname.lower()}"
    is_ideographic = bool(_IDEOGRAPHS.fullmatch(raw.replace(" ", "")))
    # Separate initials that are run together: `AB` becomes `A B`.
    if not raw.isupper() and not all(map(is_pinyin, fold(raw).split())):
        raw = _RUN_OF_INITIALS.sub(lambda run: "" if run[0] in ("II", "III") else " ".join(run[0]), raw)
    words = [word for word in fold(raw).split() if word not in TITLES and not word.isdigit()]
    if not words or PLACEHOLDER.fullmatch(" ".join(words)):
        return Name((), "")
    if is_ideographic:
        return Name(("".join(words[1:]),) if words[1:] else (), words[0])
    if len(words) > 2 and words[-1] in JUNIOR_WORDS and len(words[-2]) > 1:
        words.pop()
    # The surname is the last word that is not an initial.
    surname_index = max((index for index, word in enumerate(words) if len(word) > 1), default=len(words) - 1)
    given = words[:surname_index] + words[surname_index + 1 :]
    # Drop particles, unless the name looks East Asian. There, Le, Van and Di are parts of the given name.
    if given and max(len(words[surname_index]), len(given[0])) > 4 and VIETNAMESE.isdisjoint(words):
        given = given[:1] + [word for word in given[1:] if word not in PARTICLES]
    return Name(tuple(map(_fold_umlauts, given)), _fold_umlauts(words[surname_index]))


@lru_cache(maxsize=100_000)
def is_surname_first(raw: str) -> bool | None:
    """Return whether a raw name starts with its surname, judging by its capitals and its pinyin syllables.

    The result is None if either order is possible, as in `Wang Wei`.
    """
    tokens = raw.split()
    if len(tokens) < 2 or not raw.isascii() or "," in raw or not _may_be_leading_surname(tokens[0]):
        return False
    first, rest = fold(tokens[0]), fold(" ".join(tokens[1:])).split()
    if not first.isalpha() or not rest or min(map(len, rest)) < 2:
        return False
    # A Chinese surname has one syllable, and a given name has one or two.
    is_chinese = bool(_SYLLABLE.fullmatch(first)) and all(map(is_pinyin, rest))
    if tokens[0].isupper() and not tokens[-1].isupper() and (is_chinese or len(first) > 3):
        return True
    if len(tokens) > 2 or not is_chinese or (tokens[1].isupper() and not tokens[0].isupper()):
        return False
    if _SYLLABLE.fullmatch("".join(rest)) and len(rest) == 1:
        return None
    return first in EAST_ASIAN and not any("".join(rest) in known for known in (COMMON, _TWO_SYLLABLE_SURNAMES))


@lru_cache(maxsize=100_000)
def _may_be_leading_surname(token: str) -> bool:
    """Return whether a first word may be a surname: four or more characters in capitals, or one pinyin syllable."""
    return (token.isupper() and len(token) > 3) or bool(_SYLLABLE.fullmatch(fold(token)))


@lru_cache(maxsize=100_000)
def _fold_umlauts(word: str) -> str:
    """Give Mueller the spelling of Müller and Muller. Pinyin is left alone, since Xuejing and Xujing differ."""
    return _UMLAUT_E.sub("", word) if len(word) > 5 and not is_pinyin(word) else word


@lru_cache(maxsize=200_000)
def is_pinyin(word: str) -> bool:
    """Return whether a lower-case word is one or two syllables of pinyin, the Latin spelling of Chinese."""
    return bool(_PINYIN.fullmatch(word))


def strip_particle(surname: str) -> list[str]:
    """Return each way to remove a joined particle from a surname: `roux` for `leroux`, `dabbagh` for `aldabbagh`."""
    if not surname.startswith(_JOINED_PARTICLES):
        return []
    remainders = (surname[len(prefix) :] for prefix in _JOINED_PARTICLES if surname.startswith(prefix))
    return [remainder for remainder in remainders if len(remainder) > 3]


@lru_cache(maxsize=500_000)
def compare_names(first: Name, second: Name) -> int:
    """Return the level of agreement between two names, from `EQUAL` to `MISMATCH`. Lower is better."""
    if not first.surname or not second.surname:
        return MISMATCH
    if first.surname == second.surname:
        is_group = first == second and len(first.surname) > MAX_MONONYM_LENGTH and not first.given
        return EQUAL if is_group else _compare_given_names(first.given, second.given)
    a, b = (*first.given, first.surname), (*second.given, second.surname)
    if "".join(a) == "".join(b):
        return EQUAL
    if _is_reordered(a, b):
        # Li Wang and Wang Li may well be two people, and so may A. Thomas and T. Anders.
        return NEAR if {first.surname, second.surname} <= COMMON or not first.has_full_given_name else VARIANT
    if not (first.given and second.given) or (first.is_pinyin and second.is_pinyin):
        return MISMATCH
    return min(_compare_across_surnames(first, second), _compare_across_surnames(second, first))


def _is_reordered(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Return whether two names have the same words, or the same letters once one's surname is moved to the front."""
    if sum(map(len, first)) != sum(map(len, second)):
        return False
    rotations = ("".join((a[-1], *a[:-1])) == "".join(b) for a, b in ((first, second), (second, first)))
    return any(rotations) or sorted(first) == sorted(second)


def _compare_across_surnames(short: Name, long: Name) -> int:
    """Return the level of agreement, from `VARIANT` to `MISMATCH`, of two names whose surnames differ.

    They can still agree if `long` has a second surname after that of `short`, or a variant spelling of it.
    """
    a, b = short.surname, long.surname
    if len(a) > 2 and a in long.given[1:]:
        given = long.given[: long.given.index(a, 1)]
        if len(short.given) > len(given) and len(short.given[-1]) > 2 and "".join(short.given) != "".join(given):
            return MISMATCH  # Ana Roig Paz and Ana Paz Soler each have a surname that the other lacks.
    elif _is_transliteration(a, b) or a in strip_particle(b):
        given = long.given
    elif _is_surname_typo(a, b) and short.given[0] == long.given[0]:
        return max(NEAR, _compare_given_names(short.given, long.given))
    else:
        return MISMATCH
    level = _compare_given_names(short.given, given)
    return NEAR if level == INITIALS else max(VARIANT, level)


def _is_transliteration(first: str, second: str) -> bool:
    """Return whether two words are transliterations of one name. Two different pinyin words never are."""
    is_same = standard_spelling(first) == standard_spelling(second)
    return is_same and min(len(first), len(second)) > 3 and not (is_pinyin(first) and is_pinyin(second))


def _is_surname_typo(first: str, second: str) -> bool:
    """Return whether two long surnames differ by one edit or sound alike. Two pinyin words never count."""
    if min(len(first), len(second)) < 5 or (is_pinyin(first) and is_pinyin(second)):
        return False
    return OSA.distance(first, second) == 1 or sound_alike(first, second)


def compare_name_pairs(names: Sequence[Name], left: Array, right: Array) -> Array:
    """Return `compare_names(names[a], names[b])` for every pair of indices in `left` and `right`.

    Most pairs have the same surname and clearly different given names, and those are ruled out in bulk.
    """
    surname = _text_codes(name.surname for name in names)
    has_given = np.array([bool(name.given) for name in names], bool)
    same_surname = (surname[left] == surname[right]) & has_given[left] & has_given[right]
    levels = np.full(len(left), MISMATCH)

    other_pairs = zip(left[~same_surname].tolist(), right[~same_surname].tolist(), strict=True)
    levels[~same_surname] = [compare_names(names[a], names[b]) for a, b in other_pairs]

    given_codes: dict[tuple[str, ...], int] = {}
    given_code = np.array([given_codes.setdefault(name.given, len(given_codes)) for name in names], int)
    candidates = np.flatnonzero(same_surname)
    left_codes, right_codes = given_code[left[candidates]], given_code[right[candidates]]
    candidates = candidates[_given_names_may_agree(list(given_codes), left_codes, right_codes)]
    given = np.fromiter((name.given for name in names), object, len(names))
    levels[candidates] = list(map(_compare_given_names, given[left[candidates]], given[right[candidates]]))
    return levels


def _given_names_may_agree(given_names: list[tuple[str, ...]], left: Array, right: Array) -> Array:
    """Return, for pairs of indices into `given_names`, a mask that is false only where the given names cannot agree."""
    firsts = [given[0] if given else "" for given in given_names]
    is_initial = np.array([len(first) == 1 for first in firsts], bool)
    has_nicknames = np.array([first in FULL_NAMES for first in firsts], bool)
    sound = _text_codes(map(consonant_key, firsts))
    # Initials, nicknames and transliterations.
    may_agree = is_initial[left] | is_initial[right] | (has_nicknames[left] & has_nicknames[right])
    may_agree |= sound[left] == sound[right]
    # One name lacks the first given name of the other, or has the same words in another order.
    forms = (("".join(given), "".join(given[1:]), "".join(sorted(given))) for given in given_names)
    whole, rest, in_order = _text_codes(chain.from_iterable(forms)).reshape(-1, 3).T
    may_agree |= (whole[left] == rest[right]) | (rest[left] == whole[right]) | (in_order[left] == in_order[right])
    # A typing error or a shortening, either of which leaves the first two or the last two letters alone.
    start, end = _text_codes(first[:2] for first in firsts), _text_codes(first[-2:] for first in firsts)
    close = np.flatnonzero(~may_agree & ((start[left] == start[right]) | (end[left] == end[right])))
    words, size = np.array(firsts, object), np.array(list(map(len, firsts)))
    a, b, shorter = words[left[close]], words[right[close]], np.minimum(size[left[close]], size[right[close]])
    if len(close):
        is_typo = (shorter > 5) & (cpdist(a, b, scorer=OSA.distance, score_cutoff=1) == 1)
        may_agree[close] = is_typo | (cpdist(a, b, scorer=Prefix.similarity) == shorter)
    return np.asarray(may_agree)


def _text_codes(texts: Iterable[str]) -> Array:
    """Return an integer for each text, which is equal for equal texts."""
    return factorize(pa.array(list(texts), "string"))


@lru_cache(maxsize=200_000)
def _compare_given_names(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """Return how well the given names of two people agree, from `EQUAL` (best) to `MISMATCH`."""
    if not first or not second:
        return INITIALS
    both_full = max(map(len, first)) > 1 and max(map(len, second)) > 1
    if "".join(first) == "".join(second):
        return EQUAL if both_full else INITIALS
    short, long = sorted((first, second), key=lambda given: (len(given), given))
    if len(short) < len(long) and len(long[0]) == 1 and short[0] == long[1] and len(short[0]) > 1:
        return COMPATIBLE  # J. Edward and Edward.
    level = _compare_words(short[0], long[0])
    if level == MISMATCH:
        return _compare_rearranged(short, long) if both_full else MISMATCH
    # Each further word of the shorter name must match a word of the longer one, in order.
    rest = iter(long[1:])
    if not all(any(_compare_words(word, other) < MISMATCH for other in rest) for word in short[1:]):
        return MISMATCH
    if not both_full or (level == INITIALS and short[1:] != long[1:]):
        return max(INITIALS, level)
    if level > INITIALS:
        return level
    # Wei and Wei Ming are different names, just as Wei and Weiming are.
    is_second_syllable = len(short) == 1 and len(long[1]) > 1 and is_pinyin(long[0] + long[1])
    return MISMATCH if is_second_syllable else COMPATIBLE


def _compare_rearranged(short: tuple[str, ...], long: tuple[str, ...]) -> int:
    """Grade given names whose first words differ: `VARIANT` if reordered, `NEAR` if one lacks the other's first.

    Anything else is a `MISMATCH`.
    """
    if len(long) < 2 or _is_chinese_given_name(long):
        return MISMATCH
    if sorted(short) == sorted(long):
        return VARIANT
    return NEAR if "".join(short) == "".join(long[1:]) and len(short[0]) > 2 else MISMATCH


def _is_chinese_given_name(given: tuple[str, ...]) -> bool:
    """Return whether two words are the syllables of one Chinese given name, such as Xiao Ming, whose order is fixed."""
    return len(given) == 2 and is_pinyin(given[0]) and is_pinyin(given[1])


def _compare_words(first: str, second: str) -> int:
    """Return how well two single given names or initials agree, from `EQUAL` (best) to `MISMATCH`."""
    short, long = sorted((first, second), key=len)
    if short == long:
        return EQUAL
    if len(short) == 1:
        return INITIALS if long.startswith(short) else MISMATCH
    if are_forms_of_one_name(short, long):
        return VARIANT
    # A shortened name, such as Chris for Christopher.
    if long.startswith(short) and len(short) < len(long) - 2 and (len(short) > 2 or short in ("ch", "ph", "th")):
        return MISMATCH if is_pinyin(long) else VARIANT
    if _is_transliteration(short, long):
        return VARIANT
    if is_pinyin(short) or is_pinyin(long):
        return MISMATCH
    # A different last letter makes a different name, as in Daniel and Daniela.
    is_typo = len(short) > 5 and short[-1] == long[-1] and OSA.distance(short, long) == 1
    return NEAR if is_typo or (len(short) > 4 and sound_alike(short, long)) else MISMATCH
