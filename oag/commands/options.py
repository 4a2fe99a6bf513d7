"""Flags that several commands share."""

import argparse
from pathlib import Path

from graph.errors import InputError

NAMED_SOURCES = {"mag": "MAG", "aminer": "AMiner", "dblp": "DBLP"}


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    for source, title in NAMED_SOURCES.items():
        text = f"a file or folder of {title}; may repeat"
        parser.add_argument(f"--{source}", action="append", default=[], metavar="PATH", help=text)
    text = "a file or folder of any kind of source; may repeat"
    parser.add_argument("--source", action="append", default=[], metavar="KIND=PATH", help=text)


def source_paths(args: argparse.Namespace) -> dict[str, list[Path]]:
    given = [(source, path) for source in NAMED_SOURCES for path in getattr(args, source)]
    for flag in args.source:
        source, _, path = flag.partition("=")
        if not source or not path:
            raise InputError(f"--source {flag}: write it as KIND=PATH, such as dblp=dblp.xml.gz")
        given.append((source.strip().lower(), path))
    paths: dict[str, list[Path]] = {}
    for source, path in given:
        if not path:
            raise InputError(f"--{source} was given an empty path")
        paths.setdefault(source, []).append(Path(path).expanduser().absolute())
    return paths
