"""`oag explain`."""

import argparse

from oag.cli.options import Commands, add_lake, add_snapshot
from oag.graph.lake.layout import Lake


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "explain", help="show what an entity was made from, or why two were or were not joined"
    )
    parser.add_argument("first", metavar="ID", help="one of our ids, old or live, or source:source_id")
    parser.add_argument("second", metavar="ID", nargs="?", help="another, to compare it with")
    add_lake(parser)
    add_snapshot(parser)
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> None:
    from oag.query.explain.entity import describe
    from oag.query.explain.evidence import Evidence
    from oag.query.explain.pair import compare

    evidence = Evidence(Lake.at(args.lake).published(args.snapshot))
    found = [evidence.find(written) for written in (args.first, args.second) if written is not None]
    lines = [one if isinstance(one, str) else one.remark for one in found]
    subjects = [one for one in found if not isinstance(one, str)]
    if (
        len(subjects) == 2
        and subjects[0] != subjects[1]
        and (subjects[0].id != subjects[1].id or None not in (one.item for one in subjects))
    ):
        lines += compare(evidence, *subjects)
    elif subjects:
        lines += [f"Joined: both are {subjects[0].kind} {subjects[0].id}.\n"] * (len(subjects) - 1)
        lines += describe(evidence, subjects[0])
    print("\n".join(filter(None, lines)))
