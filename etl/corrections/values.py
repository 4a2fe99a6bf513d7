"""The value of a `set` line, such as `country=DE`: parse it, and check it against the column's declaration."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.identifiers import parse_doi, parse_issn, parse_orcid, parse_ror
from oag.etl.normalize.vocabulary import parse_country_name
from oag.graph.schema.declaration import Column
from oag.graph.schema.entities import ENTITY_KINDS, LINKED_KINDS

SETTABLE_COLUMNS = {kind: ENTITY_KINDS[kind].settable_columns for kind in LINKED_KINDS}
MAX_VALUE_LENGTH = 2_000
_ERASED = "digest:"
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), "true") | dict.fromkeys(("false", "no", "n", "0"), "false")
_COUNTRIES_OUTSIDE_ISO = {"uk": "GB", "xk": "XK", "kosovo": "XK", "russia": "RU", "turkey": "TR"}
"""Common names and codes that ISO 3166 lacks."""
_PARSERS: dict[str, tuple[Callable[[str], str | None], str]] = {
    "doi": (parse_doi, "a DOI such as 10.1109/tvcg.2011.185"),
    "orcid": (parse_orcid, "an ORCID such as 0000-0002-1825-0097"),
    "issn": (parse_issn, "an ISSN such as 1077-2626"),
    "ror": (parse_ror, "a ROR id such as 03z77qz90"),
    "country": (
        lambda text: _COUNTRIES_OUTSIDE_ISO.get(text.lower()) or parse_country_name(text),
        "a country's code or English name, such as DE or Germany",
    ),
}
"""For each column of identifiers, the function that normalises a value, and a description of the valid values."""


@dataclass(frozen=True)
class Value:
    """A column, and the value that a `set` line gives it."""

    column: str
    text: str | None
    """The normalised value. It is empty to clear the column, and None if a takedown has erased it."""
    digest: str
    """A digest of the text, by which a line is recognised after its text was erased."""

    @classmethod
    def of(cls, column: str, text: str) -> "Value":
        return cls(column, text, f"{stable_hash(column, text) % 2**64:016x}")

    def __str__(self) -> str:
        return f"{self.column}={_ERASED + self.digest if self.text is None else self.text}"

    def typed(self, kind: str) -> str | int | bool | None:
        """Return the value as it is stored in the table of this kind."""
        column_type = settable_column(kind, self.column).type
        if not self.text:
            return None
        if pa.types.is_boolean(column_type):
            return self.text == "true"
        return int(self.text) if pa.types.is_integer(column_type) else self.text


def settable_column(kind: str, name: str) -> Column:
    """Return the declaration of a column. Raise `ValueError` if corrections cannot set it."""
    if (name := name.strip().lower()) not in SETTABLE_COLUMNS[kind]:
        raise ValueError(f"the column is {name!r}, and must be one of {', '.join(SETTABLE_COLUMNS[kind])}")
    return next(column for column in ENTITY_KINDS[kind].table.columns if column.name == name)


def parse_value(kind: str, name: str, raw: str) -> Value:
    """Normalise a value that a user typed for a column, or raise `ValueError`. Blank text clears the column."""
    column = settable_column(kind, name)
    if erased := re.fullmatch(f"{_ERASED}([0-9a-f]{{16}})", raw.strip()):
        return Value(column.name, None, erased[1])
    if not raw.strip():
        if column.required:
            raise ValueError(f"{column.name} cannot be empty")
        return Value.of(column.name, "")
    if len(raw) > MAX_VALUE_LENGTH:
        raise ValueError(f"{column.name} may have at most {MAX_VALUE_LENGTH:,} characters")
    text, expected = _normalise(column, " ".join(unicodedata.normalize("NFC", clean_scalar(raw) or "").split()))
    if not text or (column.pattern and not re.fullmatch(column.pattern, text)):
        raise ValueError(f"{column.name} is {raw.strip()!r}, and must be {expected}")
    return Value.of(column.name, text)


def _normalise(column: Column, text: str) -> tuple[str | None, str]:
    """Return the value in its stored form, or None if it is invalid, and a description of the valid values."""
    if column.name in _PARSERS:
        parse, expected = _PARSERS[column.name]
        return parse(text), expected
    if column.values:
        return text.lower() if text.lower() in column.values else None, f"one of {', '.join(column.values)}"
    if pa.types.is_boolean(column.type):
        return _BOOLEANS.get(text.lower()), "yes or no"
    if column.between:
        (low, high), number = column.between, re.fullmatch(r"0*([0-9]{1,9})(?:\.0)?", text)
        is_valid = number and low <= int(number[1]) and (high is None or int(number[1]) <= high)
        return number[1] if number and is_valid else None, f"a whole number from {low} to {high}"
    return text, "text, or empty to clear it"
