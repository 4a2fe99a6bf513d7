"""The parts of a JSON record, whichever of them are absent, null or in another shape."""

import json
from collections.abc import Iterable
from typing import Any

from oag.etl.normalize.values import BadRecord, plain

Members = dict[str, Any]

_DECODER = json.JSONDecoder(strict=False)


def decoded(raw: str) -> Any:
    """As `json.loads(raw, strict=False)`, which would make a new decoder each time."""
    if raw[:1] == "{" and raw[-1] == "}":
        value, end = _DECODER.raw_decode(raw)
        if end == len(raw):
            return value
    return _DECODER.decode(raw)


def loaded(raw: str) -> Members:
    try:
        record = decoded(raw)
    except ValueError:
        raise BadRecord("bad_json") from None
    if not isinstance(record, dict):
        raise BadRecord("not_an_object")
    return members(record)


def members(value: object) -> Members:
    """An object with its keys in lower case. An absent one is empty."""
    if isinstance(value, dict):
        keys = "".join(value)
        if keys.islower() and keys.isidentifier():
            return value
        return {key.strip().lower(): member for key, member in value.items()}
    if value != [] and plain(value) is not None:
        raise BadRecord("wrong_type")
    return {}


def listed(value: object, separator: str | None = None) -> list[Any]:
    """A list, which may be written as its only item, or as text with a separator."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        return [value]
    written = plain(value)
    return [] if written is None else written.split(separator) if separator else [written]


def objects(value: object) -> list[Members]:
    return list(map(members, listed(value)))


def distinct(found: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, found)))
