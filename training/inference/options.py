"""Parse and check the arguments that users pass to a model. This module imports no torch, so `--help` stays fast."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from oag.errors import InputError
from oag.training.model.papers import KEYS, EntityType, Paper

KINDS = {kind.name.lower(): kind for kind in EntityType if kind != EntityType.TEXT}
PROMPTS = {
    EntityType.FIELD: "Field of study:",
    EntityType.VENUE: "Journal or Venue:",
    EntityType.AFFILIATION: "Affiliations:",
    EntityType.AUTHOR: "Authors:",
}
"""The default prompts. The first three are from the OAG-BERT paper."""
METHODS = ("auto", "vectors", "tokens")
"""The ways of ranking candidates."""
Row = Mapping[str, Any]


def parse_kind(text: str) -> EntityType:
    """Parse a kind of entity, such as `venue` or `Authors`."""
    if (name := str(text).strip().lower().removesuffix("s")) not in KINDS:
        raise InputError(f"{text!r} is not a kind of entity: use {', '.join(KINDS)}")
    return KINDS[name]


def parse_parts(parts: str | Iterable[str]) -> list[str]:
    """Parse the parts of a paper to hide, from a string such as `abstract, Author` or from a list."""
    words = re.findall(r"[^\s,;]+", parts if isinstance(parts, str) else ",".join(parts))
    by_singular = {key.removesuffix("s"): key for key in KEYS}
    if unknown := [word for word in words if word.lower().removesuffix("s") not in by_singular]:
        raise InputError(f"{unknown[0]!r} is not a part of a paper: use {', '.join(KEYS)}")
    keys = [key for stem, key in by_singular.items() if stem in {word.lower().removesuffix("s") for word in words}]
    if len(keys) == len(KEYS):
        raise InputError("without all those parts, nothing is left of a paper")
    return keys


def check_range(name: str, value: float, minimum: float, maximum: float = math.inf) -> None:
    """Raise `InputError` unless `value` is finite and between the bounds, inclusive. `name` begins the message."""
    if not (minimum <= value <= maximum and math.isfinite(value)):
        bounds = f"at least {minimum:,g}" if maximum == math.inf else f"from {minimum:,g} to {maximum:,}"
        raise InputError(f"{name} must be {bounds}, not {value}")


def parse_papers(rows: Iterable[Row], without: str | Iterable[str] = ()) -> Iterator[Paper]:
    """Lazily convert a user's dicts to papers, leaving out the parts in `without`."""
    if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
        raise InputError('expected a list of papers, such as [{"title": "…"}]')
    hidden = dict.fromkeys(parse_parts(without))
    return (_parse_paper(number, row, hidden) for number, row in enumerate(rows))


def _parse_paper(number: int, row: object, hidden: Row) -> Paper:
    """Convert one dict. It is validated whole, before the parts in `hidden` are blanked."""
    if not isinstance(row, Mapping):
        raise InputError(f'paper {number} must be a dict, such as {{"title": "…"}}, not {type(row).__name__}')
    try:
        paper = Paper.from_row(row)
        return Paper.from_row({**row, **hidden}) if hidden else paper
    except InputError as error:
        raise InputError(f"paper {number}: {error}") from None


def parse_names(argument: str, names: Iterable[str]) -> list[str]:
    """Return the names as a list. Refuse a single string, or items that are not strings."""
    items = list(names)
    if isinstance(names, str) or not all(isinstance(name, str) for name in items):
        raise InputError(f"{argument} must be a list of names")
    return items
