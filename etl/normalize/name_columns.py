"""The vectorised form of `names.parse_name`, for Arrow columns of personal names.

A parsed name is stored as `str(Name)`: its folded words separated by spaces, with the surname last.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.columns import concat_texts, regex_mask, replace_at, to_mask
from oag.etl.normalize.names import PARTICLES, PINYIN_SYLLABLE, PLACEHOLDER, SPECIAL_WORDS, is_surname_first, parse_name
from oag.etl.normalize.text_columns import fold_column

SURNAME_LAST, SURNAME_FIRST, SURNAME_EITHER = range(3)
"""Where the surname is in a raw name. These stand for False, True and None from `is_surname_first`."""
_POSITION_CODES = {False: SURNAME_LAST, True: SURNAME_FIRST, None: SURNAME_EITHER}
_IRREGULAR_RAW = r"[,(\x{370}-\x{4ff}\x{3400}-\x{d7af}]|^None |null|[A-Z]['`]*[A-Z]"
"""In a raw name: a comma, a bracket, another script, a missing part, or capitals that may be initials or a surname."""
_IRREGULAR_FOLDED = (
    rf"(?:^| )(?:{'|'.join(sorted(SPECIAL_WORDS))}|\d+)(?: |$)| (?:{'|'.join(sorted(PARTICLES))}) "
    rf"|(?:^| ).?$|[aou]e[a-z]{{2}}|^(?:{PLACEHOLDER.pattern})$"
)
"""In a folded name: a title, group word, number, particle, final initial, umlaut spelt with e, or placeholder."""
_PINYIN_WORDS = f"^{PINYIN_SYLLABLE}(?: {PINYIN_SYLLABLE}{{1,2}})+$"
_TWO_SYLLABLES = f"^(?i:{PINYIN_SYLLABLE} {PINYIN_SYLLABLE})$"


class ParsedNames(NamedTuple):
    """A column of names before and after parsing."""

    raw: pa.Array
    normalized: pa.Array
    """`str(Name)` for each name."""
    surname_position: Array
    """`SURNAME_LAST`, `SURNAME_FIRST` or `SURNAME_EITHER` for each raw name."""


def parse_name_column(raw: pa.Array) -> ParsedNames:
    """Parse a column of personal names into plain lower-case words with the surname last, as `parse_name` does.

    Most names only need `fold_column`, so `parse_name` is called just for the irregular ones.
    """
    names, positions = fold_column(raw), np.full(len(raw), SURNAME_LAST)
    is_irregular = regex_mask(raw, _IRREGULAR_RAW) | regex_mask(names, _IRREGULAR_FOLDED)
    chinese = np.flatnonzero(~is_irregular & regex_mask(names, _PINYIN_WORDS))
    chinese_raw = raw.take(chinese)
    is_two_syllables = regex_mask(chinese_raw, _TWO_SYLLABLES) & to_mask(pc.string_is_ascii(chinese_raw))
    positions[chinese[is_two_syllables]] = SURNAME_EITHER
    # Other pinyin names may have the surname first, unless the first word has a hyphen, as `Xiao-ming` does.
    is_irregular[chinese] = ~is_two_syllables & ~regex_mask(chinese_raw, "^[A-Za-z]+-[A-Za-z]")
    irregular = raw.filter(is_irregular).to_pylist()
    positions[is_irregular] = [_POSITION_CODES[is_surname_first(name)] for name in irregular]
    parsed = pa.array([str(parse_name(name)) for name in irregular], pa.string())
    return ParsedNames(raw, replace_at(names, is_irregular, parsed), positions)


def split_given_and_surname(names: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Split parsed names at their last space, and return the given names and the surnames."""
    parts = pc.split_pattern(concat_texts(" ", names), " ", max_splits=1, reverse=True).values
    return pc.ascii_ltrim(parts.take(np.arange(0, len(parts), 2)), " "), parts.take(np.arange(1, len(parts), 2))


def rotate_names(names: pa.Array) -> pa.Array:
    """Move the first word of each parsed name to its end, so that `wang wei` becomes `wei wang`."""
    return pc.replace_substring_regex(names, r"^(\S+) (.*)", r"\2 \1")


def has_full_given_name(names: pa.Array) -> Array:
    """Return whether each parsed name has a given name that is longer than an initial."""
    return regex_mask(names, r"\S\S ")
