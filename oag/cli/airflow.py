"""`oag airflow`: start a local Airflow that runs oag's DAGs."""

import argparse

from oag.cli.options import Commands, add_command, add_lake_flag, add_run_flags, settings_from_args, source_paths
from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import locate


def register(commands: Commands) -> None:
    parser = add_command(commands, "airflow", run, "start a local Airflow with oag's DAGs, on localhost only")
    add_lake_flag(parser)
    add_run_flags(parser)
    parser.add_argument("--port", type=int, default=8080, help="the port of the web interface (default: 8080)")


def run(args: argparse.Namespace) -> None:
    """Start a local Airflow whose tasks build the lake with these flags, and keep it running until Ctrl-C."""
    from oag.pipeline.local_airflow import serve_airflow

    if not 0 < args.port < 2**16:
        raise InputError("--port must be from 1 to 65535")
    lake, settings = Lake.at(args.lake), settings_from_args(args)
    if not (settings.sources or settings.landing or lake.current()):
        raise InputError("no dumps were given: name them with --landing, --mag, --aminer, --dblp, --source or --config")
    if settings.fetch.sources and not settings.landing:
        raise InputError("fetch.sources needs a landing folder: name it with --landing DIR")
    # Airflow's tasks may run in another working directory, so they get the same flags with absolute paths.
    flags = [f"--source={source}={path}" for source, paths in source_paths(args).items() for path in paths]
    for name in ("config", "corrections", "landing"):
        if path := getattr(args, name):
            flags.append(f"--{name}={locate(path).absolute()}")
    serve_airflow(lake, flags + [f"--set={setting}" for setting in args.set], args.port)
