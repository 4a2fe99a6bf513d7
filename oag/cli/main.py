"""The `oag` command."""

import argparse
import errno
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from oag.cli import (
    airflow,
    bench,
    corrections,
    demo,
    doctor,
    explain,
    export,
    lookup,
    maintenance,
    model,
    plan,
    pretrain,
    run,
    sql,
    status,
)
from oag.errors import DISK_FULL, OagError, needing_extras
from oag.progress import note

INTERRUPTED = 130


class Described(argparse._SubParsersAction):
    """A command's own help opens with its line in the list of commands."""

    def add_parser(self, name: str, **options: Any) -> Any:
        return super().add_parser(name, **{"description": options.get("help"), **options})


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: object) -> None:
        super().__init__(allow_abbrev=False, **options)  # type: ignore[arg-type]
        self.register("action", "parsers", Described)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


def parser() -> Parser:
    root = Parser(prog="oag", description="Build the Open Academic Graph, query it, and pre-train OAG-BERT on it.")
    root.add_argument("--version", action="version", version=f"oag {version('oag')}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    for module in (
        demo,
        plan,
        run,
        sql,
        lookup,
        explain,
        export,
        pretrain,
        model,
        bench,
        airflow,
        status,
        corrections,
        maintenance,
        doctor,
    ):
        module.register(commands)
    return root


def main(arguments: Sequence[str] | None = None) -> int:
    args = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that locks, scratch files and children are let go.
    try:
        with needing_extras():
            args.handler(args)
        sys.stdout.flush()
    except OagError as error:
        note(f"oag: {error}")
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        note(f"oag: {DISK_FULL if error.errno == errno.ENOSPC else error}")
        return 2 if isinstance(error, PermissionError | NotADirectoryError) else 1
    except (KeyboardInterrupt, RuntimeError) as error:
        if isinstance(error, RuntimeError) and str(error) != "Query interrupted":  # As DuckDB passes on a Ctrl-C.
            raise
        note("oag: stopped; the same command goes on from here")
        return INTERRUPTED
    return 0
