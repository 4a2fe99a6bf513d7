"""Describe a slot by everything but its name: its co-authors, institutions, addresses, venues and topics.

Each of these is a *bag*: a set of *tokens*, which are hashes of words or names, or the keys of clusters.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels import columns
from oag.etl.kernels.arrays import Array, pairs_within_groups
from oag.etl.kernels.hashing import to_token, to_tokens
from oag.etl.link.authors.mentions import Mentions
from oag.etl.link.institutions.parsing.lexicon import NORMAL_FORMS
from oag.etl.link.papers.titles import is_generic_title
from oag.etl.link.rows import Columns
from oag.etl.link.stems import hash_words, is_longer_than, is_stop_word, strip_final, truncate_words, word_prefixes
from oag.etl.normalize.folding import STOP_WORDS
from oag.etl.normalize.surnames import COMMON
from oag.etl.normalize.text_columns import fold_column
from oag.etl.records import POSITION_BITS

MAX_COAUTHOR_DISTANCE = 15
"""Co-authors are taken from this many positions on each side, so that a long author list does not make slots large."""
MAX_TOPICS = 60
COAUTHOR_BAGS = (
    "coauthors",  # Those with an uncommon surname, as initial and surname.
    "spelt_coauthors",  # The same tokens, for only those whose given name is spelt out.
    "coauthor_names",  # Those same co-authors, as the start of the given name and the surname.
    "common_coauthors",  # Those with a common surname and a given name that is spelt out, as the whole name.
    "coauthor_initials",  # Those with a common surname, as initial and surname.
)
BAGS = (*COAUTHOR_BAGS, "institutions", "address", "venues", "topics")
PACKED_BAGS = frozenset(BAGS) - {"institutions", "venues"}
"""The bags whose tokens have 32 bits and are stored as bytes. The others are lists of 64-bit keys."""
_COMMON = pa.array(sorted(COMMON))


def build_bags(mentions: Mentions, paper: Array, given: pa.Array, surname: pa.Array, name: Array) -> Columns:
    """Return, as columns, each author's sets of hashed co-authors, institutions, address words, venues and topics.

    `paper` and `name` have a value for each slot, and `name` is an index into `given` and `surname`.

    A slot is one position in a paper's merged author list.
    """
    venues = columns.build_sorted_sets(mentions.paper_of_record, mentions.records["venue"], paper[-1] + 1)
    return {
        **_coauthor_bags(paper, _name_tokens(given, surname)[:, name]),
        "institutions": _institution_bags(mentions),
        "address": _address_bags(mentions),
        "venues": venues.take(paper),
        "topics": _topic_bags(mentions).take(paper),
    }


def coauthor_tokens(given: pa.Array, surname: pa.Array) -> Array:
    """Return the hash that stands for each name in other authors' sets of co-authors, or -1 if it has none."""
    rows = [COAUTHOR_BAGS.index("coauthors"), COAUTHOR_BAGS.index("common_coauthors")]
    return np.asarray(_name_tokens(given, surname)[rows].max(axis=0))  # A name is in at most one of the two bags.


def _name_tokens(given: pa.Array, surname: pa.Array) -> Array:
    """Hash each name in several forms. Return a row for each of `COAUTHOR_BAGS`, with -1 where it omits the name."""
    unspaced, is_spelt_out = columns.remove_spaces(given), columns.regex_mask(given, r"\S\S")
    is_common = columns.to_mask(pc.is_in(surname, _COMMON))
    is_rare = ~is_common & columns.to_mask(pc.not_equal(surname, ""))
    by_initial = to_tokens(columns.concat_texts(columns.slice_ascii(unspaced, 0, 1), " ", surname))
    given_start = columns.slice_ascii(columns.remove_spaces(pc.replace_substring_regex(given, r"\b\w\b", "")), 0, 5)
    whole_name, short_name = columns.concat_texts(unspaced, surname), columns.concat_texts(given_start, " ", surname)
    by_name = to_tokens(pc.if_else(is_common, whole_name, short_name))
    is_in_bag = [is_rare, is_rare & is_spelt_out, is_rare & is_spelt_out, is_common & is_spelt_out, is_common]
    return np.where(is_in_bag, [by_initial, by_initial, by_name, by_name, by_initial], -1)


