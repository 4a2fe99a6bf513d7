"""The vectorised form of `folding.fold`, for Arrow columns of text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.buffers import as_texts, bytes_of, without
from oag.etl.kernels.columns import each_distinct, replaced
from oag.etl.normalize.folding import WORD_BYTES, transliterated


def folded(texts: pa.Array) -> pa.Array:
    """`fold` of each."""
    offsets, data = _in_ascii(*bytes_of(texts))
    offsets, data = without(offsets, data, (data == ord("'")) | (data == ord("`")))
    data = np.frombuffer(data.tobytes().translate(WORD_BYTES), np.uint8)
    is_space = data == ord(" ")
    return pc.ascii_trim(as_texts(*without(offsets, data, is_space & np.append(True, is_space[:-1]))), " ")


def _in_ascii(offsets: Array, data: Array) -> tuple[Array, Array]:
    """The bytes are cut around each foreign character, and joined again with its transliteration in its place."""
    starts = np.flatnonzero(data >= 0xC0)
    if not len(starts):
        return offsets, data
    sizes = 2 + (data[starts] >= 0xE0) + (data[starts] >= 0xF0)
    pieces = as_texts(np.concatenate([[0], np.column_stack([starts, starts + sizes]).ravel(), [len(data)]]), data)
    is_foreign = np.arange(len(pieces)) % 2 == 1
    spellings, which = each_distinct(pieces.filter(is_foreign), transliterated)
    spelt = pa.array(spellings, pa.string()).take(which)
    growth = np.append(0, np.cumsum(pc.binary_length(spelt).to_numpy() - sizes))
    return offsets + growth[np.searchsorted(starts, offsets)], bytes_of(replaced(pieces, is_foreign, spelt))[1]
