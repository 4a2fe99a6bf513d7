"""`oag show` and `oag match`."""

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import Any

from oag.api import connect
from oag.cli.options import Commands, add_readable
from oag.cli.printing import FORMATS, as_json, shown, write_rows
from oag.errors import InputError, one_line
from oag.graph.lake.locations import locate
from oag.progress import counted, note


def register(commands: Commands) -> None:
    showing = commands.add_parser("show", help="print a card for a paper, person, venue, institution or field")
    showing.add_argument("id", metavar="ID", help="one of our ids, old or live, a DOI, or source:source_id")
    showing.add_argument("--format", choices=("table", "json"), default="table", type=str.lower)
    showing.set_defaults(handler=show)
    matching = commands.add_parser("match", help="find the papers of your own list or bibliography in a snapshot")
    matching.add_argument("file", metavar="FILE", help="references as text, a table, or a reference manager's export")
    text = "a row whose best paper is less sure than this gets none (default: 0.5)"
    matching.add_argument("--min-confidence", type=float, default=0.5, metavar="P", help=text)
    matching.add_argument("--format", choices=FORMATS, default="table", type=str.lower)
    matching.set_defaults(handler=match)
    for parser in (showing, matching):
        add_readable(parser)


def show(args: argparse.Namespace) -> None:
    import duckdb

    from oag.query.show import card

    with connect(args.lake, args.snapshot) as db:
        try:
            found = card(db, args.id.encode(errors="replace").decode())
        except duckdb.Error as error:
            raise InputError(one_line(error)) from None
    print(as_json(found) if args.format == "json" else "\n".join(_lines(found)))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    kind, number, name = (found.pop(key) for key in ("entity", "id", "name"))
    yield f"{kind} {number}: {shown(name)}"
    width = max(map(len, found), default=0)
    for key, value in found.items():
        is_listed = isinstance(value, list) and isinstance(value[0], dict)
        lines = (
            list(map(_entry, value))
            if is_listed
            else [", ".join(map(str, value)) if isinstance(value, list) else value]
        )
        for at, line in enumerate(lines):
            yield f"  {'' if at else key.replace('_', ' '):<{width}}  {shown(line)}"


def _entry(row: dict[str, Any]) -> str:
    counts = [
        f"{value:,} {key[: -1 if value == 1 else None]}"
        for key, value in row.items()
        if key in ("papers", "citations") and value is not None
    ]
    rest = [str(value) for key, value in row.items() if key not in ("id", "papers", "citations") and value is not None]
    return ", ".join(rest + counts) + (f" [{row['id']}]" if "id" in row else "")


def match(args: argparse.Namespace) -> None:
    import duckdb

    from oag.query.match.lists import read_list
    from oag.query.match.matching import Match, matches

    if not 0 <= args.min_confidence <= 1:
        raise InputError("--min-confidence must be from 0 to 1")
    outcomes = Counter[str]()

    def tallied(found: Match) -> Match:
        outcomes["matched" if found.paper_id else found.reason.partition(":")[0]] += 1
        return found

    with connect(args.lake, args.snapshot) as db:
        try:
            found = counted(matches(db, read_list(locate(args.file)), args.min_confidence), "rows")
            write_rows(args.format, Match._fields, map(tallied, found))
        except duckdb.Error as error:
            raise InputError(one_line(error)) from None
    others = "".join(f", {count:,} {outcome}" for outcome, count in outcomes.items() if outcome != "matched")
    note(f"  of {outcomes.total():,} rows: {outcomes['matched']:,} matched{others}")
