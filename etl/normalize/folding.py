"""Text as the linker compares it."""

import re
from functools import lru_cache
from hashlib import blake2b

from anyascii import anyascii

_FOREIGN = re.compile(r"[^\0-\x7f]")
_IDEOGRAPH = re.compile(r"([\u3400-\u9fff\uac00-\ud7af])")
WORD_BYTES = bytes(code if bytes([code]).isalnum() else ord(" ") for code in range(256)).lower()

STOP_WORDS = frozenset(
    {"a", "an", "and", "are", "as", "at", "by", "de", "for", "from", "in", "into", "is", "its", "of", "on", "or", "the"}
    | {"to", "via", "with"}
)


@lru_cache(maxsize=100_000)
def transliterated(character: str) -> str:
    return anyascii(_IDEOGRAPH.sub(r" \1 ", character))


def fold(text: str | None) -> str:
    """Lower-case ASCII words, one space apart. Other scripts are transliterated, a word for each ideograph."""
    if not text:
        return ""
    if not text.isascii():
        text = _FOREIGN.sub(lambda found: transliterated(found[0]), text)
    return b" ".join(text.encode().translate(WORD_BYTES, b"'`").split()).decode()


def key(*parts: object) -> int:
    """A 64-bit hash that is the same in every process."""
    return int.from_bytes(blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True)
