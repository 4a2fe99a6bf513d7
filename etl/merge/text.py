"""Native expressions that compare and judge spellings."""

import unicodedata

from pyspark.sql import Column
from pyspark.sql import functions as F

# Member names in stored registries are made with this table, so changing it changes the registry's format.
_PLAIN = {
    letter: base
    for letter in map(chr, (*range(0xE0, 0x250), *range(0x1E00, 0x1F00)))
    if letter.islower() and (base := unicodedata.normalize("NFD", letter)[0]).isascii()
} | dict(zip("øłđðıħ", "olddih", strict=True))


def plain(text: Column) -> Column:
    """Lower case, with Latin letters stripped of their accents."""
    lower = F.lower(text)
    stripped = F.regexp_replace(F.translate(lower, "".join(_PLAIN), "".join(_PLAIN.values())), "[\u0300-\u036f]", "")
    return F.when(F.octet_length(text) == F.length(text), lower).otherwise(stripped)


def letters(text: Column) -> Column:
    """Only the plain letters and digits."""
    return F.regexp_replace(plain(text), r"[^\p{L}\p{N}]+", "")


def is_cased(text: Column) -> Column:
    """Neither all in capitals nor all in lower case."""
    return (text != F.upper(text)) & (text != F.lower(text))


def is_intact(text: Column) -> Column:
    """Free of the traces of a wrong encoding: `MÃ¼ller`, `M?ller`, `M&uuml;ller`."""
    return ~text.rlike("\ufffd|[ÃÂ][\u0080-\u00bf]|â€|\\p{L}\\?\\p{Ll}|&#?\\w+;")
