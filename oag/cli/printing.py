"""Rows on standard output, as they come."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain, count, islice
from typing import Any

from oag.graph.export.spreadsheets import as_text

FORMATS = ("table", "csv", "json")
ROWS_MEASURED = 200
Rows = Iterable[Sequence[Any]]


def write_rows(form: str, columns: Sequence[str], rows: Rows) -> None:
    rest = iter(rows)
    first = list(islice(rest, 1))  # A mistake in the input is found before anything is printed.
    {"table": _write_table, "csv": _write_csv, "json": _write_json}[form](columns, chain(first, rest))


def _write_table(columns: Sequence[str], rows: Rows) -> None:
    """The first rows set the widths."""
    texts = ([shown(value) for value in row] for row in chain([columns], rows))
    first = list(islice(texts, ROWS_MEASURED))
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    for row in chain(first, texts):
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def shown(value: object) -> str:
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return "".join(character if character.isprintable() else " " for character in text)


def _write_csv(columns: Sequence[str], rows: Rows) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(_cell, row) for row in chain([columns], rows))


def _cell(value: object) -> object:
    if isinstance(value, list | dict | bool):
        return as_json(value)
    return as_text(value) if isinstance(value, str) else value


def as_json(value: object) -> str:
    return json.dumps(
        _finite(value), ensure_ascii=False, default=lambda one: float(one) if isinstance(one, Decimal) else str(one)
    )


def _finite(value: object) -> object:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {str(key): _finite(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_json(columns: Sequence[str], rows: Rows) -> None:
    """One array, an object to a line. A repeated column name is numbered, as an object cannot hold it twice."""
    names: list[str] = []
    for name in columns:
        free = (one for number in count(1) if (one := f"{name}_{number}") not in (*names, *columns))
        names.append(next(free) if name in names else name)
    opening = "["
    for row in rows:
        sys.stdout.write(opening + as_json(dict(zip(names, row, strict=True))))
        opening = ",\n"
    print("[]" if opening == "[" else "]")
