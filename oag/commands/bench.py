"""`oag bench`."""

import argparse
import json

from graph.errors import InputError
from graph.lake import MANIFEST, read_manifest
from graph.locations import locate
from oag.commands.options import Commands


def register(commands: Commands) -> None:
    actions = commands.add_parser("bench", help="score predictions on a benchmark set").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = actions.add_parser("score", help="score a file of predictions")
    parser.add_argument("set", metavar="SET", help="a set's folder, LAKE/benchmarks/SNAPSHOT/TASK")
    parser.add_argument("file", metavar="FILE", help="paper_id and topic, as CSV, JSON lines or Parquet")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--format", choices=("table", "json"), default="table", type=str.lower)
    parser.set_defaults(handler=score)


def score(args: argparse.Namespace) -> None:
    from graph.benchmarks import paper_topics

    folder, file = locate(args.set), locate(args.file)
    if (read_manifest(folder / MANIFEST) or {}).get("task") != paper_topics.TASK:
        raise InputError(f"{args.set} is not a benchmark set: look under LAKE/benchmarks/SNAPSHOT/")
    result = {"task": paper_topics.TASK, "split": args.split, **paper_topics.score(folder, file, args.split)}
    if args.format == "json":
        print(json.dumps(result))
        return
    for name, value in result["metrics"].items():
        print(f"{name:<9} {value:.4f}")
    print(f"on {result['papers']:,} {args.split} papers, {result['unanswered']:,} of them unanswered")
