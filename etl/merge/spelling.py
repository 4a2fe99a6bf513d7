"""DuckDB expressions that compare spellings and judge their quality. Each function takes and returns SQL."""

from oag.graph.duckdb.connection import sql_literal

_MOJIBAKE = sql_literal("\ufffd|[ÃÂ][\u0080-\u00bf]|â€|\\p{L}\\?\\p{Ll}|&#?\\w+;")


def matches(text: str, pattern: str) -> str:
    """Return SQL that tests whether the regular expression occurs in the SQL expression `text`."""
    return f"regexp_matches({text}, {sql_literal(pattern)})"


def remove_matches(text: str, pattern: str) -> str:
    """Return SQL that deletes every match of the regular expression from the SQL expression `text`."""
    return f"regexp_replace({text}, {sql_literal(pattern)}, '', 'g')"


def letters_only(text: str) -> str:
    """Return SQL that reduces `text` to its unaccented, lower-case letters and digits.

    Spaces are removed first because that is fast, and leaves nothing for the regular expression in most texts.
    """
    return remove_matches(f"replace(plain({text}), ' ', '')", r"[^\p{L}\p{N}]+")


def is_mixed_case(text: str) -> str:
    """Return SQL that tests whether `text` is neither all in capitals nor all in lower case."""
    return f"({text} != upper({text}) AND {text} != lower({text}))"


def is_well_encoded(text: str) -> str:
    """Return SQL that is false if `text` shows a wrong encoding, such as `MÃ¼ller`, `M?ller` or `M&uuml;ller`."""
    return f"(NOT regexp_matches({text}, {_MOJIBAKE}))"
