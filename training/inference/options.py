"""The words and numbers that users give, checked. It imports no torch, so that `--help` is quick."""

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
"""The first three are the paper's."""
Row = Mapping[str, Any]


def kind_of(written: str) -> EntityType:
    if (name := str(written).strip().lower().removesuffix("s")) not in KINDS:
        raise InputError(f"{written!r} is no kind of entity: use {', '.join(KINDS)}")
    return KINDS[name]


def keys_of(written: str | Iterable[str]) -> list[str]:
    """Parts of a paper, from `abstract, Author` or a list."""
    words = re.findall(r"[^\s,;]+", written if isinstance(written, str) else ",".join(written))
    known = {key.removesuffix("s"): key for key in KEYS}
    if strange := [word for word in words if word.lower().removesuffix("s") not in known]:
        raise InputError(f"{strange[0]!r} is no part of a paper: use {', '.join(KEYS)}")
    keys = [key for stem, key in known.items() if stem in {word.lower().removesuffix("s") for word in words}]
    if len(keys) == len(KEYS):
        raise InputError("without all those parts, nothing is left of a paper")
    return keys


def within(name: str, value: float, least: float, most: float = math.inf) -> None:
    if not (least <= value <= most and math.isfinite(value)):
        bounds = f"at least {least:,g}" if most == math.inf else f"from {least:,g} to {most:,}"
        raise InputError(f"{name} must be {bounds}, not {value}")


def papers_of(rows: Iterable[Row], without: str | Iterable[str] = ()) -> Iterator[Paper]:
    if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
        raise InputError('this takes a list of papers, such as [{"title": "…"}]')
    left_out = dict.fromkeys(keys_of(without))
    return (_paper(number, row, left_out) for number, row in enumerate(rows))


def _paper(number: int, row: object, left_out: Row) -> Paper:
    if not isinstance(row, Mapping):
        raise InputError(f'paper {number} must be a dict, such as {{"title": "…"}}, not {type(row).__name__}')
    try:
        paper = Paper.of(row)
        return Paper.of({**row, **left_out}) if left_out else paper
    except InputError as error:
        raise InputError(f"paper {number}: {error}") from None


def names_of(what: str, names: Iterable[str]) -> list[str]:
    listed = list(names)
    if isinstance(names, str) or not all(isinstance(name, str) for name in listed):
        raise InputError(f"{what} must be a list of names")
    return listed
