"""`oag diff`: count the differences between two snapshots, or list the entities that differ."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from oag.cli.options import Commands, add_command, add_format_flag, add_lake_flag, add_settings_flags
from oag.cli.printing import write_rows
from oag.cli.reading import spark_for_reading
from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake, Snapshot


def register(commands: Commands) -> None:
    parser = add_command(commands, "diff", run, "count or list what differs between two snapshots")
    parser.add_argument("old", nargs="?", metavar="A", help="the earlier snapshot (default: the current one's parent)")
    text = "the later one, published or refused (default: the current)"
    parser.add_argument("new", nargs="?", metavar="B", help=text)
    text = "list each entity that was added, edited, merged, split or removed, as the table changes does"
    parser.add_argument("--rows", action="store_true", help=text)
    add_lake_flag(parser)
    add_format_flag(parser)
    add_settings_flags(parser)


def run(args: argparse.Namespace) -> None:
    """Print how many rows of each table, and records of each source, differ. With `--rows`, print the entities."""
    from oag.graph.duckdb.changes import source_changes, table_changes
    from oag.graph.duckdb.dispatch import open_engine
    from oag.graph.duckdb.entity_changes import changes_sql
    from oag.graph.schema.changes import CHANGES

    if args.format == "csv" and not args.rows:
        raise InputError("--format csv needs --rows: the counts are printed as a table or as JSON")
    lake = Lake.at(args.lake)
    new = _find_merged_snapshot(lake, args.new)
    if not (name := args.old or (new.manifest or {})["parent"]):
        raise InputError(f"{new.name} is the first snapshot, so there is none to compare it with")
    old = _find_merged_snapshot(lake, name)
    with (
        TemporaryDirectory(prefix="oag-") as scratch,
        spark_for_reading(args, old, new) as spark,
        open_engine(new.path, Path(scratch), spark) as engine,
    ):
        if args.rows:
            write_rows(args.format, CHANGES.names, engine.stream(f"{changes_sql(engine, old, new)} ORDER BY kind, id"))
            return
        counts = {"tables": table_changes(engine, old, new), "sources": source_changes(engine, old, new)}
    _print_counts({"from": old.name, "to": new.name} | counts, args.format)


def _print_counts(counts: Json, output_format: str) -> None:
    if output_format == "json":
        print(json.dumps(counts, indent=2))
        return
    print(f"From {counts['from']} to {counts['to']}")
    for heading, rows in (("table", counts["tables"]), ("records of", counts["sources"])):
        print(f"\n{heading:<13}" + "".join(f"{name:>15}" for name in next(iter(rows.values()))))
        for name, row in rows.items():
            print(f"{name:<13}" + "".join(f"{count:>15,}" for count in row.values()))


def _find_merged_snapshot(lake: Lake, name: str | None) -> Snapshot:
    """Return a published snapshot, or an unpublished one whose merge stage has written its tables."""
    if name and not lake.snapshot(name).manifest and (lake.work(name) / "merge.json").is_file():
        return lake.snapshot(name)
    return lake.published(name)
