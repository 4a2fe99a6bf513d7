"""Add a name to the blocks of its variants, such as nicknames and transliterations, where those blocks differ.

Each distinct spelling gets a few *variant keys*, which its variants are likely to share. It is compared with the most
common spellings under each key, and its slots are added to the blocks of those that it agrees with.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.columns import hash_rows, regex_mask
from oag.etl.normalize.names import NEAR, Name, compare_names, strip_particle
from oag.etl.normalize.nicknames import FULL_NAMES
from oag.etl.normalize.surnames import COMMON
from oag.etl.normalize.transliteration import consonant_key
from oag.graph.lake.locations import Location
from oag.graph.spark.files import checkpoint
from oag.graph.spark.kernels import map_batches

SURNAME_PREFIX = 4
"""Surnames that share this many first letters may be compared, as typos of each other."""
MAX_COMPARED = 4
"""The number of most common spellings under a key that the others are compared with."""
MAX_TYPO_USES = 5
"""A spelling with more uses than this is taken for a typo only of a spelling with at least twice as many."""
MAX_VARIANT_BLOCKS = 2


def variant_blocks(names: DataFrame, scratch: Location) -> DataFrame:
    """Find extra blocks for names that have more common variants, such as nicknames or transliterations.

    Return each such name's hash (`spelling`), with the blocking keys of those variants as `variants`.
    """
    keyed = map_batches(names.select("spelling", "given", "surname", "uses", "block", "main_key"), _add_variant_keys)
    variants = map_batches(_candidate_pairs(checkpoint(keyed, scratch / "variant_keys")), _keep_variants)
    commonest_first = "array_distinct(sort_array(collect_list(struct(-uses, main_key))).main_key)"
    return variants.groupBy("spelling").agg(F.expr(f"slice({commonest_first}, 1, {MAX_VARIANT_BLOCKS}) AS variants"))


def variant_keys(name: Name) -> list[str]:
    """Return keys that a name's variants may share: its sorted letters, and how its given name and surname sound."""
    given, surname = name
    if not given:  # Where a form needs two names, a mononym is often doubled or given an initial.
        return variant_keys(Name((surname,), surname)) if surname and surname not in COMMON else []
    first, unspaced = given[0], "".join(given)
    keys = ["".join(sorted(unspaced + surname))] if len(unspaced) > len(given) else []
    if len(given) < 3 and name.is_pinyin:
        return [*keys, f"{unspaced} {surname}"]
    middle = [word for word in given[1:] if len(word) > 2]
    for candidate in (surname, *strip_particle(surname), *middle):
        # An initial with a common surname matches too many names, so skip that key if the given name is spelt out.
        prefixes = _key_prefixes(first)[1:] if candidate in COMMON and len(first) > 1 else _key_prefixes(first)
        keys += [prefix + _sound(candidate) for prefix in prefixes]
    if middle:  # A middle name may be the given name in use, such as a Chinese name after an English one.
        keys += [f"{_sound(middle[0])}- {_sound(surname)}", f"{unspaced[len(first) :]} {surname}"]
    if len(surname) > SURNAME_PREFIX and len(first) > 1:
        keys.append(f"{first} {surname[:SURNAME_PREFIX]}-")
    return keys


@lru_cache(maxsize=100_000)
def _key_prefixes(first_name: str) -> list[str]:
    """Return a first name's initial, followed by its own sound and the sounds of the names that it may be short for."""
    sounds = {f"{_sound(word)}- " for word in (first_name, *FULL_NAMES.get(first_name, ())) if len(word) > 1}
    return [f"{first_name[0]} ", *sorted(sounds)]


def _sound(word: str) -> str:
    """Return a phonetic key: the word's consonants, or the whole word if it is short."""
    return word if len(word) < 4 else consonant_key(word)


def _names(given: pa.ChunkedArray, surname: pa.ChunkedArray) -> Iterator[Name]:
    """Yield a `Name` for each row, from its space-separated given names and its surname."""
    return map(Name, (tuple(text.split()) for text in given.to_pylist()), surname.to_pylist())


def _add_variant_keys(names: pa.Table) -> pa.Table:
    """Return a row for each variant `key` of each name. A key is `by_initial` if it uses only an initial."""
    key_lists = list(map(variant_keys, _names(names["given"], names["surname"])))
    rows = np.repeat(np.arange(len(key_lists)), list(map(len, key_lists)))
    keys = pa.array([key for key_list in key_lists for key in key_list], pa.string())
    names = names.append_column("is_spelt_out", [regex_mask(names["given"], r"^\w\w")])
    keyed = names.take(rows).append_column("key", [hash_rows(keys)])
    return keyed.append_column("by_initial", [regex_mask(keys, "^. ")])


def _candidate_pairs(keyed: DataFrame) -> DataFrame:
    """Pair each name with the more common names that may be its variants, such as Bill with William.

    `keyed` has a row for each name and each of its `variant_keys`, and names that share a key are paired. The result
    has both names, the rarer one's `spelling`, and the blocking key (`main_key`) and `uses` of the more common one.

    A key by an initial pairs two names only if they are in different blocks, and one of them starts with an initial.
    """
    query = f"""
        WITH ranked AS (
            SELECT *, row_number() OVER (PARTITION BY key ORDER BY uses DESC, surname, given) AS rank FROM {{keyed}}
        )
        SELECT a.spelling, b.main_key, b.uses, a.given, a.surname, b.given AS given2, b.surname AS surname2,
            a.uses <= greatest({MAX_TYPO_USES}, b.uses DIV 2) AS may_be_typo
        FROM {{keyed}} a JOIN ranked b USING (key)
        WHERE b.rank <= {MAX_COMPARED} AND a.main_key != b.main_key
            AND IF(a.uses = b.uses, (b.surname, b.given) < (a.surname, a.given), a.uses < b.uses)
            AND NOT (a.by_initial AND (a.block = b.block OR (a.is_spelt_out AND b.is_spelt_out)))
    """
    return keyed.sparkSession.sql(query, keyed=keyed)


def _keep_variants(pairs: pa.Table) -> pa.Table:
    """Return (spelling, main_key, uses) for the `_candidate_pairs` whose two names agree."""
    sides = _names(pairs["given"], pairs["surname"]), _names(pairs["given2"], pairs["surname2"])
    level = np.fromiter(map(compare_names, *sides), int, len(pairs))
    is_variant = (level < NEAR) | ((level == NEAR) & pairs["may_be_typo"].to_numpy())
    return pairs.select(["spelling", "main_key", "uses"]).filter(is_variant)
