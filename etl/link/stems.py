"""The words of folded texts as numbers. A word's *start* is its first eight letters, the first in the lowest byte."""

from itertools import takewhile
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.buffers import bytes_of, eight_bytes
from oag.etl.kernels.columns import holds
from oag.etl.normalize.folding import STOP_WORDS

_STOP_WORDS = pa.array(sorted(int.from_bytes(word.encode(), "little") for word in STOP_WORDS), pa.uint64())
_CRC_STEPS = np.array([crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.uint32)


def word_starts(texts: pa.Array) -> tuple[Array, Array]:
    """The row and the start of each word, flat."""
    offsets, data = bytes_of(texts)
    opens = np.append(True, data == ord(" "))
    opens[offsets] = True
    bounds = np.flatnonzero(opens)
    sizes = np.diff(bounds) - (data[bounds[1:] - 1] == ord(" "))
    rows = np.repeat(np.arange(len(texts)), np.diff(np.searchsorted(bounds, offsets)))
    return rows, eight_bytes(data, bounds[:-1], sizes)


def is_stop_word(starts: Array) -> Array:
    """No stop word is so long that its start is another word's."""
    return holds(pc.is_in(starts, _STOP_WORDS))


def is_longer(starts: Array, length: int) -> Array:
    return starts >= 1 << 8 * length


def stems(starts: Array, length: int) -> Array:
    return starts & np.uint64((1 << 8 * length) - 1)


def without_final(starts: Array, letter: str) -> Array:
    """As `str.rstrip`."""
    stripped, has_ended = starts.copy(), np.zeros(len(starts), bool)
    for letters in _letters(stripped)[::-1]:
        has_ended |= (letters != 0) & (letters != ord(letter))
        letters *= has_ended
    return stripped


def stem_tokens(starts: Array) -> Array:
    """`token` of each: CRC-32, a letter at a time."""
    crc = np.full(len(starts), 0xFFFFFFFF, np.uint32)
    for letters in takewhile(np.any, _letters(starts)):
        crc = np.where(letters, _CRC_STEPS.take(crc.astype(np.uint8) ^ letters) ^ crc >> 8, crc)
    return (~crc).astype(np.int64)


def _letters(starts: Array) -> Array:
    """A view, with a row for each place in a word."""
    return starts.view(np.uint8).reshape(-1, 8).T
