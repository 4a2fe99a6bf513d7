"""The entry point of the `oag` command: parse the arguments, run the handler, and turn errors into exit statuses."""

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
    diff,
    doctor,
    explain,
    export,
    fetch,
    lookup,
    maintenance,
    model,
    plan,
    pretrain,
    run,
    serve,
    sql,
    status,
)
from oag.errors import DISK_FULL, InputError, OagError, explain_missing_extras

INTERRUPTED_STATUS = 130
COMMAND_MODULES = (
    demo, fetch, plan, run, serve, sql, lookup, explain, export, pretrain, model, bench, airflow, status, diff,
    corrections, maintenance, doctor,
)  # fmt: skip
"""The modules that register commands, in the order of `oag --help`."""


class Parser(argparse.ArgumentParser):
    """An argument parser that reports a usage error in one line, and accepts no abbreviated flags."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


def build_parser() -> Parser:
    root = Parser(prog="oag", description="Build the Open Academic Graph, query it, and pre-train OAG-BERT on it.")
    root.add_argument("--version", action="version", version=f"oag {version('oag')}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMAND_MODULES:
        module.register(commands)
    return root


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up locks, files and children as on Ctrl-C.
    try:
        with explain_missing_extras():
            args.handler(args)
        sys.stdout.flush()
    except OagError as error:
        print(f"oag: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:  # The reader, such as `head`, has exited. Discard the output that is still buffered.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"oag: {DISK_FULL if error.errno == errno.ENOSPC else error}", file=sys.stderr)
        return (InputError if isinstance(error, PermissionError | NotADirectoryError) else OagError).exit_status
    except (KeyboardInterrupt, RuntimeError) as error:
        if isinstance(error, RuntimeError) and str(error) != "Query interrupted":  # How DuckDB reports a Ctrl-C.
            raise
        print("oag: stopped; run the same command again to resume", file=sys.stderr)
        return INTERRUPTED_STATUS
    return 0
