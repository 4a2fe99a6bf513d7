"""`oag run` and `oag stage`: run the whole pipeline, or one stage of it."""

import argparse
from collections.abc import Sequence

from oag.cli.options import Commands, add_lake_flag, add_run_flags, add_snapshot_flag, settings_from_args
from oag.graph.lake.layout import Lake

STAGE_NAMES = ("ingest", "link", "merge", "check", "publish", "shards", "pretrain", "benchmarks")


def register(commands: Commands) -> None:
    run = commands.add_parser("run", help="build a snapshot from dumps, then its shards, model and benchmarks")
    run.add_argument("--until", choices=STAGE_NAMES, default="benchmarks", metavar="STAGE", help="stop after STAGE")
    run.set_defaults(handler=lambda args: run_pipeline(args, STAGE_NAMES[: STAGE_NAMES.index(args.until) + 1]))
    stage = commands.add_parser("stage", help="run one stage, and print its snapshot's name")
    stage.add_argument("stage", choices=STAGE_NAMES, metavar="STAGE", help=", ".join(STAGE_NAMES))
    text = "for a scheduler: exit with status 99 if there is no work, and reserve the lake for the next stage"
    stage.add_argument("--scheduled", action="store_true", help=text)
    stage.set_defaults(handler=lambda args: print(run_pipeline(args, [args.stage], args.scheduled)))
    for parser in (run, stage):
        add_lake_flag(parser)
        add_snapshot_flag(parser, "the snapshot's name (default: today's date)")
        add_run_flags(parser)


def run_pipeline(args: argparse.Namespace, stages: Sequence[str], scheduled: bool = False) -> str:
    """Run the stages with the command's flags, and return the name of their snapshot."""
    from oag.pipeline.runner import run_stages

    return run_stages(Lake.at(args.lake), args.snapshot, settings_from_args(args), stages, scheduled).snapshot.name
