"""Columns of text as their bytes: all in one array, with the offset at which each text begins, and the last ends.

Arrow's kernels go text by text, which costs more than most of what the linker asks of a title or a name.
"""

from functools import reduce

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import Array, joined

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def bytes_of(texts: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """The offsets and the bytes. A null text is an empty one."""
    texts = joined(texts)
    if texts.null_count == len(texts):
        return np.zeros(len(texts) + 1, np.int32), np.zeros(0, np.uint8)
    texts = (texts.fill_null("") if texts.null_count else texts).cast(pa.string())
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets - offsets[0], np.frombuffer(texts.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]


def as_texts(offsets: Array, data: Array | bytes) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def without(offsets: Array, data: Array, is_dropped: Array) -> tuple[Array, Array]:
    dropped = np.flatnonzero(is_dropped)
    return (offsets - np.searchsorted(dropped, offsets), data[~is_dropped]) if len(dropped) else (offsets, data)


def occurrences(texts: pa.Array | pa.ChunkedArray, wanted: bytes) -> Array:
    """How many of each text's bytes are among those wanted."""
    offsets, data = bytes_of(texts)
    found = np.flatnonzero(reduce(np.logical_or, (data == byte for byte in wanted)))
    return np.diff(np.searchsorted(found, offsets))


def eight_bytes(data: Array, starts: Array, sizes: Array) -> Array:
    """The first eight bytes of each stretch, as a number whose lowest byte is the first. Zeros follow a shorter one."""
    padded = np.append(data, np.zeros(8, np.uint8))
    overlapping: Array = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    return np.asarray(overlapping[starts] & _LOW_BYTES[np.minimum(sizes, 8)])


def mixed(values: Array) -> Array:
    """SplitMix64's step, which maps 64-bit numbers one to one and makes each bit depend on all."""
    values = values + _GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return np.asarray(values ^ values >> np.uint64(31))


def text_hashes(texts: pa.Array) -> Array:
    """For each text, its size plus the hashes of its pieces of eight bytes, each salted by how much is left."""
    offsets, data = bytes_of(texts)
    sizes = np.diff(offsets)
    counts = (sizes + 7) // 8
    ends = np.cumsum(counts)
    starts = 8 * np.arange(counts.sum()) + np.repeat(offsets[:-1] - 8 * (ends - counts), counts)
    left = np.repeat(offsets[1:], counts) - starts
    salts = mixed(np.arange(sizes.max(initial=0) + 1, dtype=np.uint64))
    sums = np.append(np.uint64(0), np.cumsum(mixed(eight_bytes(data, starts, left) ^ salts[left])))
    return np.asarray(sums[ends] - sums[ends - counts] + sizes.astype(np.uint64))
