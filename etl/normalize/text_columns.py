"""The vectorised form of `folding.fold`, for Arrow columns of text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.buffers import drop_bytes, text_buffers, texts_from_buffers
from oag.etl.kernels.columns import map_distinct, replace_at
from oag.etl.normalize.folding import FOLD_TABLE, transliterate


def fold_column(texts: pa.Array) -> pa.Array:
    """Reduce each text of a column to lower-case ASCII words without punctuation, as `fold` does for one text."""
    offsets, data = _transliterate_buffers(*text_buffers(texts))
    offsets, data = drop_bytes(offsets, data, (data == ord("'")) | (data == ord("`")))
    data = np.frombuffer(data.tobytes().translate(FOLD_TABLE), np.uint8)
    is_space = data == ord(" ")
    return pc.ascii_trim(texts_from_buffers(*drop_bytes(offsets, data, is_space & np.append(True, is_space[:-1]))), " ")


def _transliterate_buffers(offsets: Array, data: Array) -> tuple[Array, Array]:
    """Spell every non-ASCII character of a text column's buffers in ASCII, and return the new `(offsets, data)`.

    The bytes are split into segments, which alternate between a run of ASCII and one other character. The latter are
    replaced, and each offset moves by the bytes gained or lost before it.
    """
    # In UTF-8, the first byte of a multi-byte character is at least 0xC0, and gives its length.
    starts = np.flatnonzero(data >= 0xC0)
    if not len(starts):
        return offsets, data
    sizes = 2 + (data[starts] >= 0xE0) + (data[starts] >= 0xF0)
    boundaries = np.concatenate([[0], np.column_stack([starts, starts + sizes]).ravel(), [len(data)]])
    segments = texts_from_buffers(boundaries, data)
    is_character = np.arange(len(segments)) % 2 == 1
    spellings, spelling_index = map_distinct(segments.filter(is_character), transliterate)
    replacements = pa.array(spellings, pa.string()).take(spelling_index)
    growth = np.append(0, np.cumsum(pc.binary_length(replacements).to_numpy() - sizes))
    _, ascii_data = text_buffers(replace_at(segments, is_character, replacements))
    return offsets + growth[np.searchsorted(starts, offsets)], ascii_data
