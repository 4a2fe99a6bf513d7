"""`oag sql`."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from graph.errors import InputError
from oag.api import connect
from oag.commands.options import Commands, add_lake, add_snapshot
from oag.commands.printing import FORMATS, write_rows

ROWS_SHOWN = 100


def register(commands: Commands) -> None:
    parser = commands.add_parser("sql", help="query a published snapshot")
    parser.add_argument("query", metavar="QUERY", help="DuckDB SQL; `SHOW TABLES` lists the tables")
    add_lake(parser)
    add_snapshot(parser)
    parser.add_argument("--format", choices=FORMATS, default="table", type=str.lower)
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
            write_rows(args.format, columns, _rows(cursor))
        except duckdb.Error as error:
            raise InputError(" ".join(str(error).split("\n\nLINE")[0].split())) from None


def _rows(cursor: Any) -> Iterator[tuple[Any, ...]]:
    while rows := cursor.fetchmany(10_000):
        yield from rows
