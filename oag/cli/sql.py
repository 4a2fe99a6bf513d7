"""`oag sql`: run DuckDB SQL on a published snapshot."""

import argparse
import re
import sys
from collections.abc import Iterator
from typing import Any

from oag.cli.options import Commands, add_command, add_database_flags, add_format_flag, database_from_args
from oag.cli.printing import write_rows
from oag.errors import InputError
from oag.graph.lake.locations import locate
from oag.progress import info

MAX_ROWS_SHOWN = 100


def register(commands: Commands) -> None:
    parser = add_command(commands, "sql", run, "query a published snapshot")
    query = parser.add_mutually_exclusive_group()
    text = "DuckDB SQL, a .sql file, or - for standard input (the default); try `FROM guide` to list the tables"
    query.add_argument("query", metavar="QUERY", nargs="?", help=text)
    query.add_argument("--file", metavar="FILE", help="read the SQL from this file, whatever its suffix")
    add_database_flags(parser)
    add_format_flag(parser)


def _read_query(args: argparse.Namespace) -> str:
    """Return the SQL from the argument, a file or standard input."""
    name = args.file if args.file is not None else args.query if _is_file_name(args.query or "") else None
    if name is None and args.query not in (None, "-"):
        return str(args.query)
    if name is None and args.query is None and sys.stdin.isatty():
        raise InputError('give a query, such as "FROM guide", a .sql file, or SQL on standard input')
    if name is not None and name != "-" and not locate(name).is_file():
        raise InputError(f"{name}: no such file")
    try:
        text = sys.stdin.read() if name in (None, "-") else locate(name).read_text(encoding="utf-8")
        text.encode()  # Standard input lets invalid bytes through, and they fail here.
    except UnicodeError:
        raise InputError(f"{name or 'standard input'} is not UTF-8 text") from None
    return text.removeprefix("\ufeff")


def _is_file_name(query: str) -> bool:
    """Return whether the argument names a file. A query can also end in `.sql`, as in `ORDER BY t.sql`."""
    if not query.lower().endswith(".sql"):
        return False
    return not re.search(r"\s", query) or (len(query) < 250 and locate(query).is_file())


def run(args: argparse.Namespace) -> None:
    """Run the user's SQL on the snapshot, and print each result as a table, or the last one as CSV or JSON."""
    import duckdb

    text = _read_query(args)
    with database_from_args(args) as db:
        if not (statements := db.extract_statements(text)):
            raise InputError("the query is empty")
        if args.format == "table":
            for statement in statements:
                if (result := db.sql(statement)) is not None and result.columns != ["Success"]:
                    result.show(max_rows=MAX_ROWS_SHOWN, max_width=None if sys.stdout.isatty() else 10_000)
            return
        if any(statement.type == duckdb.StatementType.SELECT for statement in statements[:-1]):
            info(f"  {args.format} holds one result, so only the last query's is printed")
        cursor = db.execute(text)
        write_rows(args.format, [column[0] for column in cursor.description or ()], _fetch_rows(cursor))


def _fetch_rows(cursor: Any) -> Iterator[tuple[Any, ...]]:
    while rows := cursor.fetchmany(10_000):
        yield from rows
