"""Work on the raw buffers of Arrow text columns.

A column is represented as `(offsets, data)`. `data` has the UTF-8 bytes of all its texts, and text `i` is
`data[offsets[i]:offsets[i + 1]]`. On short texts such as titles and names, one NumPy pass over the bytes is faster than
Arrow's kernels, which have an overhead for each text.
"""

from functools import reduce

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array, as_array

_LOW_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""The increment of SplitMix64."""


def text_buffers(texts: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """Return a text column's raw buffers: `(where each text starts, all the UTF-8 bytes)`. A null counts as empty."""
    texts = as_array(texts)
    if texts.null_count == len(texts):
        return np.zeros(len(texts) + 1, np.int32), np.zeros(0, np.uint8)
    texts = (texts.fill_null("") if texts.null_count else texts).cast(pa.string())
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets - offsets[0], np.frombuffer(texts.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]


def texts_from_buffers(offsets: Array, data: Array | bytes) -> pa.Array:
    """Build an Arrow text column in which text `i` is the UTF-8 bytes `data[offsets[i]:offsets[i + 1]]`."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def drop_bytes(offsets: Array, data: Array, is_dropped: Array) -> tuple[Array, Array]:
    """Delete the bytes marked by `is_dropped` from a text column's buffers, and return the new `(offsets, data)`."""
    dropped = np.flatnonzero(is_dropped)
    return (offsets - np.searchsorted(dropped, offsets), data[~is_dropped]) if len(dropped) else (offsets, data)


def count_bytes(texts: pa.Array | pa.ChunkedArray, wanted: bytes) -> Array:
    """Return how many bytes of each text are among the `wanted` bytes."""
    offsets, data = text_buffers(texts)
    positions = np.flatnonzero(reduce(np.logical_or, (data == byte for byte in wanted)))
    return np.diff(np.searchsorted(positions, offsets))


def load_uint64(data: Array, starts: Array, sizes: Array) -> Array:
    """Return the first eight bytes of each range as a little-endian integer, padding a shorter range with zeros."""
    padded = np.append(data, np.zeros(8, np.uint8))
    # A view with a stride of one byte, whose element `i` is the eight bytes that start at offset `i`.
    overlapping: Array = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    return np.asarray(overlapping[starts] & _LOW_BYTE_MASKS[np.minimum(sizes, 8)])


def splitmix64(values: Array) -> Array:
    """Apply a step of SplitMix64, a one-to-one map of 64-bit integers that makes every bit depend on all the others."""
    values = values + _GOLDEN_GAMMA
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return np.asarray(values ^ values >> np.uint64(31))


def text_hashes(texts: pa.Array) -> Array:
    """Return a 64-bit hash of each text.

    A text is read in words of eight bytes. Each word is salted with the number of bytes that remain, and mixed. The
    hash is the sum of the results, plus the text's length.
    """
    offsets, data = text_buffers(texts)
    sizes = np.diff(offsets)
    word_counts = (sizes + 7) // 8
    word_ends = np.cumsum(word_counts)
    starts = 8 * np.arange(word_counts.sum()) + np.repeat(offsets[:-1] - 8 * (word_ends - word_counts), word_counts)
    remaining = np.repeat(offsets[1:], word_counts) - starts
    salts = splitmix64(np.arange(sizes.max(initial=0) + 1, dtype=np.uint64))
    sums = np.append(np.uint64(0), np.cumsum(splitmix64(load_uint64(data, starts, remaining) ^ salts[remaining])))
    return np.asarray(sums[word_ends] - sums[word_ends - word_counts] + sizes.astype(np.uint64))
