"""`oag sql`."""

import argparse
import re
import sys
from collections.abc import Iterator
from typing import Any

from oag.api import connect
from oag.cli.options import Commands, add_readable
from oag.cli.printing import FORMATS, write_rows
from oag.errors import InputError, one_line
from oag.graph.lake.locations import locate
from oag.progress import note

ROWS_SHOWN = 100


def register(commands: Commands) -> None:
    parser = commands.add_parser("sql", help="query a published snapshot")
    given = parser.add_mutually_exclusive_group()
    text = "DuckDB SQL, a .sql file, or - for standard input, which is the default; `FROM guide` lists what there is"
    given.add_argument("query", metavar="QUERY", nargs="?", help=text)
    given.add_argument("--file", metavar="FILE", help="a file of SQL, of any name")
    add_readable(parser)
    parser.add_argument("--format", choices=FORMATS, default="table", type=str.lower)
    parser.set_defaults(handler=run)


def _text(args: argparse.Namespace) -> str:
    name = args.file if args.file is not None else args.query if _is_file(args.query or "") else None
    if name is None and args.query not in (None, "-"):
        return str(args.query)
    if name is None and args.query is None and sys.stdin.isatty():
        raise InputError('give a query, such as "FROM guide", a .sql file, or SQL on standard input')
    if name is not None and name != "-" and not locate(name).is_file():
        raise InputError(f"{name}: no such file")
    try:
        text = sys.stdin.read() if name in (None, "-") else locate(name).read_text(encoding="utf-8")
        text.encode()
    except UnicodeError:
        raise InputError(f"{name or 'standard input'} is not UTF-8 text") from None
    return text.removeprefix("\ufeff")


def _is_file(query: str) -> bool:
    """A query may end so too: `ORDER BY t.sql`."""
    return query.lower().endswith(".sql") and (
        not re.search(r"\s", query) or (len(query) < 250 and locate(query).is_file())
    )


def run(args: argparse.Namespace) -> None:
    import duckdb

    text = _text(args)
    with connect(args.lake, args.snapshot) as db:
        try:
            if not (statements := db.extract_statements(text)):
                raise InputError("the query is empty")
            if args.format == "table":
                for statement in statements:
                    if (result := db.sql(statement)) is not None and result.columns != ["Success"]:
                        result.show(max_rows=ROWS_SHOWN, max_width=None if sys.stdout.isatty() else 10_000)
                return
            if any(one.type == duckdb.StatementType.SELECT for one in statements[:-1]):
                note(f"  {args.format} holds one result, so only the last query's is printed")
            cursor = db.execute(text)
            write_rows(args.format, [column[0] for column in cursor.description or ()], _rows(cursor))
        except duckdb.Error as error:
            raise InputError(one_line(error)) from None


def _rows(cursor: Any) -> Iterator[tuple[Any, ...]]:
    while rows := cursor.fetchmany(10_000):
        yield from rows
