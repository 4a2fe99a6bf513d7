"""Repair the punctuation of an author list, so that it can be split at its separators."""

import re

_GARBLED_ELLIPSIS = re.compile(r"â ?[€?] ?¦")
"""The UTF-8 bytes of `…`, decoded as Windows-1252."""
_OUTER_QUOTES = re.compile(r'^\s*"+|"+[\s.,]*$')
_FINAL_FULL_STOP = re.compile(r"(?<=[^\W\d_]{2})(?<!\b[js]r)(?<!\bal)(?<!\binc)(?<!\bltd)\.[\s,]*$", re.IGNORECASE)
"""A full stop at the end of the list, unless it follows an initial or an abbreviation."""
_TRUNCATED_NAME = re.compile(r"(?:;|\sand)\s+[^\W\d_]\.?$")
"""The final name of a list that was truncated after that name's first letter."""
_NO_GIVEN_NAME = re.compile(r", null(?=\s+and\s|\s*;|$)")
_SUFFIX_OF_SURNAME = re.compile(r"(?:^|(?<=[,;&] )|(?<= and ))([^\s,;.]+) ([JS]r\.),(?= [^\W\d_]\b)")
"""`Tamm Jr., A.`, where the suffix comes before the comma that ends the surname."""
_AND = re.compile(r"\s+and\s+")
_INITIAL = r"[^\W\d_]\."
_JOINED_NAME = re.compile(
    rf"([^\s.,;][^.,;]{{1,80}}?) (?:([JS]r\.) )?({_INITIAL}(?:[ -]?{_INITIAL})*+)"
    r"(?:,? ([JS]r\.|I[IV]I?|2nd|3rd))?(?=\w|'|$)"
)
"""A surname, an optional suffix, initials and an optional suffix, followed directly by the next name or the end."""


def repair_punctuation(byline: str) -> str:
    """Return an author list without stray marks, and with semicolons between the names if its style is ambiguous."""
    byline = _NO_GIVEN_NAME.sub("", _OUTER_QUOTES.sub("", _GARBLED_ELLIPSIS.sub("", byline))).strip()
    byline = _SUFFIX_OF_SURNAME.sub(r"\1, \2,", _FINAL_FULL_STOP.sub("", _TRUNCATED_NAME.sub("", byline)))
    return _separate_joined_names(byline) or _separate_bibtex_names(byline) or byline


def _separate_joined_names(byline: str) -> str | None:
    """Add separators to a list that lost its line breaks, such as `Tamm A.Li B. C.`. Return None for any other list."""
    names = list(_JOINED_NAME.finditer(byline)) if ";" not in byline else []
    if len(names) < 2 or "," in _JOINED_NAME.sub("", byline):
        return None
    return _JOINED_NAME.sub(lambda name: f"{name[1]}, {name[3]}, {name[2] or name[4] or ''};", byline)


def _separate_bibtex_names(byline: str) -> str | None:
    """Put semicolons in a list that has `and` between all its names, as BibTeX does. Return None for any other list.

    In such a list, a comma can only follow a surname.
    """
    parts = _AND.split(byline.removesuffix(" and others"))
    is_list = len(parts) > 2 and ";" not in byline and all(part.count(",") <= 2 for part in parts)
    return "; ".join(parts) if is_list and not any(part.endswith(",") for part in parts) else None
