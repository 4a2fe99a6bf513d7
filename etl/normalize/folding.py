"""Fold text for comparison: reduce it to lower-case ASCII words, without accents or punctuation."""

import re
from functools import lru_cache

from anyascii import anyascii

_NON_ASCII = re.compile(r"[^\0-\x7f]")
_IDEOGRAPH = re.compile(r"([\u3400-\u9fff\uac00-\ud7af])")
FOLD_TABLE = bytes(code if bytes([code]).isalnum() else ord(" ") for code in range(256)).lower()
"""A table for `bytes.translate` that puts letters in lower case, keeps digits, and makes every other byte a space."""

STOP_WORDS = frozenset("a an and are as at by de for from in into is its of on or the to via with".split())


@lru_cache(maxsize=100_000)
def transliterate(character: str) -> str:
    """Return a character's ASCII spelling. A Chinese character or Korean syllable becomes a word of its own."""
    return anyascii(_IDEOGRAPH.sub(r" \1 ", character))


def fold(text: str | None) -> str:
    """Return the text as lower-case ASCII words, separated by single spaces.

    Other scripts are transliterated, and apostrophes are dropped: `O'Brien–Müller` gives `obrien muller`.
    """
    if not text:
        return ""
    if not text.isascii():
        text = _NON_ASCII.sub(lambda match: transliterate(match[0]), text)
    return b" ".join(text.encode().translate(FOLD_TABLE, b"'`").split()).decode()
