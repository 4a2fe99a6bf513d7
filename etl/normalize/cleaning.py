"""Clean the text values of a record. A missing or meaningless value becomes None."""

import re
import unicodedata
from typing import Any

from oag.etl.normalize.emails import may_contain_email, remove_emails
from oag.etl.normalize.markup import strip_markup
from oag.etl.normalize.types import BadRecord

_MISSING = frozenset({"", "null", "NULL", "Null", "None", "NaN", "N/A", "n/a", "\\N"})
_MISSING_NAMES = frozenset(f"{word} {word}" for word in _MISSING)
"""What a program writes when it joins a missing given name to a missing surname."""
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\ufeff\ud800-\udfff]")
"""Control characters other than white space, soft hyphens, zero-width spaces and surrogates."""


def clean_scalar(value: object) -> str | None:
    """Return a string or number as trimmed text, without invisible characters or e-mail addresses.

    12.0 becomes `12`, since some tools read ids as floats. A list, dict or boolean rejects the record.
    """
    if type(value) is str:
        if not value.isprintable():
            value = _INVISIBLE.sub("", value)
        stripped = (remove_emails(value) if may_contain_email(value) else value).strip()
        return None if stripped in _MISSING else stripped
    if value is None:
        return None
    if type(value) is int:
        return str(value)
    if isinstance(value, bool | list | dict):
        raise BadRecord("wrong_type")
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    return clean_scalar(str(value))


def are_clean_words(items: list[Any]) -> bool:
    """Return whether all the items are words, such as ids, that `clean_scalar` would leave unchanged.

    Testing their concatenation once is much faster than cleaning each of them.
    """
    try:
        joined = "".join(items)
    except TypeError:
        return False
    return joined.isprintable() and " " not in joined and not may_contain_email(joined) and _MISSING.isdisjoint(items)


def clean_text(value: object) -> str | None:
    """Return prose on one line and in Unicode's NFC form, without markup, MAG's escapes or e-mail addresses."""
    if type(value) is not str:
        return None if value is None else clean_scalar(value)
    if value.isalnum() and value.isascii():
        return None if value in _MISSING else value
    if "&" in value or "<" in value or "#" in value:
        value = strip_markup(value if value.isprintable() else _INVISIBLE.sub("", value))
    if not value.isprintable():
        value = " ".join(_INVISIBLE.sub("", value).split())
    if not value.isascii():
        value = unicodedata.normalize("NFC", value)
    if may_contain_email(value):
        value = remove_emails(value)
    value = " ".join(value.split()) if "  " in value else value.strip()
    return None if value in _MISSING else value


def clean_name(value: object) -> str | None:
    """Clean the name of a person or institution, trimming separators left over from a list. It must have a letter."""
    cleaned = clean_text(value)
    if cleaned is None or cleaned in _MISSING_NAMES:
        return None
    cleaned = cleaned.replace("()", "").strip(" ,;|")
    return cleaned if cleaned[:1].isalpha() or any(map(str.isalpha, cleaned)) else None
