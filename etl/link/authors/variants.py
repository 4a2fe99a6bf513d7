"""Bring the variants of a name together, where they fall into different blocks.

Each distinct spelling has a few keys that its variants share. It is compared with the commonest spellings under each
key, and its slots are also put into the blocks of those that it agrees with.
"""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from oag.etl.kernels.columns import hashed, matches
from oag.etl.normalize.names import NEAR, Name, agreement, without_particle
from oag.etl.normalize.nicknames import FULL_NAMES
from oag.etl.normalize.surnames import COMMON
from oag.etl.normalize.transliteration import consonants
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import query

SURNAME_START = 4
"""Surnames that begin with the same letters may be compared, as slips of each other."""
COMPARED = 4
"""How many spellings under a key the others are compared with."""
FEW_USES = 5
"""A spelling with more uses is taken for a slip only of one that has at least twice as many."""
MOST_BLOCKS = 2
"""How many other blocks a spelling may be put into."""


def variant_blocks(names: Flow) -> Flow:
    """For each `spelling`, as `variants`, the blocks of its commoner variants. A name is blocked by its `usual_key`."""
    keyed = names.select("spelling", "given", "surname", "uses", "block", "usual_key").map(_keyed)
    agreeing = keyed.by("key").map(_agreeing)
    return agreeing.by("spelling").sql(f"""
        SELECT spelling, list(usual_key ORDER BY uses DESC, usual_key)[:{MOST_BLOCKS}] AS variants
        FROM (SELECT spelling, usual_key, max(uses) AS uses FROM piece GROUP BY ALL) GROUP BY spelling
    """)


def variant_keys(name: Name) -> list[str]:
    """The name's letters in any order, and how each possible given name sounds with each possible surname."""
    given, surname = name
    if not given:  # A mononym is doubled, or gets an initial, where a form needs two names.
        return variant_keys(Name((surname,), surname)) if surname and surname not in COMMON else []
    first, joined = given[0], "".join(given)
    keys = ["".join(sorted(joined + surname))] if len(joined) > len(given) else []
    if len(given) < 3 and name.is_pinyin:
        return [*keys, f"{joined} {surname}"]
    middle = [word for word in given[1:] if len(word) > 2]
    for one in (surname, *without_particle(surname), *middle):
        sound = _sound(one)
        keys += [start + sound for start in _starts(first)[one in COMMON and len(first) > 1 :]]
    if middle:  # It may be the given name in use, such as a Chinese name after an English one.
        keys += [f"{_sound(middle[0])}- {_sound(surname)}", f"{joined[len(first) :]} {surname}"]
    if len(surname) > SURNAME_START and len(first) > 1:
        keys.append(f"{first} {surname[:SURNAME_START]}-")
    return keys


@lru_cache(maxsize=100_000)
def _starts(first: str) -> list[str]:
    """How the keys of a first given name begin: with its initial, and with the sound of each name that it may be."""
    sounds = {f"{_sound(word)}- " for word in (first, *FULL_NAMES.get(first, ())) if len(word) > 1}
    return [f"{first[0]} ", *sorted(sounds)]


def _sound(word: str) -> str:
    return word if len(word) < 4 else consonants(word)


def _name(given: str, surname: str) -> Name:
    return Name(tuple(given.split()), surname)


def _keyed(names: pa.Table) -> pa.Table:
    keys = [
        variant_keys(_name(*one)) for one in zip(names["given"].to_pylist(), names["surname"].to_pylist(), strict=True)
    ]
    rows = np.repeat(np.arange(len(keys)), list(map(len, keys)))
    texts = pa.array([key for own in keys for key in own], pa.string())
    keyed = names.take(rows).append_column("key", [hashed(texts)])
    return keyed.append_column("by_initial", [matches(texts, "^. ")])


def _agreeing(keyed: pa.Table) -> pa.Table:
    """A key by an initial serves only a name that has no more, and that is in another block."""
    pairs = query(
        rf"""
        WITH keys AS (SELECT key FROM keyed GROUP BY key HAVING min(usual_key) != max(usual_key)),
        mixed AS MATERIALIZED (
            SELECT *, regexp_matches(given, '^\w\w') AS is_spelt_out FROM keyed SEMI JOIN keys USING (key)
        ),
        usual AS (
            FROM mixed QUALIFY row_number() OVER (PARTITION BY key ORDER BY uses DESC, surname, given) <= {COMPARED}
        )
        SELECT DISTINCT a.spelling, b.usual_key, b.uses, a.given, a.surname, b.given AS given2, b.surname AS surname2,
            a.uses <= greatest({FEW_USES}, b.uses // 2) AS is_rare
        FROM mixed a JOIN usual b USING (key)
        WHERE a.usual_key != b.usual_key AND (a.uses, b.surname, b.given) < (b.uses, a.surname, a.given)
            AND NOT (a.by_initial AND (a.block = b.block OR (a.is_spelt_out AND b.is_spelt_out)))
        """,
        keyed=keyed,
    )
    names = (map(_name, pairs[at].to_pylist(), pairs[at + 1].to_pylist()) for at in (3, 5))
    level = np.fromiter(map(agreement, *names), int, len(pairs))
    agree = (level < NEAR) | ((level == NEAR) & pairs["is_rare"].to_numpy())
    return pairs.select(["spelling", "usual_key", "uses"]).filter(agree)
