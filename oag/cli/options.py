"""Flags that several commands share."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from oag.errors import InputError
from oag.graph.lake.locations import Location, locate

if TYPE_CHECKING:
    from oag.pipeline.settings import Settings

Commands = Any
"""What `add_subparsers` returns."""
NAMED_SOURCES = {"mag": "MAG", "aminer": "AMiner", "dblp": "DBLP"}


def add_lake(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lake", required=True, metavar="DIR", help="the folder or URI of snapshots, shards and models"
    )


def add_readable(parser: argparse.ArgumentParser) -> None:
    """For the commands that need only the database."""
    parser.add_argument("--lake", required=True, metavar="DIR", help="a lake's folder or URI, or an oag.duckdb file")
    add_snapshot(parser)


def add_snapshot(parser: argparse.ArgumentParser, text: str = "a published snapshot (default: the current)") -> None:
    parser.add_argument("--snapshot", metavar="NAME", help=text)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="settings, as TOML")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; may repeat")


def add_subset(parser: argparse.ArgumentParser) -> None:
    subset = parser.add_argument_group("a subset", "Each flag may repeat. A paper must pass every kind of flag given.")
    for flag, metavar, text in (
        ("--years", "YEARS", "such as 2015, 2010-2020, 2010- or 2010,2015"),
        ("--venue", "VENUE", "a venue's name or id"),
        ("--field", "FIELD", "a field's name or id"),
        ("--where", "SQL", "a condition on the table papers, such as 'n_citations >= 10'"),
    ):
        subset.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    for source, title in NAMED_SOURCES.items():
        text = f"a file or folder of {title}; may repeat"
        parser.add_argument(f"--{source}", action="append", default=[], metavar="PATH", help=text)
    text = "a file or folder of any kind of source; may repeat"
    parser.add_argument("--source", action="append", default=[], metavar="KIND=PATH", help=text)
    text = "a folder of SOURCE/DELIVERY, from which each source's newest complete delivery is taken"
    parser.add_argument("--landing", metavar="DIR", help=text)
    parser.add_argument("--corrections", metavar="FILE", help="a CSV of decisions that later runs obey too")
    text = "a Spark cluster, such as spark://HOST:7077; short for --set spark.master=URL"
    parser.add_argument(
        "--master", dest="set", action="append", default=[], type="spark.master={}".format, metavar="URL", help=text
    )
    add_settings(parser)


def settings_of(args: argparse.Namespace) -> "Settings":
    """A source that has a flag takes its paths from the flags alone."""
    from oag.pipeline.settings import load_settings

    settings = load_settings(locate(args.config) if args.config else None, args.set)
    if "source" not in args:
        return replace(settings, sources={}, corrections=None, landing=None)
    corrections = locate(args.corrections).absolute() if args.corrections else settings.corrections
    landing = locate(args.landing).absolute() if args.landing else settings.landing
    return replace(settings, sources=settings.sources | source_paths(args), corrections=corrections, landing=landing)


def source_paths(args: argparse.Namespace) -> dict[str, list[Location]]:
    given = [(source, path) for source in NAMED_SOURCES for path in getattr(args, source)]
    for flag in args.source:
        source, _, path = flag.partition("=")
        if not source or not path:
            raise InputError(f"--source {flag}: write it as KIND=PATH, such as dblp=dblp.xml.gz")
        given.append((source.strip().lower(), path))
    paths: dict[str, list[Location]] = {}
    for source, path in given:
        if not path:
            raise InputError(f"--{source} was given an empty path")
        paths.setdefault(source, []).append(locate(path).absolute())
    return paths
