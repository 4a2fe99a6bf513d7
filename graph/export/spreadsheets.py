"""Keep a spreadsheet from running the text of a CSV cell as a formula."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def escape_formula(text: str) -> str:
    """Put an apostrophe before the text if it starts like a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def escape_formula_sql(expression: str) -> str:
    """Return DuckDB SQL that puts an apostrophe before a text that starts like a formula."""
    starts = ", ".join(str(ord(start)) for start in FORMULA_STARTS)
    return f"CASE WHEN unicode({expression}) IN ({starts}) THEN '''' || {expression} ELSE {expression} END"
