"""`oag corrections` and `oag takedowns`: list the corrections in force, and where taken-down data may remain."""

import argparse

from oag.cli.options import Commands, add_command, add_format_flag, add_lake_flag, add_snapshot_flag
from oag.cli.printing import write_rows
from oag.graph.lake.journal import Journal
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import relative_name
from oag.graph.lake.rollback import recently_withdrawn
from oag.progress import info

RETRAIN_COMMAND = "oag pretrain --lake LAKE --set retrain.from_current=false --set retrain.promote=always"
MAX_PARTS_IN_TABLE = 2


def register(commands: Commands) -> None:
    corrections = add_command(
        commands, "corrections", run_corrections, "list the corrections in force, and pending decisions"
    )
    add_snapshot_flag(corrections)
    takedowns = add_command(commands, "takedowns", run_takedowns, "list takedowns, and where their data may remain")
    for parser in (corrections, takedowns):
        add_lake_flag(parser)
        add_format_flag(parser)


def run_corrections(args: argparse.Namespace) -> None:
    """Print the corrections that the next build would inherit and the pending decisions, or a `--snapshot`'s lines."""
    from oag.etl.corrections.journal import Outcomes, lines_of, pending_entries
    from oag.etl.corrections.lines import HEADER, PART_SEPARATOR
    from oag.etl.corrections.stored import inherited_corrections

    lake = Lake.at(args.lake)
    snapshot, entries = lake.published(args.snapshot), Journal(lake.decisions).entries()
    lines = inherited_corrections(snapshot, () if args.snapshot else recently_withdrawn(lake))
    pending = [] if args.snapshot else pending_entries(entries, lines, Outcomes.of(snapshot))
    undone, entry_of = {entry["undoes"] for entry in pending if "undoes" in entry}, {one["id"]: one for one in entries}
    rows = []
    for line in (*lines, *(line for entry in pending if "lines" in entry for line in lines_of(entry))):
        status = "pending" if line.new else "undo pending" if line.decision in undone else "applied"
        entry = entry_of.get(line.decision, {})
        cells, parts = line.cells, line.right.parts if line.right else ()
        if args.format == "table" and (n_hidden := len(parts) - MAX_PARTS_IN_TABLE) > 0:
            cells = (*cells[:3], f"{PART_SEPARATOR.join(map(str, parts[:MAX_PARTS_IN_TABLE]))} and {n_hidden:,} more")
        rows.append((*cells, line.since, status, line.decision, *(entry.get(key) for key in ("who", "at", "why"))))
    write_rows(args.format, (*HEADER, "since", "status", "decision", "who", "when", "why"), rows)


def run_takedowns(args: argparse.Namespace) -> None:
    """Print each takedown with the lake's folders that may still contain its data, and advise how to purge them."""
    from oag.pipeline import remains

    lake = Lake.at(args.lake)
    lake.published()  # Raises an error if the lake has no snapshot.
    takedowns = remains.takedowns_in_force(lake)
    snapshots, models = list(remains.in_snapshots(lake, takedowns)), list(remains.in_models(lake, takedowns))
    purgeable = [*remains.in_parsed_dumps(lake, takedowns), *snapshots, *remains.in_derived_folders(lake, snapshots)]
    purgeable += [*remains.in_decisions(lake, takedowns), *remains.in_labels(lake, takedowns)]
    rows: list[tuple[object, ...]] = []
    for line in takedowns:
        ids = " ".join(map(str, sorted(line.fingerprint.ids))) if line.fingerprint else ""
        folders = [relative_name(lake.root, data.folder) for data in purgeable + models if line in data.takedowns]
        rows += [(line.kind, str(line.left), ids or None, line.since, folder or None) for folder in folders or [""]]
    write_rows(args.format, ("kind", "named_as", "ids", "since", "may_remain_in"), rows)
    remains.warn_of_unresolved(takedowns)
    if purgeable:
        info("Run `oag gc` to purge the parsed dumps, snapshots, shards, benchmarks, decisions, labels and work files.")
    if models:
        info(f"A model cannot be purged. Train a new one with `{RETRAIN_COMMAND}`, then run `oag gc`.")
    if takedowns and not purgeable and not models:
        info("All takedowns have been purged from the lake. Dumps, backups and exports were not checked.")
