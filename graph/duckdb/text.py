"""DuckDB expressions that normalise text for comparison. Each function takes and returns SQL."""


def unaccented(text: str) -> str:
    """Lower-case the text and remove its accents."""
    return f"lower(strip_accents({text}))"


def alphanumeric(text: str) -> str:
    """Keep only the unaccented letters and digits: `Über-Graphs 2` becomes `ubergraphs2`."""
    return rf"regexp_replace({unaccented(text)}, '[^\pL\pN]', '', 'g')"


def single_spaced(text: str, separators: str = r"[^\pL\pN]") -> str:
    """Unaccent the text, and replace each run of `separators` by one space: `Über-Graphs` becomes `uber graphs`."""
    return f"trim(regexp_replace({unaccented(text)}, '{separators}+', ' ', 'g'))"
