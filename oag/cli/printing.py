"""Stream rows to standard output as a table, CSV or JSON."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain, count, islice
from typing import Any

from oag.graph.export.spreadsheets import escape_formula

FORMATS = ("table", "csv", "json")
WIDTH_SAMPLE_ROWS = 200
Rows = Iterable[Sequence[Any]]


def write_rows(output_format: str, columns: Sequence[str], rows: Rows) -> None:
    """Print the rows in one of the `FORMATS`, without keeping them all in memory."""
    rest = iter(rows)
    first = list(islice(rest, 1))  # Read one row first, so that an input error comes before any output.
    {"table": _write_table, "csv": _write_csv, "json": _write_json}[output_format](columns, chain(first, rest))


def _write_table(columns: Sequence[str], rows: Rows) -> None:
    """Print aligned columns. Only the first rows set the widths, so that the rest can be streamed."""
    texts = ([display_text(value) for value in row] for row in chain([columns], rows))
    first = list(islice(texts, WIDTH_SAMPLE_ROWS))
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    for row in chain(first, texts):
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def display_text(value: object) -> str:
    """Format a value for a terminal. Control characters become spaces."""
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return "".join(character if character.isprintable() else " " for character in text)


def _write_csv(columns: Sequence[str], rows: Rows) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_cell, row) for row in chain([columns], rows))


def _csv_cell(value: object) -> object:
    """Return a value for a CSV cell: lists, dicts and Booleans as JSON, and text that looks like a formula escaped."""
    if isinstance(value, list | dict | bool):
        return as_json(value)
    return escape_formula(value) if isinstance(value, str) else value


def as_json(value: object) -> str:
    """Return a value as JSON. A decimal becomes a number, and any other type that JSON lacks becomes text."""

    def convert(item: object) -> object:
        return float(item) if isinstance(item, Decimal) else str(item)

    return json.dumps(_replace_nan(value), ensure_ascii=False, default=convert)


def _replace_nan(value: object) -> object:
    """Replace NaN and infinity, which JSON lacks, by None at any depth."""
    if isinstance(value, dict):
        return {str(key): _replace_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_replace_nan, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_json(columns: Sequence[str], rows: Rows) -> None:
    """Print one array, with one object on each line. Repeated column names are numbered: `a`, `a_1`."""
    names: list[str] = []
    for name in columns:
        unused = (numbered for number in count(1) if (numbered := f"{name}_{number}") not in (*names, *columns))
        names.append(next(unused) if name in names else name)
    prefix = "["
    for row in rows:
        sys.stdout.write(prefix + as_json(dict(zip(names, row, strict=True))))
        prefix = ",\n"
    print("[]" if prefix == "[" else "]")
