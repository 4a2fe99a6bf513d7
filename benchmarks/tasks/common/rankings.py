"""Submissions in which each question has a ranked list."""

from collections.abc import Iterable
from typing import Any

from oag.benchmarks.reading import Row, document, is_json, lines, words
from oag.graph.lake.locations import Location


def read_rankings(file: Location) -> Iterable[tuple[Any, Any]]:
    """A JSON object of lists, or lines of `key item item ...`."""
    if is_json(file):
        return list(document(file, Row).items())
    return [(found[0], found[1:]) for _, line in lines(file) if (found := words(line))]


def as_lines(keys: Iterable[str], rankings: Iterable[list[str]]) -> str:
    return "".join(" ".join([key, *items]) + "\n" for key, items in zip(keys, rankings, strict=True))
