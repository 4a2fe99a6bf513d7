"""Hashes of text that are the same in every process, unlike Python's `hash`."""

from hashlib import blake2b
from zlib import crc32

import numpy as np
import pyarrow as pa


def stable_hash(*parts: object) -> int:
    """Return a signed 64-bit hash of the parts' string forms."""
    return int.from_bytes(blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True)


def stable_hashes(texts: pa.Array) -> np.ndarray:
    """Return `stable_hash` of each text in a column."""
    digests = [blake2b(text, digest_size=8).digest() for text in texts.cast(pa.binary()).to_pylist()]
    return np.frombuffer(b"".join(digests), ">i8").astype(np.int64)


def to_token(text: str) -> int:
    """Return the token of a word: a 32-bit hash that stands for it in sets of words."""
    return crc32(text.encode())


def to_tokens(texts: pa.Array) -> np.ndarray:
    """Return the 32-bit hash (CRC-32) of each text in a column, as `to_token` does for one word."""
    return np.fromiter(map(crc32, texts.cast(pa.binary()).to_numpy(zero_copy_only=False)), np.int64, len(texts))
