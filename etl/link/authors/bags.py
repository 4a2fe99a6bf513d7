"""What a slot is known by, apart from its name: bags of tokens for its co-authors, places and topics."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl.link.affiliations.lexicon import USUAL
from etl.link.arrays import Array, pairs_within
from etl.link.authors.frequencies import given_key
from etl.link.authors.mentions import Mentions
from etl.link.columns import (
    as_lists,
    distinct_pairs,
    firsts,
    flat,
    folded,
    packed,
    places,
    sorted_sets,
    token,
    tokens_of,
    words_of,
)
from etl.link.names import Name
from etl.link.surnames import COMMON
from etl.link.text import STOP_WORDS
from etl.records import POSITION_BITS

NEIGHBOURS = 15
"""Co-authors are taken from this far on each side in the byline, so a slot's size does not grow with the byline's."""
TOPICS_KEPT = 60
BAGS = (
    "coauthors",  # Those with an uncommon surname, by it and an initial.
    "spelt_coauthors",  # The same tokens, for those whose given name is spelt out.
    "coauthor_names",  # And the latter, by the start of the given name.
    "common_coauthors",  # Those with a common surname, by the whole name.
    "coauthor_initials",  # The same, by an initial.
    *("institutions", "address", "venues", "topics"),
)
PACKED = frozenset(BAGS) - {"institutions", "venues"}


def bags(mentions: Mentions, paper: Array, names: list[Name], name: Array) -> dict[str, pa.Array]:
    """`BAGS`, and two co-authors as the `circle`, for slots of which `paper` and `name` are known."""
    venues = sorted_sets(mentions.paper_of_record, mentions.records["venue"], paper[-1] + 1)
    return {
        **_coauthors(paper, np.array(list(map(_as_coauthor, names)))[name]),
        "institutions": _institutions(mentions),
        "address": _address(mentions),
        "venues": venues.take(paper),
        "topics": _topics(mentions).take(paper),
    }


def _as_coauthor(name: Name) -> tuple[int, ...]:
    """The token that a name puts in each of its co-authors' first five bags, or -1."""
    if not name.surname:
        return (-1,) * 5
    given = "".join(name.given)
    initial = token(f"{given[:1]} {name.surname}")
    if name.surname in COMMON:
        return -1, -1, -1, token(given + name.surname) if name.is_spelt_out else -1, initial
    if not name.is_spelt_out:
        return initial, -1, -1, -1, -1
    return initial, initial, token(f"{given_key(' '.join(name.given))[:5]} {name.surname}"), -1, -1


def _coauthors(paper: Array, tokens: Array) -> dict[str, pa.Array]:
    """The neighbours in the byline, and its first and last author."""
    before, after = pairs_within(paper, NEIGHBOURS)
    every = np.arange(len(paper))
    ends = np.column_stack([np.searchsorted(paper, paper), np.searchsorted(paper, paper, "right") - 1])
    far, end = np.nonzero(np.abs(ends - every[:, None]) > NEIGHBOURS)
    slot, found = np.concatenate([before, after, far]), tokens[np.concatenate([after, before, ends[far, end]])]
    known = {bag: (slot[column >= 0], column[column >= 0]) for bag, column in zip(BAGS, found.T, strict=False)}
    rows, circle = distinct_pairs(*np.hstack([known["coauthors"], known["common_coauthors"]]))
    is_kept = places(rows) < 2
    return {
        **{bag: packed(*pairs, len(paper)) for bag, pairs in known.items()},
        "circle": as_lists(rows[is_kept], circle[is_kept], len(paper)),
    }


def _institutions(mentions: Mentions) -> pa.Array:
    record, placed = flat(mentions.records["institutions"])
    known = pa.array(mentions.record << POSITION_BITS | mentions.rows["position"].to_numpy())
    mention = pc.index_in(record << POSITION_BITS | placed.field("position").to_numpy(), known).to_numpy()
    return sorted_sets(mentions.slot[mention], placed.field("cluster"), mentions.slot[-1] + 1)


def _tokens(texts: pa.Array, read: Callable[[str], int]) -> tuple[Array, Array]:
    """Flat, in the order of the words."""
    encoded = texts.dictionary_encode("encode")
    distinct = as_lists(*tokens_of(*words_of(folded(encoded.dictionary)), read), len(encoded.dictionary))
    rows, values = flat(distinct.take(encoded.indices))
    return rows, values.to_numpy()


@lru_cache(maxsize=100_000)
def _topic(word: str) -> int:
    return token(word[:6].rstrip("s")) if len(word) > 1 and word not in STOP_WORDS else -1


@lru_cache(maxsize=100_000)
def _address_word(word: str) -> int:
    return -1 if (usual := USUAL.get(word, word)) in STOP_WORDS else token(usual[:6])


def _topics(mentions: Mentions) -> pa.Array:
    """For each paper, the first stems of its records' titles, keywords and fields."""
    records, (owner, topics) = mentions.records, flat(mentions.records["topics"])
    owner = np.append(np.arange(len(records)), owner)
    order = np.argsort(owner, kind="stable")
    phrase, tokens = _tokens(pa.concat_arrays([records["title"], topics]).take(order), _topic)
    paper = mentions.paper_of_record[owner[order]][phrase]
    kept = firsts(paper, tokens)
    kept = kept[places(paper[kept]) < TOPICS_KEPT]
    return packed(paper[kept], tokens[kept], mentions.paper_of_record[-1] + 1)


def _address(mentions: Mentions) -> pa.Array:
    mention, affiliations = flat(mentions.rows["affiliations"])
    printed = pc.coalesce(affiliations.field("printed"), affiliations.field("name"))
    string, tokens = _tokens(pc.utf8_slice_codeunits(printed, 0, 300), _address_word)
    return packed(mentions.slot[mention[string]], tokens, mentions.slot[-1] + 1)
