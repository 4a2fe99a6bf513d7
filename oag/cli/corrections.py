"""`oag corrections` and `oag takedowns`: list the corrections in force, and where taken-down data may remain."""

import argparse

from oag.cli.options import Commands, add_format_flag, add_lake, add_snapshot
from oag.cli.printing import write_rows
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import name_in
from oag.graph.lake.rollback import withdrawn_since
from oag.progress import note

RETRAIN_COMMAND = "oag pretrain --lake LAKE --set retrain.from_current=false --set retrain.promote=always"


def register(commands: Commands) -> None:
    corrections = commands.add_parser("corrections", help="list the corrections that are in force")
    add_snapshot(corrections)
    corrections.set_defaults(handler=run_corrections)
    takedowns = commands.add_parser("takedowns", help="list the takedowns, and where their data may remain")
    takedowns.set_defaults(handler=run_takedowns)
    for parser in (corrections, takedowns):
        add_lake(parser)
        add_format_flag(parser)


def run_corrections(args: argparse.Namespace) -> None:
    from oag.etl.corrections.in_force import inherited
    from oag.etl.corrections.lines import HEADER

    lake = Lake.at(args.lake)
    lines = inherited(lake.published(args.snapshot), () if args.snapshot else withdrawn_since(lake))
    rows = [(line.action, line.kind, str(line.left), line.right and str(line.right), line.since) for line in lines]
    write_rows(args.format, (*HEADER, "since"), rows)


def run_takedowns(args: argparse.Namespace) -> None:
    from oag.pipeline.remains import (
        in_models,
        in_parsed,
        in_products,
        in_snapshots,
        takedowns_in_force,
        warn_of_unresolved,
    )

    lake = Lake.at(args.lake)
    lake.published()
    takedowns = takedowns_in_force(lake)
    snapshots, models = list(in_snapshots(lake, takedowns)), list(in_models(lake, takedowns))
    purgeable = [*in_parsed(lake, takedowns), *snapshots, *in_products(lake, snapshots)]
    rows: list[tuple[object, ...]] = []
    for line in takedowns:
        ids = " ".join(map(str, sorted(line.fingerprint.ids))) if line.fingerprint else ""
        folders: list[str | None] = [
            name_in(lake.root, remains.folder) for remains in (*purgeable, *models) if line in remains.takedowns
        ]
        rows += [(line.kind, str(line.left), ids or None, line.since, folder) for folder in folders or [None]]
    write_rows(args.format, ("kind", "named_as", "ids", "since", "may_remain_in"), rows)
    warn_of_unresolved(takedowns)
    if purgeable:
        note("`oag gc` purges parsed dumps, snapshots, shards, benchmarks and work folders.")
    if models:
        note(f"A model cannot be purged. Train a new one with `{RETRAIN_COMMAND}`, then run `oag gc`.")
    if takedowns and not purgeable and not models:
        note("Nothing of these remains in the lake. Dumps, backups and exports were not checked.")
