"""Columns of text and of lists, worked on whole. Python sees each distinct value once, and never a row.

A column of lists is handled *flat*: its values in one array, and beside it the row that each belongs to.
"""

from collections.abc import Callable
from hashlib import blake2b
from typing import TypeVar
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, filled, joined, lengths
from oag.etl.kernels.buffers import as_texts, bytes_of, mixed, text_hashes, without

T = TypeVar("T")


def flat(lists: pa.Array) -> tuple[Array, pa.Array]:
    return np.repeat(np.arange(len(lists)), lengths(lists)), joined(pc.list_flatten(lists))


def as_lists(rows: Array, values: pa.Array | Array, size: int) -> pa.Array:
    """The inverse of `flat`, for rows in order."""
    offsets = np.append(0, np.cumsum(np.bincount(rows, minlength=size)))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


def begins(groups: Array) -> Array:
    """Whether each value differs from the one before it."""
    return np.append(True, groups[1:] != groups[:-1])[: len(groups)]


def places(groups: Array) -> Array:
    """Each value's place, from 0, in its run of equal ones."""
    at = np.arange(len(groups))
    return np.asarray(at - np.maximum.accumulate(at * begins(groups)))


def distinct_pairs(rows: Array, tokens: Array) -> tuple[Array, Array]:
    """Sorted by row and token. Tokens are of 32 bits at most."""
    both = np.sort(rows.astype(np.int64) << 32 | tokens)
    both = both[begins(both)]
    return both >> 32, both & 0xFFFFFFFF


def firsts(rows: Array, tokens: Array) -> Array:
    """Where, in order, each token first stands in its row. Negative tokens are passed over."""
    at = np.flatnonzero(tokens >= 0)
    return np.asarray(at[np.sort(np.unique(rows[at].astype(np.int64) << 32 | tokens[at], return_index=True)[1])])


def sorted_sets(rows: Array, values: pa.Array, size: int) -> pa.Array:
    """Each row's distinct values in order, without nulls."""
    encoded = values.drop_null().dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    rows, ranks = distinct_pairs(rows[holds(values.is_valid())], np.argsort(order)[encoded.indices.to_numpy()])
    return as_lists(rows, encoded.dictionary.take(order[ranks]), size)


def packed(rows: Array, tokens: Array, size: int) -> pa.Array:
    """Each row's distinct 32-bit tokens as bytes, which Spark moves whole where it would walk through a list."""
    rows, tokens = distinct_pairs(rows, tokens)
    offsets = 4 * np.append(0, np.cumsum(np.bincount(rows, minlength=size)))
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(tokens.astype("<u4"))]
    return pa.Array.from_buffers(pa.binary(), size, buffers)


def unpacked(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """The rows and tokens of a column that is `packed`, or is of lists."""
    if column.type != pa.binary():
        rows, values = flat(column)
        return rows, values.to_numpy(zero_copy_only=False)
    whole = pa.concat_arrays([pa.array([], column.type), *pa.chunked_array(column).chunks])
    sizes = pc.binary_length(whole).to_numpy() // 4
    return np.repeat(np.arange(len(whole)), sizes), np.frombuffer(whole.buffers()[2], "<u4", sizes.sum())


def holds(flags: pa.Array) -> Array:
    return filled(flags, False)


def matches(texts: pa.Array, pattern: str) -> Array:
    return holds(pc.match_substring_regex(texts, pattern))


def only(wanted: Array, values: pa.Array) -> pa.Array:
    """Null where a value is not wanted."""
    return pc.if_else(wanted, values, None)


def replaced(values: pa.Array, where: Array, others: pa.Array) -> pa.Array:
    """With `others`, in order, in the places `where`."""
    if not len(others):
        return values
    order = np.arange(len(values))
    order[where] = len(values) + np.arange(len(others))
    return pa.concat_arrays([values, others]).take(order)


def concat(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def each_distinct(values: pa.Array, read: Callable[..., T]) -> tuple[list[T], Array]:
    """What `read` makes of each distinct value, null included, and where each row's stands among those."""
    encoded = values.dictionary_encode("encode")
    return list(map(read, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()


def token(text: str) -> int:
    return crc32(text.encode())


def tokens_of(rows: Array, words: pa.Array, read: Callable[[str], int]) -> tuple[Array, Array]:
    """Flat words as flat tokens, without those that `read` makes -1 of."""
    found, which = each_distinct(words, read)
    tokens = np.array(found, np.int64)[which]
    return rows[tokens >= 0], tokens[tokens >= 0]


def tokens(texts: pa.Array) -> Array:
    """`token` of each."""
    return np.fromiter(map(crc32, texts.cast(pa.binary()).to_numpy(zero_copy_only=False)), np.int64, len(texts))


def keys(texts: pa.Array) -> Array:
    """`key` of each."""
    digests = [blake2b(text, digest_size=8).digest() for text in texts.cast(pa.binary()).to_pylist()]
    return np.frombuffer(b"".join(digests), ">i8").astype(np.int64)


def run_on(texts: pa.Array) -> pa.Array:
    """Without spaces. A null text is an empty one."""
    offsets, data = bytes_of(texts)
    return as_texts(*without(offsets, data, data == ord(" ")))


def sliced(plain: pa.Array, start: int, stop: int = 2**31) -> pa.Array:
    """For ASCII, whose characters need no counting."""
    return pc.binary_slice(plain.view(pa.binary()), start, stop).view(pa.string())


def words_of(texts: pa.Array) -> tuple[Array, pa.Array]:
    """The words of each text, flat."""
    trimmed = pc.ascii_trim_whitespace(texts)
    return flat(pc.ascii_split_whitespace(only(pc.not_equal(trimmed, ""), trimmed)))


def hashed(*parts: pa.Array | Array | int) -> Array:
    """A 64-bit hash of each row's texts and integers, the same in every process. A null text is an empty one."""
    total = np.zeros(1, np.uint64)
    for part in parts:
        bits = text_hashes(part) if isinstance(part, pa.Array) else np.atleast_1d(part).astype(np.int64).view(np.uint64)
        total = mixed(mixed(total) ^ bits)
    return total.view(np.int64)
