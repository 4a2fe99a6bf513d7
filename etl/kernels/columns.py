"""Process whole columns of text and of lists. Python code runs once for each distinct value, never for each row.

A list column is handled in *flat* form, `(rows, values)`: the items of all its lists in one array, and the row number
of each item in another. A *token* is a 32-bit integer that stands for a word.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, as_array, list_lengths, to_numpy
from oag.etl.kernels.buffers import drop_bytes, splitmix64, text_buffers, text_hashes, texts_from_buffers

T = TypeVar("T")


def flatten_lists(lists: pa.Array) -> tuple[Array, pa.Array]:
    """Return `(row number of each value, values)` for a list column: `[[a, b], [c]]` gives `[0, 0, 1], [a, b, c]`."""
    return np.repeat(np.arange(len(lists)), list_lengths(lists)), as_array(pc.list_flatten(lists))


def build_lists(rows: Array, values: pa.Array | Array, row_count: int) -> pa.Array:
    """Gather values into a list column by their sorted row numbers: `[0, 0, 1], [a, b, c]` gives `[[a, b], [c]]`."""
    offsets = np.append(0, np.cumsum(np.bincount(rows, minlength=row_count)))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


def is_run_start(groups: Array) -> Array:
    """Return whether each value differs from the one before it, and so starts a run of equal values."""
    return np.append(True, groups[1:] != groups[:-1])[: len(groups)]


def index_in_run(groups: Array) -> Array:
    """Return the index of each value in its run of equal values: `[7, 7, 7, 3]` gives `[0, 1, 2, 0]`."""
    index = np.arange(len(groups))
    return np.asarray(index - np.maximum.accumulate(index * is_run_start(groups)))


def distinct_row_tokens(rows: Array, tokens: Array) -> tuple[Array, Array]:
    """Sort aligned row numbers and 32-bit tokens (word codes), drop repeated pairs, and return `(rows, tokens)`."""
    # Pack each pair into one 64-bit integer, with the row in the high half.
    combined = np.sort(rows.astype(np.int64) << 32 | tokens)
    combined = combined[is_run_start(combined)]
    return combined >> 32, combined & 0xFFFFFFFF


def first_occurrences(rows: Array, tokens: Array) -> Array:
    """Return the sorted indices at which each token (word code) first occurs in its row, skipping negative ones."""
    valid = np.flatnonzero(tokens >= 0)
    _, first_indices = np.unique(rows[valid].astype(np.int64) << 32 | tokens[valid], return_index=True)
    return np.asarray(valid[np.sort(first_indices)])


def build_sorted_sets(rows: Array, values: pa.Array, row_count: int) -> pa.Array:
    """Return a list column with each row's distinct values in sorted order, without nulls."""
    encoded = values.drop_null().dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    rows, ranks = distinct_row_tokens(rows[to_mask(values.is_valid())], np.argsort(order)[encoded.indices.to_numpy()])
    return build_lists(rows, encoded.dictionary.take(order[ranks]), row_count)


def pack_tokens(rows: Array, tokens: Array, row_count: int) -> pa.Array:
    """Return a binary column with each row's distinct tokens (32-bit word codes), sorted, in four bytes each.

    Spark moves a binary value as a whole, whereas it would visit every item of a list.
    """
    rows, tokens = distinct_row_tokens(rows, tokens)
    offsets = 4 * np.append(0, np.cumsum(np.bincount(rows, minlength=row_count)))
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(tokens.astype("<u4"))]
    return pa.Array.from_buffers(pa.binary(), row_count, buffers)


def unpack_tokens(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """Return `(row number of each token, tokens)` for a list column, or a binary one with four bytes to a token."""
    if column.type != pa.binary():
        rows, values = flatten_lists(column)
        return rows, values.to_numpy(zero_copy_only=False)
    contiguous = pa.concat_arrays([pa.array([], column.type), *pa.chunked_array(column).chunks])
    sizes = pc.binary_length(contiguous).to_numpy() // 4
    return np.repeat(np.arange(len(contiguous)), sizes), np.frombuffer(contiguous.buffers()[2], "<u4", sizes.sum())


def to_mask(flags: pa.Array) -> Array:
    """Return an Arrow boolean column as a NumPy mask, with false for null."""
    return to_numpy(flags, False)


def regex_mask(texts: pa.Array, pattern: str) -> Array:
    """Return a mask of the texts in which the RE2 pattern is found."""
    return to_mask(pc.match_substring_regex(texts, pattern))


def null_unless(mask: Array, values: pa.Array) -> pa.Array:
    """Return the values where the mask is true, and null elsewhere."""
    return pc.if_else(mask, values, None)


def replace_at(values: pa.Array, where: Array, replacements: pa.Array) -> pa.Array:
    """Return the values with those at `where`, a mask or indices, replaced in order by `replacements`."""
    if not len(replacements):
        return values
    order = np.arange(len(values))
    order[where] = len(values) + np.arange(len(replacements))
    return pa.concat_arrays([values, replacements]).take(order)


def concat_texts(*parts: pa.Array | str) -> pa.Array:
    """Concatenate text columns and constant strings, row by row. A row is null if any of its parts is."""
    return pc.binary_join_element_wise(*parts, "")


def map_distinct(values: pa.Array, function: Callable[..., T]) -> tuple[list[T], Array]:
    """Apply a function once to each distinct value, null included. Return the results and each row's index in them."""
    encoded = values.dictionary_encode("encode")
    return list(map(function, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()


def map_to_tokens(rows: Array, words: pa.Array, tokenize: Callable[[str], int]) -> tuple[Array, Array]:
    """Encode each word as an integer with `tokenize`. Return `(rows, tokens)`, without the words that gave -1."""
    results, result_index = map_distinct(words, tokenize)
    word_tokens = np.array(results, np.int64)[result_index]
    return rows[word_tokens >= 0], word_tokens[word_tokens >= 0]


def remove_spaces(texts: pa.Array) -> pa.Array:
    """Return the texts without their spaces. A null becomes an empty text."""
    offsets, data = text_buffers(texts)
    return texts_from_buffers(*drop_bytes(offsets, data, data == ord(" ")))


def slice_ascii(texts: pa.Array, start: int, stop: int = 2**31) -> pa.Array:
    """Return `text[start:stop]` for each ASCII text. Slicing bytes is faster than counting UTF-8 characters."""
    return pc.binary_slice(texts.view(pa.binary()), start, stop).view(pa.string())


def flatten_words(texts: pa.Array) -> tuple[Array, pa.Array]:
    """Split texts at white space, and return `(row number of each word, words)`."""
    trimmed = pc.ascii_trim_whitespace(texts)
    return flatten_lists(pc.ascii_split_whitespace(null_unless(pc.not_equal(trimmed, ""), trimmed)))


def hash_rows(*parts: pa.Array | Array | int) -> Array:
    """Return a 64-bit hash of each row's texts and integers, which is the same in every process.

    A null hashes as an empty text. The values differ from those of `stable_hash`, which is slower.
    """
    total = np.zeros(1, np.uint64)
    for part in parts:
        bits = text_hashes(part) if isinstance(part, pa.Array) else np.atleast_1d(part).astype(np.int64).view(np.uint64)
        total = splitmix64(splitmix64(total) ^ bits)
    return total.view(np.int64)
