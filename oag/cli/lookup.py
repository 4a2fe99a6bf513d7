"""`oag show` and `oag match`: look up one entity, or the papers of a user's list, in a snapshot."""

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import Any

from oag.api import connect
from oag.cli.options import Commands, add_database_flags, add_format_flag
from oag.cli.printing import as_json, display_text, write_rows
from oag.errors import InputError, one_line
from oag.graph.lake.locations import locate
from oag.progress import info, track


def register(commands: Commands) -> None:
    show = commands.add_parser("show", help="print a summary of one paper, author, venue, institution or field")
    show.add_argument("id", metavar="ID", help="an oag id, current or retired, a DOI, an ORCID or source:source_id")
    add_format_flag(show, ("table", "json"))
    show.set_defaults(handler=run_show)
    match = commands.add_parser("match", help="find the papers of your own list or bibliography in a snapshot")
    match.add_argument("file", metavar="FILE", help="references as text, a table, or a reference manager's export")
    text = "leave a row unmatched if its best match has a lower probability (default: 0.5)"
    match.add_argument("--min-confidence", type=float, default=0.5, metavar="P", help=text)
    add_format_flag(match)
    match.set_defaults(handler=run_match)
    for parser in (show, match):
        add_database_flags(parser)


def run_show(args: argparse.Namespace) -> None:
    import duckdb

    from oag.query.show import summarize_entity

    with connect(args.lake, args.snapshot) as db:
        try:
            entity = summarize_entity(db, args.id.encode(errors="replace").decode())
        except duckdb.Error as error:
            raise InputError(one_line(error)) from None
    print(as_json(entity) if args.format == "json" else "\n".join(_format_entity(entity)))


def _format_entity(entity: dict[str, Any]) -> Iterator[str]:
    kind, entity_id, name = (entity.pop(key) for key in ("entity", "id", "name"))
    yield f"{kind} {entity_id}: {display_text(name)}"
    width = max(map(len, entity), default=0)
    for key, value in entity.items():
        if not isinstance(value, list):
            lines = [value]
        elif isinstance(value[0], dict):
            lines = list(map(_format_list_item, value))
        else:
            lines = [", ".join(map(str, value))]
        for index, line in enumerate(lines):
            yield f"  {'' if index else key.replace('_', ' '):<{width}}  {display_text(line)}"


def _format_list_item(row: dict[str, Any]) -> str:
    """Format one related entity, such as `IEEE TVCG, 12 papers [345]`."""
    counts = [
        f"{value:,} {key[: -1 if value == 1 else None]}"
        for key, value in row.items()
        if key in ("papers", "citations") and value is not None
    ]
    rest = [str(value) for key, value in row.items() if key not in ("id", "papers", "citations") and value is not None]
    return ", ".join(rest + counts) + (f" [{row['id']}]" if "id" in row else "")


def run_match(args: argparse.Namespace) -> None:
    import duckdb

    from oag.query.match.files import read_references
    from oag.query.match.matching import Match, match_references

    if not 0 <= args.min_confidence <= 1:
        raise InputError("--min-confidence must be from 0 to 1")
    outcomes = Counter[str]()

    def count_outcome(match: Match) -> Match:
        outcomes["matched" if match.paper_id else match.reason.partition(":")[0]] += 1
        return match

    with connect(args.lake, args.snapshot) as db:
        try:
            results = track(match_references(db, read_references(locate(args.file)), args.min_confidence), "rows")
            write_rows(args.format, Match._fields, map(count_outcome, results))
        except duckdb.Error as error:
            raise InputError(one_line(error)) from None
    others = "".join(f", {count:,} {outcome}" for outcome, count in outcomes.items() if outcome != "matched")
    info(f"  of {outcomes.total():,} rows: {outcomes['matched']:,} matched{others}")
