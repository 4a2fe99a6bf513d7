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
    from oag.query.explain.entity import explain_entity
    from oag.query.explain.evidence import EvidenceReader
    from oag.query.explain.pair import explain_pair

    evidence = EvidenceReader(Lake.at(args.lake).published(args.snapshot))
    # An id that is gone gives a line that says why. Any other id gives a subject, which may have a remark.
    lookups = [evidence.find(text) for text in (args.first, args.second) if text is not None]
    lines = [lookup if isinstance(lookup, str) else lookup.remark for lookup in lookups]
    subjects = [lookup for lookup in lookups if not isinstance(lookup, str)]
    if len(subjects) == 2 and subjects[0].differs_from(subjects[1]):
        lines += explain_pair(evidence, *subjects)
    elif subjects:
        if len(subjects) == 2:
            lines.append(f"Joined: both are {subjects[0].kind} {subjects[0].id}.\n")
        lines += explain_entity(evidence, subjects[0])
    print("\n".join(filter(None, lines)))
