"""Flags that several commands share, and the settings and database that they refer to."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from oag.api import connect
from oag.cli.printing import FORMATS
from oag.errors import InputError, one_line
from oag.graph.lake.locations import Location, locate

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from oag.pipeline.settings import Settings

Commands = Any
"""The object that `add_subparsers` returns. Its class is private to argparse."""
Handler = Callable[[argparse.Namespace], object]
"""The function that carries out a command, given its parsed arguments."""
SOURCES_WITH_FLAGS = {"mag": "MAG", "aminer": "AMiner", "dblp": "DBLP"}
"""The sources that have a flag of their own, such as `--mag`, with their names for the help text."""
SNAPSHOT_HELP = "a published snapshot (default: the current)"
LAKE_HELP = "the lake: the folder or URI for the snapshots, shards and models"


def add_command(commands: Commands, name: str, handler: Handler | None, summary: str) -> argparse.ArgumentParser:
    """Add a command, and return its parser. A command that only groups others, such as `oag bench`, has no handler."""
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(handler=handler)
    return parser


def add_lake_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lake", required=True, metavar="DIR", help=LAKE_HELP)


def add_database_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--lake` and `--snapshot` to a command that reads only the database, and so also accepts its file."""
    parser.add_argument("--lake", required=True, metavar="DIR", help="a lake's folder or URI, or an oag.duckdb file")
    add_snapshot_flag(parser)


def add_snapshot_flag(parser: argparse.ArgumentParser, text: str = SNAPSHOT_HELP) -> None:
    parser.add_argument("--snapshot", metavar="NAME", help=text)


def add_settings_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--config FILE` and `--set KEY=VALUE`."""
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; may repeat")


def add_setting_alias(parser: argparse.ArgumentParser, flag: str, key: str, metavar: str, text: str) -> None:
    """Add a flag that is short for `--set KEY=VALUE`."""
    text, add_key = f"{text}; short for --set {key}={metavar}", f"{key}={{}}".format
    parser.add_argument(flag, dest="set", action="append", default=[], type=add_key, metavar=metavar, help=text)


def add_format_flag(parser: argparse.ArgumentParser, formats: Sequence[str] = FORMATS) -> None:
    text = "output format (default: table)"
    parser.add_argument("--format", choices=formats, default="table", type=str.lower, help=text)


def add_subset_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that select some of a snapshot's papers."""
    text = "Each flag may repeat. A paper must have one of the years, venues and fields, and meet each --where."
    subset = parser.add_argument_group("subset", text)
    for flag, metavar, text in (
        ("--years", "YEARS", "years of publication, such as 2015, 2010-2020, 2010- or 2010,2015"),
        ("--venue", "VENUE", "a venue's name or id"),
        ("--field", "FIELD", "a field's name or id"),
        ("--where", "SQL", "a condition on the table papers, such as 'n_citations >= 10'"),
    ):
        subset.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that describe a build: its dumps, corrections and settings."""
    for source, title in SOURCES_WITH_FLAGS.items():
        text = f"a file or folder of the {title} dump; may repeat"
        parser.add_argument(f"--{source}", action="append", default=[], metavar="PATH", help=text)
    text = "a dump of any source, such as openalex=PATH or csv=PATH; may repeat"
    parser.add_argument("--source", action="append", default=[], metavar="KIND=PATH", help=text)
    text = "a folder laid out as SOURCE/DELIVERY; the newest complete delivery of each source is read"
    parser.add_argument("--landing", metavar="DIR", help=text)
    parser.add_argument("--corrections", metavar="FILE", help="a CSV of corrections; later runs keep applying them")
    add_setting_alias(parser, "--master", "spark.master", "URL", "a Spark cluster, such as spark://HOST:7077")
    add_settings_flags(parser)


def settings_from_args(args: argparse.Namespace) -> "Settings":
    """Combine the settings file with the flags. A source's flags replace the paths that the file gives for it."""
    from oag.pipeline.settings import load_settings

    settings = load_settings(locate(args.config) if args.config else None, args.set)
    if "source" not in args:  # The command builds nothing, so it ignores any dumps that the file names.
        return replace(settings, sources={}, corrections=None, landing=None)
    corrections = locate(args.corrections).absolute() if args.corrections else settings.corrections
    landing = locate(args.landing).absolute() if args.landing else settings.landing
    return replace(settings, sources=settings.sources | source_paths(args), corrections=corrections, landing=landing)


@contextmanager
def database_from_args(args: argparse.Namespace) -> Iterator["DuckDBPyConnection"]:
    """Open the database that `--lake` and `--snapshot` name, and report any error of DuckDB as bad input."""
    import duckdb

    with connect(args.lake, args.snapshot) as db:
        try:
            yield db
        except duckdb.Error as error:
            raise InputError(one_line(error)) from None


def source_paths(args: argparse.Namespace) -> dict[str, list[Location]]:
    """Return the absolute paths that the flags give for each source."""
    flags = [(source, path) for source in SOURCES_WITH_FLAGS for path in getattr(args, source)]
    for flag in args.source:
        source, _, path = flag.partition("=")
        if not source or not path:
            raise InputError(f"--source {flag}: write it as KIND=PATH, such as dblp=dblp.xml.gz")
        flags.append((source.strip().lower(), path))
    paths: dict[str, list[Location]] = {}
    for source, path in flags:
        if not path:
            raise InputError(f"--{source} was given an empty path")
        paths.setdefault(source, []).append(locate(path).absolute())
    return paths
