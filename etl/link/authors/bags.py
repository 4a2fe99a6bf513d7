"""What a slot is known by, apart from its name: bags of tokens for its co-authors, places and topics."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, pairs_within
from oag.etl.kernels.columns import (
    as_lists,
    concat,
    distinct_pairs,
    firsts,
    flat,
    holds,
    matches,
    only,
    packed,
    places,
    run_on,
    sliced,
    sorted_sets,
    token,
    tokens,
    tokens_of,
    words_of,
)
from oag.etl.link.authors.mentions import Mentions
from oag.etl.link.institutions.parsing.lexicon import USUAL
from oag.etl.link.papers.titles import is_generic
from oag.etl.link.stems import is_longer, is_stop_word, stem_tokens, stems, without_final, word_starts
from oag.etl.normalize.folding import STOP_WORDS
from oag.etl.normalize.surnames import COMMON
from oag.etl.normalize.text_columns import folded
from oag.etl.records import POSITION_BITS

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
_COMMON = pa.array(sorted(COMMON))
PACKED = frozenset(BAGS) - {"institutions", "venues"}


def bags(mentions: Mentions, paper: Array, given: pa.Array, surname: pa.Array, name: Array) -> dict[str, pa.Array]:
    """`BAGS`, and two co-authors as the `circle`, for slots of which `paper` and `name` are known."""
    venues = sorted_sets(mentions.paper_of_record, mentions.records["venue"], paper[-1] + 1)
    return {
        **_coauthors(paper, _as_coauthors(given, surname)[:, name]),
        "institutions": _institutions(mentions),
        "address": _address(mentions),
        "venues": venues.take(paper),
        "topics": _topics(mentions).take(paper),
    }


def coauthor_tokens(given: pa.Array, surname: pa.Array) -> Array:
    """The token that each name puts in its co-authors' `coauthors` or `common_coauthors`, or -1."""
    return np.asarray(_as_coauthors(given, surname)[[BAGS.index("coauthors"), BAGS.index("common_coauthors")]].max(0))


def _as_coauthors(given: pa.Array, surname: pa.Array) -> Array:
    """For each of the first five bags, the token that each name puts in its co-authors', or -1."""
    joined, is_spelt_out = run_on(given), matches(given, r"\S\S")
    is_common = holds(pc.is_in(surname, _COMMON))
    is_rare = ~is_common & holds(pc.not_equal(surname, ""))
    initial = tokens(concat(sliced(joined, 0, 1), " ", surname))
    start = sliced(run_on(pc.replace_substring_regex(given, r"\b\w\b", "")), 0, 5)
    fuller = tokens(pc.if_else(is_common, concat(joined, surname), concat(start, " ", surname)))
    has = [is_rare, is_rare & is_spelt_out, is_rare & is_spelt_out, is_common & is_spelt_out, is_common]
    return np.where(has, [initial, initial, fuller, fuller, initial], -1)


def _coauthors(paper: Array, signs: Array) -> dict[str, pa.Array]:
    """The neighbours in the byline, and its first and last author."""
    before, after = pairs_within(paper, NEIGHBOURS)
    every = np.arange(len(paper))
    ends = np.column_stack([np.searchsorted(paper, paper), np.searchsorted(paper, paper, "right") - 1])
    far, end = np.nonzero(np.abs(ends - every[:, None]) > NEIGHBOURS)
    slot, found = np.concatenate([before, after, far]), signs[:, np.concatenate([after, before, ends[far, end]])]
    known = {bag: (slot[column >= 0], column[column >= 0]) for bag, column in zip(BAGS, found, strict=False)}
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


def _tokens(texts: pa.Array, read: Callable[[pa.Array], tuple[Array, Array]]) -> tuple[Array, Array]:
    """Flat, in the order of the words."""
    encoded = texts.dictionary_encode("encode")
    distinct = as_lists(*read(folded(encoded.dictionary)), len(encoded.dictionary))
    rows, values = flat(distinct.take(encoded.indices))
    return rows, values.to_numpy()


def _topic_tokens(plain: pa.Array) -> tuple[Array, Array]:
    rows, starts = word_starts(plain)
    is_telling = is_longer(starts, 1) & ~is_stop_word(starts)
    return rows[is_telling], stem_tokens(without_final(stems(starts[is_telling], 6), "s"))


def _address_tokens(plain: pa.Array) -> tuple[Array, Array]:
    return tokens_of(*words_of(plain), _address_word)


@lru_cache(maxsize=100_000)
def _address_word(word: str) -> int:
    return -1 if (usual := USUAL.get(word, word)) in STOP_WORDS else token(usual[:6])


def _topics(mentions: Mentions) -> pa.Array:
    """For each paper, the first stems of its records' titles, keywords and fields."""
    records, (owner, topics) = mentions.records, flat(mentions.records["topics"])
    owner = np.append(np.arange(len(records)), owner)
    order = np.argsort(owner, kind="stable")
    titles = only(~is_generic(folded(records["title"])), records["title"])  # `Editorial` is nobody's subject.
    phrase, found = _tokens(pa.concat_arrays([titles, topics]).take(order), _topic_tokens)
    paper = mentions.paper_of_record[owner[order]][phrase]
    kept = firsts(paper, found)
    kept = kept[places(paper[kept]) < TOPICS_KEPT]
    return packed(paper[kept], found[kept], mentions.paper_of_record[-1] + 1)


def _address(mentions: Mentions) -> pa.Array:
    mention, affiliations = flat(mentions.rows["affiliations"])
    printed = pc.coalesce(affiliations.field("printed"), affiliations.field("name"))
    string, found = _tokens(pc.utf8_slice_codeunits(printed, 0, 300), _address_tokens)
    return packed(mentions.slot[mention[string]], found, mentions.slot[-1] + 1)
