"""Read the members of a JSON record, any of which may be absent, null or of an unexpected shape."""

import json
from collections.abc import Iterable
from typing import Any

from oag.etl.normalize.cleaning import clean_scalar
from oag.etl.normalize.types import BadRecord

JsonObject = dict[str, Any]

_DECODER = json.JSONDecoder(strict=False)


def decode_json(raw: str) -> Any:
    """Decode JSON as `json.loads(raw, strict=False)` does, but faster, since that makes a new decoder each time."""
    if raw[:1] == "{" and raw[-1] == "}":
        value, end = _DECODER.raw_decode(raw)
        if end == len(raw):
            return value
    return _DECODER.decode(raw)


def parse_object(raw: str) -> JsonObject:
    """Parse the text of a JSON object, with its keys in lower case. Raise `BadRecord` for any other text."""
    try:
        record = decode_json(raw)
    except ValueError:
        raise BadRecord("bad_json") from None
    if not isinstance(record, dict):
        raise BadRecord("not_an_object")
    return as_object(record)


def as_object(value: object) -> JsonObject:
    """Return an object with its keys in lower case, or an empty one for an absent value. Reject any other value."""
    if isinstance(value, dict):
        keys = "".join(value)
        if keys.islower() and keys.isidentifier():
            return value
        return {key.strip().lower(): member for key, member in value.items()}
    if value != [] and clean_scalar(value) is not None:
        raise BadRecord("wrong_type")
    return {}


def as_list(value: object, separator: str | None = None) -> list[Any]:
    """Return a value as a list. A list may also be written as its only item, or as text with a `separator`."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        return [value]
    scalar = clean_scalar(value)
    return [] if scalar is None else scalar.split(separator) if separator else [scalar]


def as_objects(value: object) -> list[JsonObject]:
    """Return a value as a list of objects, allowing for the same shapes as `as_list` and `as_object`."""
    return list(map(as_object, as_list(value)))


def as_bool(value: object) -> bool | None:
    """Return a Boolean, which may be written as text. Any other value gives None."""
    return {"true": True, "false": False}.get(str(value).lower())


def lower_text(value: object) -> str:
    """Return a scalar as text in lower case, or an empty string if it is absent."""
    return (clean_scalar(value) or "").lower()


def first_present(items: Iterable[str | None]) -> str | None:
    """Return the first non-empty item, or None."""
    return next(filter(None, items), None)


def distinct(items: Iterable[str | None]) -> list[str]:
    """Return the non-empty items in their order, without repeats."""
    return list(dict.fromkeys(filter(None, items)))
