"""`oag sql`."""

import argparse
import csv
import json
import math
import sys
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

from graph.errors import InputError
from graph.spreadsheets import as_text
from oag.api import connect
from oag.commands.options import Commands, add_lake, add_snapshot

ROWS_SHOWN = 100


def register(commands: Commands) -> None:
    parser = commands.add_parser("sql", help="query a published snapshot")
    parser.add_argument("query", metavar="QUERY", help="DuckDB SQL; `SHOW TABLES` lists the tables")
    add_lake(parser)
    add_snapshot(parser)
    parser.add_argument("--format", choices=("table", "csv", "json"), default="table", type=str.lower)
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> None:
    import duckdb

    if not args.query.strip(" \n;"):
        raise InputError("the query is empty")
    with connect(args.lake, args.snapshot) as db:
        try:
            if args.format == "table":
                if (result := db.sql(args.query)) is not None:
                    result.show(max_rows=ROWS_SHOWN, max_width=None if sys.stdout.isatty() else 10_000)
                return
            cursor = db.execute(args.query)
            columns = [column[0] for column in cursor.description or ()]
            if args.format == "csv":
                writer = csv.writer(sys.stdout, lineterminator="\n")
                writer.writerows(map(_cell, row) for row in chain([columns], _rows(cursor)))
            else:
                _write_json(columns, _rows(cursor))
        except duckdb.Error as error:
            raise InputError(" ".join(str(error).split("\n\nLINE")[0].split())) from None


def _rows(cursor: Any) -> Iterator[tuple[Any, ...]]:
    while rows := cursor.fetchmany(10_000):
        yield from rows


def _cell(value: object) -> object:
    if isinstance(value, list | dict | bool):
        return _json(value)
    return as_text(value) if isinstance(value, str) else value


def _json(value: object) -> str:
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


def _write_json(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    """One array, an object to a line. A repeated column name is numbered, as an object cannot hold it twice."""
    names = [name if (n := columns[:at].count(name)) == 0 else f"{name}_{n}" for at, name in enumerate(columns)]
    opening = "["
    for row in rows:
        sys.stdout.write(opening + _json(dict(zip(names, row, strict=True))))
        opening = ",\n"
    print("[]" if opening == "[" else "]")