def _coauthor_bags(paper: Array, name_tokens: Array) -> Columns:
    """Return each author's sets of hashed co-authors: neighbours in the author list, and the first and last authors.

    `blocking_coauthors` has two of the tokens, which make extra blocking keys if the slot's block is oversized.
    """
    # List each pair of a `slot` and a `coauthor`: near neighbours both ways, then the ends of the list if they are far.
    before, after = pairs_within_groups(paper, MAX_COAUTHOR_DISTANCE)
    ends = np.column_stack([np.searchsorted(paper, paper), np.searchsorted(paper, paper, "right") - 1])
    far_slot, far_end = np.nonzero(np.abs(ends - np.arange(len(paper))[:, None]) > MAX_COAUTHOR_DISTANCE)
    slot, coauthor = np.concatenate([before, after, far_slot]), np.concatenate([after, before, ends[far_slot, far_end]])
    by_bag = zip(COAUTHOR_BAGS, name_tokens[:, coauthor], strict=True)
    entries = {bag: (slot[values >= 0], values[values >= 0]) for bag, values in by_bag}
    rows, distinct = columns.distinct_row_tokens(*np.hstack([entries["coauthors"], entries["common_coauthors"]]))
    is_kept = columns.index_in_run(rows) < 2
    bags = {bag: columns.pack_tokens(*entry, len(paper)) for bag, entry in entries.items()}
    return bags | {"blocking_coauthors": columns.build_lists(rows[is_kept], distinct[is_kept], len(paper))}


def _institution_bags(mentions: Mentions) -> pa.Array:
    """Return for each position in the merged author lists the set of its institutions, as cluster keys."""
    record, institutions = columns.flatten_lists(mentions.records["institutions"])
    mention_keys = pa.array(mentions.record << POSITION_BITS | mentions.rows["position"].to_numpy())
    mention = pc.index_in(record << POSITION_BITS | institutions.field("position").to_numpy(), mention_keys).to_numpy()
    return columns.build_sorted_sets(mentions.slot[mention], institutions.field("cluster"), mentions.slot_count)


def _topic_bags(mentions: Mentions) -> pa.Array:
    """Return for each paper the first `MAX_TOPICS` hashed word stems of its titles, keywords and fields."""
    records, (topic_record, topics) = mentions.records, columns.flatten_lists(mentions.records["topics"])
    record = np.append(np.arange(len(records)), topic_record)
    order = np.argsort(record, kind="stable")  # Each record's title, followed by its topics.
    is_generic = is_generic_title(fold_column(records["title"]))  # `Editorial` is not a topic.
    titles = columns.null_unless(~is_generic, records["title"])
    phrase, values = _tokenize(pa.concat_arrays([titles, topics]).take(order), _topic_tokens)
    paper = mentions.paper_of_record[record[order]][phrase]
    kept = columns.first_occurrences(paper, values)
    kept = kept[columns.index_in_run(paper[kept]) < MAX_TOPICS]
    return columns.pack_tokens(paper[kept], values[kept], mentions.paper_of_record[-1] + 1)


def _address_bags(mentions: Mentions) -> pa.Array:
    """Return for each position in the merged author lists the hashed word stems of its raw affiliations."""
    mention, affiliations = columns.flatten_lists(mentions.rows["affiliations"])
    texts = pc.utf8_slice_codeunits(pc.coalesce(affiliations.field("printed"), affiliations.field("name")), 0, 300)
    affiliation, values = _tokenize(texts, _address_tokens)
    return columns.pack_tokens(mentions.slot[mention[affiliation]], values, mentions.slot_count)


def _tokenize(texts: pa.Array, tokenizer: Callable[[pa.Array], tuple[Array, Array]]) -> tuple[Array, Array]:
    """Return the row and the value of each token, in word order. Each distinct text is folded and tokenized once."""
    encoded = texts.dictionary_encode("encode")
    token_lists = columns.build_lists(*tokenizer(fold_column(encoded.dictionary)), len(encoded.dictionary))
    rows, values = columns.flatten_lists(token_lists.take(encoded.indices))
    return rows, values.to_numpy()


def _topic_tokens(folded: pa.Array) -> tuple[Array, Array]:
    """Return the row and the hashed stem of each content word. A stem is the first six letters, without a final s."""
    rows, prefixes = word_prefixes(folded)
    is_content = is_longer_than(prefixes, 1) & ~is_stop_word(prefixes)
    return rows[is_content], hash_words(strip_final(truncate_words(prefixes[is_content], 6), "s"))


def _address_tokens(folded: pa.Array) -> tuple[Array, Array]:
    """Return the row and the hashed six-letter stem of each word of the addresses, leaving out stop words."""
    return columns.map_to_tokens(*columns.flatten_words(folded), _address_token)


@lru_cache(maxsize=100_000)
def _address_token(word: str) -> int:
    """Return the hash of the first six letters of the word's normal form, or -1 for a stop word."""
    return -1 if (standard := NORMAL_FORMS.get(word, word)) in STOP_WORDS else to_token(standard[:6])
