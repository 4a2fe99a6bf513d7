"""`oag show` and `oag match`: look up one entity, or the papers of a user's list, in a snapshot."""

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import Any

from oag.cli.options import Commands, add_command, add_database_flags, add_format_flag, database_from_args
from oag.cli.printing import as_json, display_text, write_rows
from oag.errors import InputError
from oag.graph.lake.locations import locate
from oag.progress import format_count, info, track


def register(commands: Commands) -> None:
    show = add_command(commands, "show", run_show, "summarise a paper, author, venue, institution, field or funder")
    show.add_argument("id", metavar="ID", help="an oag id (old or current), a DOI, an ORCID or source:source_id")
    add_format_flag(show, ("table", "json"))
    match = add_command(commands, "match", run_match, "find the papers of your list or bibliography in a snapshot")
    match.add_argument("file", metavar="FILE", help="references as text, a table, or a reference manager's export")
    text = "leave a row unmatched if its best match has a lower probability (default: 0.5)"
    match.add_argument("--min-confidence", type=float, default=0.5, metavar="P", help=text)
    add_format_flag(match)
    for parser in (show, match):
        add_database_flags(parser)


def run_show(args: argparse.Namespace) -> None:
    """Print a summary of the paper, author, venue, institution, field or funder that has the given id."""
    from oag.query.show import summarise_entity

    with database_from_args(args) as db:
        entity = summarise_entity(db, args.id.encode(errors="replace").decode())  # DuckDB accepts only valid UTF-8.
    print(as_json(entity) if args.format == "json" else "\n".join(_format_entity(entity)))


def _format_entity(entity: dict[str, Any]) -> Iterator[str]:
    """Yield a heading, and then a line for each value of the summary, or for each entity in a list of them."""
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
    values = {key: value for key, value in row.items() if key != "id" and value is not None}
    counts = [format_count(values.pop(f"{noun}s"), noun) for noun in ("paper", "citation") if f"{noun}s" in values]
    if "source_citations" in values:
        counts[-1] += f" here and {values.pop('source_citations'):,} in a source"
    return ", ".join([*map(str, values.values()), *counts]) + (f" [{row['id']}]" if "id" in row else "")


def run_match(args: argparse.Namespace) -> None:
    """Print the snapshot's matching paper for each reference in the user's file, and log how many matched."""
    from oag.query.match.files import read_references
    from oag.query.match.matching import Match, match_references

    if not 0 <= args.min_confidence <= 1:
        raise InputError("--min-confidence must be from 0 to 1")
    outcomes = Counter[str]()

    def count_outcome(match: Match) -> Match:
        """Count the match as `matched` or under its reason for failing, and return it unchanged."""
        outcomes["matched" if match.paper_id else match.reason.partition(":")[0]] += 1
        return match

    with database_from_args(args) as db:
        results = track(match_references(db, read_references(locate(args.file)), args.min_confidence), "rows")
        write_rows(args.format, Match._fields, map(count_outcome, results))
    others = "".join(f", {count:,} {outcome}" for outcome, count in outcomes.items() if outcome != "matched")
    info(f"  of {outcomes.total():,} rows: {outcomes['matched']:,} matched{others}")
