"""`oag corrections` and `oag takedowns`: list the corrections in force, and where taken-down data may remain."""

import argparse

from oag.cli.options import Commands, add_format_flag, add_lake_flag, add_snapshot_flag
from oag.cli.printing import write_rows
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import relative_name
from oag.graph.lake.rollback import recently_withdrawn
from oag.progress import info

RETRAIN_COMMAND = "oag pretrain --lake LAKE --set retrain.from_current=false --set retrain.promote=always"


def register(commands: Commands) -> None:
    corrections = commands.add_parser("corrections", help="list the corrections that are in force")
    add_snapshot_flag(corrections)
    corrections.set_defaults(handler=run_corrections)
    takedowns = commands.add_parser("takedowns", help="list the takedowns, and where their data may remain")
    takedowns.set_defaults(handler=run_takedowns)
    for parser in (corrections, takedowns):
        add_lake_flag(parser)
        add_format_flag(parser)


def run_corrections(args: argparse.Namespace) -> None:
    from oag.etl.corrections.in_force import inherited_corrections
    from oag.etl.corrections.lines import HEADER

    lake = Lake.at(args.lake)
    lines = inherited_corrections(lake.published(args.snapshot), () if args.snapshot else recently_withdrawn(lake))
    rows = [(line.action, line.kind, str(line.left), line.right and str(line.right), line.since) for line in lines]
    write_rows(args.format, (*HEADER, "since"), rows)


def run_takedowns(args: argparse.Namespace) -> None:
    from oag.pipeline.remains import (
        remains_in_models,
        remains_in_parsed,
        remains_in_products,
        remains_in_snapshots,
        takedowns_in_force,
        warn_of_unresolved,
    )

    lake = Lake.at(args.lake)
    lake.published()
    takedowns = takedowns_in_force(lake)
    snapshots, models = list(remains_in_snapshots(lake, takedowns)), list(remains_in_models(lake, takedowns))
    purgeable = [*remains_in_parsed(lake, takedowns), *snapshots, *remains_in_products(lake, snapshots)]
    rows: list[tuple[object, ...]] = []
    for line in takedowns:
        ids = " ".join(map(str, sorted(line.fingerprint.ids))) if line.fingerprint else ""
        folders: list[str | None] = [
            relative_name(lake.root, remains.folder) for remains in (*purgeable, *models) if line in remains.takedowns
        ]
        rows += [(line.kind, str(line.left), ids or None, line.since, folder) for folder in folders or [None]]
    write_rows(args.format, ("kind", "named_as", "ids", "since", "may_remain_in"), rows)
    warn_of_unresolved(takedowns)
    if purgeable:
        info("`oag gc` purges parsed dumps, snapshots, shards, benchmarks and work folders.")
    if models:
        info(f"A model cannot be purged. Train a new one with `{RETRAIN_COMMAND}`, then run `oag gc`.")
    if takedowns and not purgeable and not models:
        info("Nothing of these remains in the lake. Dumps, backups and exports were not checked.")
