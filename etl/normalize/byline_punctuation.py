"""Repairs to the punctuation of a byline, so that it can be split at its separators."""

import re

_ELLIPSIS = re.compile(r"â ?[€?] ?¦")
"""Its UTF-8 bytes, read in the Windows encoding."""
_QUOTES = re.compile(r'^\s*"+|"+[\s.,]*$')
_FULL_STOP = re.compile(r"(?<=[^\W\d_]{2})(?<!\b[js]r)(?<!\bal)(?<!\binc)(?<!\bltd)\.[\s,]*$", re.IGNORECASE)
_CUT_OFF = re.compile(r"(?:;|\sand)\s+[^\W\d_]\.?$")
_NO_GIVEN_NAME = re.compile(r", null(?=\s+and\s|\s*;|$)")
_SUFFIX_OF_SURNAME = re.compile(r"(?:^|(?<=[,;&] )|(?<= and ))([^\s,;.]+) ([JS]r\.),(?= [^\W\d_]\b)")
_AND = re.compile(r"\s+and\s+")
_INITIAL = r"[^\W\d_]\."
_GLUED_NAME = re.compile(
    rf"([^\s.,;][^.,;]{{1,80}}?) (?:([JS]r\.) )?({_INITIAL}(?:[ -]?{_INITIAL})*+)"
    r"(?:,? ([JS]r\.|I[IV]I?|2nd|3rd))?(?=\w|'|$)"
)


def repaired(written: str) -> str:
    """The byline without stray marks, and with a semicolon between names where its style leaves that unclear."""
    written = _NO_GIVEN_NAME.sub("", _QUOTES.sub("", _ELLIPSIS.sub("", written))).strip()
    written = _SUFFIX_OF_SURNAME.sub(r"\1, \2,", _FULL_STOP.sub("", _CUT_OFF.sub("", written)))
    return _unglued(written) or _bibtex_list(written) or written


def _unglued(written: str) -> str | None:
    """`Tamm A.Li B. C.` is what remains of a list whose line breaks were dropped."""
    names = list(_GLUED_NAME.finditer(written)) if ";" not in written else []
    if len(names) < 2 or "," in _GLUED_NAME.sub("", written):
        return None
    return _GLUED_NAME.sub(lambda name: f"{name[1]}, {name[3]}, {name[2] or name[4] or ''};", written)


def _bibtex_list(written: str) -> str | None:
    """Where `and` stands between all the names, a comma can only follow a surname."""
    parts = _AND.split(written.removesuffix(" and others"))
    is_list = len(parts) > 2 and ";" not in written and all(part.count(",") <= 2 for part in parts)
    return "; ".join(parts) if is_list and not any(part.endswith(",") for part in parts) else None
