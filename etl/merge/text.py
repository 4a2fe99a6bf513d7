"""SQL that compares and judges spellings."""

from oag.graph.duckdb.connection import literal

_BROKEN = literal("\ufffd|[ÃÂ][\u0080-\u00bf]|â€|\\p{L}\\?\\p{Ll}|&#?\\w+;")


def has(text: str, pattern: str) -> str:
    return f"regexp_matches({text}, {literal(pattern)})"


def without(text: str, pattern: str) -> str:
    return f"regexp_replace({text}, {literal(pattern)}, '', 'g')"


def letters(text: str) -> str:
    """Only the plain letters and digits. Spaces go first, since most texts then have nothing left to replace."""
    return without(f"replace(plain({text}), ' ', '')", r"[^\p{L}\p{N}]+")


def is_cased(text: str) -> str:
    """Neither all in capitals nor all in lower case."""
    return f"({text} != upper({text}) AND {text} != lower({text}))"


def is_intact(text: str) -> str:
    """Free of the traces of a wrong encoding: `MÃ¼ller`, `M?ller`, `M&uuml;ller`."""
    return f"(NOT regexp_matches({text}, {_BROKEN}))"
