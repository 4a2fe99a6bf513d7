"""Columns of people's names, read as `parse_name` reads each. A name is held as its `str`, the surname last."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.columns import concat, holds, matches, replaced
from oag.etl.normalize.names import (
    GROUP_WORDS,
    JUNIOR,
    PARTICLES,
    PLACEHOLDER,
    SYLLABLE,
    TITLES,
    parse_name,
    surname_leads,
)
from oag.etl.normalize.text_columns import folded

LAST, FIRST, EITHER = range(3)
"""Where the surname is printed, as `surname_leads` is False, True or None."""
_PLACES = {False: LAST, True: FIRST, None: EITHER}
_ODD_PRINT = r"[,(\x{370}-\x{4ff}\x{3400}-\x{d7af}]|^None |null|[A-Z]['`]*[A-Z]"
"""A comma, an aside, another script, a missing given name, or capitals that may be initials or a surname."""
_ODD_WORDS = (
    rf"(?:^| )(?:{'|'.join(sorted(TITLES | JUNIOR | GROUP_WORDS))}|\d+)(?: |$)| (?:{'|'.join(sorted(PARTICLES))}) "
    rf"|(?:^| ).?$|[aou]e[a-z]{{2}}|^(?:{PLACEHOLDER.pattern})$"
)
"""Once folded: a title, a group, a number, a particle, a closing initial, an umlaut spelt with e, or a placeholder."""
_SYLLABLE = f"(?:{SYLLABLE.pattern})"


class Names(NamedTuple):
    printed: pa.Array
    whole: pa.Array
    """The `str` of the `Name`."""
    leads: Array


def read_names(printed: pa.Array) -> Names:
    """Most names need only be folded. `parse_name` is given the others."""
    names, leads = folded(printed), np.full(len(printed), LAST)
    is_odd = matches(printed, _ODD_PRINT) | matches(names, _ODD_WORDS)
    chinese = np.flatnonzero(~is_odd & matches(names, f"^{_SYLLABLE}(?: {_SYLLABLE}{{1,2}})+$"))
    spelt = printed.take(chinese)
    is_two_syllables = matches(spelt, f"^(?i:{_SYLLABLE} {_SYLLABLE})$") & holds(pc.string_is_ascii(spelt))
    leads[chinese[is_two_syllables]] = EITHER
    # A first word with a hyphen, such as `Xiao-ming`, is no surname.
    is_odd[chinese] = ~is_two_syllables & ~matches(spelt, "^[A-Za-z]+-[A-Za-z]")
    odd = printed.filter(is_odd).to_pylist()
    leads[is_odd] = [_PLACES[surname_leads(one)] for one in odd]
    return Names(printed, replaced(names, is_odd, pa.array([str(parse_name(one)) for one in odd], pa.string())), leads)


def given_and_surname(names: pa.Array) -> tuple[pa.Array, pa.Array]:
    parts = pc.split_pattern(concat(" ", names), " ", max_splits=1, reverse=True).values
    return pc.ascii_ltrim(parts.take(np.arange(0, len(parts), 2)), " "), parts.take(np.arange(1, len(parts), 2))


def turned(names: pa.Array) -> pa.Array:
    """As `Name.turned`."""
    return pc.replace_substring_regex(names, r"^(\S+) (.*)", r"\2 \1")


def is_spelt_out(names: pa.Array) -> Array:
    return matches(names, r"\S\S ")
