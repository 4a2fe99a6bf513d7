"""The model's view of a paper: its text, and the names of its entities."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum
from functools import lru_cache
from itertools import compress
from typing import Any

from oag.errors import InputError

KEYS = ("title", "abstract", "venue", "authors", "fields", "affiliations")
"""The parts of a paper that the model can read."""


class EntityType(IntEnum):
    """The rows of the type embedding, numbered as in the released OAG-BERT. Saved models depend on the numbers."""

    TEXT = 0
    AUTHOR = 1
    VENUE = 2
    AFFILIATION = 3
    FIELD = 4


LIST_KEYS = {EntityType.AUTHOR: "authors", EntityType.FIELD: "fields", EntityType.AFFILIATION: "affiliations"}
"""The parts of a paper that are lists, in the order in which the model reads them after the venue."""


def kind_names(is_present: Iterable[bool]) -> list[str]:
    """Return the names of the kinds of entity, such as `venue`, that are flagged in one value for each type."""
    return [kind.name.lower() for kind in compress(EntityType, is_present) if kind != EntityType.TEXT]


@dataclass(frozen=True)
class Paper:
    """A paper's text, and the names of its entities by type."""

    text: str
    """The title, then the abstract."""
    entities: dict[EntityType, list[str]]

    @property
    def is_empty(self) -> bool:
        return not self.text.strip() and not any(self.entities.values())

    @classmethod
    def of_name(cls, kind: EntityType, name: str) -> "Paper":
        """Return one entity as an adapter model reads it alone. Its name is also the text, unless it is a person's."""
        return cls("" if kind == EntityType.AUTHOR else name, {kind: [name]})

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Paper":
        """Read a shard's row or a user's dict. An entity is given as its name, or as a mapping with a `name` key."""
        _check_keys(tuple(row))
        text = " ".join(_names("title", [row.get("title")]) + _names("abstract", [row.get("abstract")]))
        venue = {EntityType.VENUE: _names("venue", [row.get("venue")])}
        return cls(text, venue | {kind: _names(key, row.get(key)) for kind, key in LIST_KEYS.items()})


@lru_cache(maxsize=64)
def _check_keys(keys: tuple[object, ...]) -> None:
    """Refuse a key that looks like a misspelling of one of `KEYS`. Other unknown keys are ignored."""
    missing = [key for key in KEYS if key not in keys]
    for key in keys:
        if key not in KEYS and (matches := get_close_matches(str(key).lower(), missing, n=1, cutoff=0.9)):
            raise InputError(f"{key!r} is not a key of a paper: did you mean {matches[0]!r}?")
    if keys and len(missing) == len(KEYS):
        raise InputError(f"none of its keys is recognised: use {', '.join(KEYS)}")


def _is_missing(value: object) -> bool:
    """Return whether a value is None or NaN."""
    # A data frame's empty cell arrives as NaN.
    return value is None or (isinstance(value, float) and math.isnan(value))


def _names(key: str, values: Any) -> list[str]:
    """Return the names in a list, without the missing ones. `key` names the list in error messages."""
    if _is_missing(values):
        return []
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{key} must be a list of names, not {type(values).__name__}")
    names = []
    for value in values:
        name = value["name"] if isinstance(value, Mapping) and "name" in value else value
        if isinstance(name, str):
            names.append(name)
        elif not _is_missing(name):
            raise InputError(f"{key} must contain text, not {type(name).__name__}")
    return names
