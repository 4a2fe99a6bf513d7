"""`oag run` and `oag stage`: run the whole pipeline, or one stage of it."""

import argparse
from collections.abc import Sequence

from oag.cli import options
from oag.errors import NothingToDo
from oag.graph.lake.layout import Lake

STAGE_NAMES = ("ingest", "link", "merge", "check", "publish", "shards", "pretrain", "benchmarks")
"""The keys of `oag.pipeline.stages.STAGES`, repeated here so that building the parser does not import the pipeline."""


def register(commands: options.Commands) -> None:
    text = "build a snapshot from dumps, then its shards, model and benchmarks"
    run = options.add_command(commands, "run", run_until, text)
    run.add_argument("--until", choices=STAGE_NAMES, default="benchmarks", metavar="STAGE", help="stop after STAGE")
    stage = options.add_command(commands, "stage", run_stage, "run one stage, and print its snapshot's name")
    text = f"one of {', '.join(STAGE_NAMES)}; or fetch, which downloads fetch.sources and prints the new deliveries"
    stage.add_argument("stage", choices=("fetch", *STAGE_NAMES), metavar="STAGE", help=text)
    text = "for a scheduler: exit with status 99 if there is no work, and reserve the lake for the next stage"
    stage.add_argument("--scheduled", action="store_true", help=text)
    for parser in (run, stage):
        options.add_lake_flag(parser)
        options.add_snapshot_flag(parser, "the snapshot's name (default: today's date)")
        options.add_run_flags(parser)


def run_until(args: argparse.Namespace) -> None:
    """Run the stages from the first through `args.until`."""
    run_pipeline(args, STAGE_NAMES[: STAGE_NAMES.index(args.until) + 1])


def run_stage(args: argparse.Namespace) -> None:
    """Run one stage, and print the name of its snapshot."""
    if args.stage == "fetch":
        run_fetch(args)
    else:
        print(run_pipeline(args, [args.stage], args.scheduled))


def run_fetch(args: argparse.Namespace) -> None:
    """Fetch the sources that a build's settings name, and print the folder of each new delivery."""
    from oag.pipeline.fetching import fetch_for_build

    settings = options.settings_from_args(args)
    deliveries = fetch_for_build(settings, Lake.at(args.lake))
    if args.scheduled and not deliveries:
        raise NothingToDo("no source has anything new" if settings.fetch.sources else "fetch.sources names no source")
    for delivery in deliveries:
        print(delivery)


def run_pipeline(args: argparse.Namespace, stages: Sequence[str], scheduled: bool = False) -> str:
    """Run the stages with the command's flags, and return the name of their snapshot."""
    from oag.pipeline.runner import run_stages

    run = run_stages(Lake.at(args.lake), args.snapshot, options.settings_from_args(args), stages, scheduled)
    return run.snapshot.name
