"""DuckDB expressions that normalise text for comparison. Each function takes and returns SQL."""


def unaccented(text: str) -> str:
    """Return SQL that lower-cases the expression `text` and removes its accents."""
    return f"lower(strip_accents({text}))"


def alphanumeric(text: str) -> str:
    """Return SQL that keeps only unaccented letters and digits: `Über-Graphs 2` becomes `ubergraphs2`."""
    return rf"regexp_replace({unaccented(text)}, '[^\pL\pN]', '', 'g')"


def single_spaced(text: str, separators: str = r"[^\pL\pN]") -> str:
    """Return SQL that unaccents a text and makes each run of `separators` a space: `Über-Graph` gives `uber graph`."""
    return f"trim(regexp_replace({unaccented(text)}, '{separators}+', ' ', 'g'))"
