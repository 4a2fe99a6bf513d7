"""`oag explain`: show how an entity was linked, or why two entities were or were not merged."""

import argparse

from oag.cli.options import Commands, add_command, add_lake_flag, add_snapshot_flag
from oag.graph.lake.layout import Lake


def register(commands: Commands) -> None:
    parser = add_command(commands, "explain", run, "show an entity's sources, or why two were or were not merged")
    parser.add_argument("first", metavar="ID", help="an oag id (old or current), source:source_id or text:NAME")
    parser.add_argument("second", metavar="ID", nargs="?", help="a second id, to compare with the first")
    add_lake_flag(parser)
    add_snapshot_flag(parser)


def run(args: argparse.Namespace) -> None:
    """Print how one entity was linked or, for two ids, why they were or were not merged."""
    from oag.query.explain.explanation import explain

    print(explain(Lake.at(args.lake).published(args.snapshot), args.first, args.second))
