"""Stem and hash the words of folded texts with NumPy alone.

A word is represented by its *prefix*: its first eight letters packed into one 64-bit integer, with the first letter in
the lowest byte and zeros after the last.
"""

from itertools import takewhile
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.buffers import load_uint64, text_buffers
from oag.etl.kernels.columns import to_mask
from oag.etl.normalize.folding import STOP_WORDS

_STOP_WORDS = pa.array(sorted(int.from_bytes(word.encode(), "little") for word in STOP_WORDS), pa.uint64())
_CRC_TABLE = np.array([crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.uint32)


def word_prefixes(texts: pa.Array) -> tuple[Array, Array]:
    """Return the row of every word in `texts`, and its first eight letters packed into a 64-bit integer."""
    offsets, data = text_buffers(texts)
    is_boundary = np.append(True, data == ord(" "))  # A word begins after a space, and at the start of a text.
    is_boundary[offsets] = True
    bounds = np.flatnonzero(is_boundary)
    sizes = np.diff(bounds) - (data[bounds[1:] - 1] == ord(" "))
    rows = np.repeat(np.arange(len(texts)), np.diff(np.searchsorted(bounds, offsets)))
    return rows, load_uint64(data, bounds[:-1], sizes)


def is_stop_word(prefixes: Array) -> Array:
    """Return which words are stop words. These are shorter than eight letters, so the prefix is enough to tell."""
    return to_mask(pc.is_in(prefixes, _STOP_WORDS))


def is_longer_than(prefixes: Array, length: int) -> Array:
    """Return which words have more than `length` letters."""
    return prefixes >= 1 << 8 * length


def truncate_words(prefixes: Array, length: int) -> Array:
    """Cut each word to its first `length` letters."""
    return prefixes & np.uint64((1 << 8 * length) - 1)


def strip_final(prefixes: Array, letter: str) -> Array:
    """Remove any run of `letter` from the end of each word, as `str.rstrip` does."""
    stripped, is_kept = prefixes.copy(), np.zeros(len(prefixes), bool)
    for letters in _letters_by_position(stripped)[::-1]:
        is_kept |= (letters != 0) & (letters != ord(letter))
        letters *= is_kept
    return stripped


def hash_words(prefixes: Array) -> Array:
    """Return the CRC-32 of each word, the same value that `zlib.crc32` gives for its letters."""
    crc = np.full(len(prefixes), 0xFFFFFFFF, np.uint32)
    for letters in takewhile(np.any, _letters_by_position(prefixes)):
        crc = np.where(letters, _CRC_TABLE.take(crc.astype(np.uint8) ^ letters) ^ crc >> 8, crc)
    return (~crc).astype(np.int64)


def _letters_by_position(prefixes: Array) -> Array:
    """Return a writable view whose row n has letter n of every word."""
    return prefixes.view(np.uint8).reshape(-1, 8).T
