"""Compute the blocking keys of paper items, and the Bloom filters that the linker's prefilter reads.

*Strict* keys are the identifiers, the title and its parts, and the pages. *Loose* keys, such as a surname with a title
word, survive typos anywhere in the title. Most records that share a loose key are unrelated, so those pairs must also
pass the prefilter, which recognises a loose key by its negative sign.
"""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels import columns
from oag.etl.kernels.arrays import Array, list_lengths, to_numpy
from oag.etl.kernels.hashing import to_tokens
from oag.etl.link.rows import Columns
from oag.etl.link.stems import hash_words, is_longer_than, is_stop_word, truncate_words, word_prefixes

IDENTIFIERS = ("doi", "acm_id", "pmid", "arxiv_id", "family")
"""The columns that identify a paper. `family` is a source's own id for the versions of one work."""


def blocking_columns(item: Columns, unspaced_title: pa.Array) -> Columns:
    """Return each item's blocking `keys`, and Bloom filters of its title words and surnames for the prefilter."""
    size = len(unspaced_title)
    surname_rows, surname_texts = columns.flatten_lists(item["surnames"])
    words, surnames = _content_word_tokens(item["title"]), (surname_rows, to_tokens(surname_texts))
    keys = _blocking_keys(item, unspaced_title, _min_hashes(*words, size, 3), _min_hashes(*surnames, size, 2))
    return {"keys": keys, "title_bits": _bloom_filter(*words, size), "surname_bits": _bloom_filter(*surnames, size)}


def _bloom_filter(rows: Array, hashes: Array, size: int) -> Array:
    """Return a 63-bit mask for each row, with one bit set for each of its hashes."""
    bits = np.zeros(size, np.int64)
    np.bitwise_or.at(bits, rows, 1 << hashes % 63)
    return bits


def _min_hashes(rows: Array, hashes: Array, size: int, count: int) -> Array:
    """Return each row's `count` lowest hashes, as an array of shape (count, size) that is padded with -1.

    As in MinHash, this samples words in such a way that two similar records are likely to pick the same ones.
    """
    rows, hashes = columns.distinct_row_tokens(rows, hashes)
    rank, lowest = columns.index_in_run(rows), np.full((count, size), -1)
    lowest[rank[rank < count], rows[rank < count]] = hashes[rank < count]
    return lowest


def _content_word_tokens(titles: pa.Array) -> tuple[Array, Array]:
    """Return the row and the hashed six-letter stem of each word that has over three letters and is no stop word."""
    rows, prefixes = word_prefixes(titles)
    is_content = is_longer_than(prefixes, 3) & ~is_stop_word(prefixes)
    return rows[is_content], hash_words(truncate_words(prefixes[is_content], 6))


def _blocking_keys(item: Columns, unspaced_title: pa.Array, words: Array, surnames: Array) -> pa.Array:
    """Return each item's list of blocking keys. `words` and `surnames` come from `_min_hashes`."""

    def longer_than(texts: pa.Array, length: int) -> Array:
        return columns.to_mask(pc.greater(pc.binary_length(texts), length))

    bare, head, tail, main = (columns.remove_spaces(item[name]) for name in ("bare", "head", "tail", "main"))
    # Each part of the title, with the length that it must exceed to be a key.
    title_parts = (unspaced_title, 0), (bare, 0), (head, 0), (tail, 15), (main, 20)
    year, first_author = item["year"].fill_null(0).to_numpy(), to_tokens(item["first_author"].fill_null(""))
    has_coauthors = list_lengths(item["surnames"]) > 1
    volume, first_page, last_page = (to_numpy(item[name], 0) for name in ("volume", "first_page", "last_page"))
    surname_or_last_page = np.where(surnames[0] >= 0, surnames[0], last_page)
    title_start, title_end = columns.slice_ascii(unspaced_title, 0, 30), columns.slice_ascii(unspaced_title, -30)
    has_long_title = longer_than(unspaced_title, 30)
    # Each entry is a key for every item, and whether the item has that key. A leading number keeps the kinds of key
    # apart. The parts of a title have none, so that one record's subtitle can match another's whole title.
    # The identifiers must come first, because `audit.hide_identifiers` removes them by position.
    strict = [
        *((columns.hash_rows(i, item[name]), longer_than(item[name], 0)) for i, name in enumerate(IDENTIFIERS)),
        *((columns.hash_rows(part), longer_than(part, length)) for part, length in title_parts),
        (columns.hash_rows(10, title_start), has_long_title),
        (columns.hash_rows(5, title_end), has_long_title),
        (columns.hash_rows(6, year, first_page, surname_or_last_page), first_page > 0),
        (columns.hash_rows(11, volume, first_page, item["first_author"]), (volume > 0) & (first_page > 0)),
    ]
    loose = [
        *((columns.hash_rows(7, name, word), (name >= 0) & (word >= 0)) for name in surnames for word in words),
        *((columns.hash_rows(7, first_author, word), (first_author > 0) & (word >= 0)) for word in words),
        (columns.hash_rows(12, first_author, columns.slice_ascii(main, 0, 10)), first_author > 0),
        (columns.hash_rows(8, year, pc.binary_join(item["surnames"], " ")), has_coauthors),
        *((columns.hash_rows(9, year, a, b), ~has_coauthors & (b >= 0)) for a, b in combinations(words, 2)),
    ]
    values, has_key = (np.column_stack(part) for part in zip(*strict, *loose, strict=True))
    values &= np.iinfo(np.int64).max
    values[:, len(strict) :] *= -1
    return columns.build_lists(np.nonzero(has_key)[0], values[has_key], len(unspaced_title))
