"""Text that a spreadsheet would run as a formula gets a leading apostrophe."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def as_text_sql(expression: str) -> str:
    """The same, for DuckDB."""
    starts = ", ".join(str(ord(start)) for start in FORMULA_STARTS)
    return f"CASE WHEN unicode({expression}) IN ({starts}) THEN '''' || {expression} ELSE {expression} END"
