"""`oag corrections` and `oag takedowns`: list the corrections in force, and where taken-down data may remain."""

import argparse

from oag.cli.options import Commands, add_command, add_format_flag, add_lake_flag, add_snapshot_flag
from oag.cli.printing import write_rows
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import relative_name
from oag.graph.lake.rollback import recently_withdrawn
from oag.progress import info

RETRAIN_COMMAND = "oag pretrain --lake LAKE --set retrain.from_current=false --set retrain.promote=always"


def register(commands: Commands) -> None:
    corrections = add_command(commands, "corrections", run_corrections, "list the corrections that are in force")
    add_snapshot_flag(corrections)
    takedowns = add_command(commands, "takedowns", run_takedowns, "list takedowns, and where their data may remain")
    for parser in (corrections, takedowns):
        add_lake_flag(parser)
        add_format_flag(parser)


def run_corrections(args: argparse.Namespace) -> None:
    """Print the corrections that the next build would inherit, or with `--snapshot` those of that snapshot."""
    from oag.etl.corrections.lines import HEADER
    from oag.etl.corrections.stored import inherited_corrections

    lake = Lake.at(args.lake)
    lines = inherited_corrections(lake.published(args.snapshot), () if args.snapshot else recently_withdrawn(lake))
    rows = [(line.action, line.kind, str(line.left), line.right and str(line.right), line.since) for line in lines]
    write_rows(args.format, (*HEADER, "since"), rows)


def run_takedowns(args: argparse.Namespace) -> None:
    """Print each takedown with the lake's folders that may still contain its data, and advise how to purge them."""
    from oag.pipeline import remains

    lake = Lake.at(args.lake)
    lake.published()  # Raises an error if the lake has no snapshot.
    takedowns = remains.takedowns_in_force(lake)
    snapshots, models = list(remains.in_snapshots(lake, takedowns)), list(remains.in_models(lake, takedowns))
    purgeable = [*remains.in_parsed_dumps(lake, takedowns), *snapshots, *remains.in_derived_folders(lake, snapshots)]
    rows: list[tuple[object, ...]] = []
    for line in takedowns:
        ids = " ".join(map(str, sorted(line.fingerprint.ids))) if line.fingerprint else ""
        folders = [relative_name(lake.root, data.folder) for data in purgeable + models if line in data.takedowns]
        rows += [(line.kind, str(line.left), ids or None, line.since, folder or None) for folder in folders or [""]]
    write_rows(args.format, ("kind", "named_as", "ids", "since", "may_remain_in"), rows)
    remains.warn_of_unresolved(takedowns)
    if purgeable:
        info("Run `oag gc` to purge the parsed dumps, snapshots, shards, benchmarks and work folders.")
    if models:
        info(f"A model cannot be purged. Train a new one with `{RETRAIN_COMMAND}`, then run `oag gc`.")
    if takedowns and not purgeable and not models:
        info("All takedowns have been purged from the lake. Dumps, backups and exports were not checked.")
