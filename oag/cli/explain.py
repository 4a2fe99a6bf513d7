"""`oag explain`: show how an entity was linked, or why two entities were or were not merged."""

import argparse

from oag.cli.options import Commands, add_lake_flag, add_snapshot_flag
from oag.graph.lake.layout import Lake


def register(commands: Commands) -> None:
    parser = commands.add_parser("explain", help="show an entity's sources, or why two were or were not merged")
    parser.add_argument("first", metavar="ID", help="an oag id, current or retired, or source:source_id")
    parser.add_argument("second", metavar="ID", nargs="?", help="a second id, to compare with the first")
    add_lake_flag(parser)
    add_snapshot_flag(parser)
    parser.set_defaults(handler=run)


def run(args: argparse.Namespace) -> None:
    from oag.query.explain.entity import explain_entity
    from oag.query.explain.evidence import EvidenceReader
    from oag.query.explain.pair import explain_pair

    evidence = EvidenceReader(Lake.at(args.lake).published(args.snapshot))
    lookups = [evidence.find(text) for text in (args.first, args.second) if text is not None]
    lines = [lookup if isinstance(lookup, str) else lookup.remark for lookup in lookups]
    subjects = [lookup for lookup in lookups if not isinstance(lookup, str)]
    if (
        len(subjects) == 2
        and subjects[0] != subjects[1]
        and (subjects[0].id != subjects[1].id or None not in (lookup.item for lookup in subjects))
    ):
        lines += explain_pair(evidence, *subjects)
    elif subjects:
        lines += [f"Joined: both are {subjects[0].kind} {subjects[0].id}.\n"] * (len(subjects) - 1)
        lines += explain_entity(evidence, subjects[0])
    print("\n".join(filter(None, lines)))
