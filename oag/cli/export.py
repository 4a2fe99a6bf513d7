"""`oag export`: write a snapshot, or a subset of it, in a format for other tools."""

import argparse
import re

from oag.cli.options import Commands, add_command, add_lake_flag, add_snapshot_flag, add_subset_flags
from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import is_under, local_path

FORMATS = ("parquet", "csv", "oag", "pyg")
MIN_MEMORY_MB = 250


def register(commands: Commands) -> None:
    parser = add_command(commands, "export", run, "write a snapshot, or a subset of it, for other tools")
    add_lake_flag(parser)
    add_snapshot_flag(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    text = "Parquet (the default) or CSV tables, OAG's JSON lines, or arrays for PyTorch Geometric"
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0], type=str.lower, help=text)
    text = "the memory that DuckDB may use before it spills to disk (default: 2g)"
    parser.add_argument("--memory", default="2g", type=_parse_megabytes, metavar="SIZE", help=text)
    add_subset_flags(parser)


def _parse_megabytes(size: str) -> int:
    """Convert a size such as `500m` or `1.5GB` to a number of MiB."""
    match = re.fullmatch(r"\s*(\d{1,6}(?:\.\d+)?)\s*([mg])i?b?\s*", size, re.IGNORECASE)
    if not match or (amount := int(float(match[1]) * (1024 if match[2] in "gG" else 1))) < MIN_MEMORY_MB:
        raise argparse.ArgumentTypeError(f"write a size of {MIN_MEMORY_MB}m or more, such as 8g")
    return amount


def run(args: argparse.Namespace) -> None:
    """Export the snapshot, or the papers that the flags select, to `--out`, and print the row counts."""
    from oag.graph.export.selection import Selection
    from oag.graph.export.snapshot import export_snapshot

    snapshot = Lake.at(args.lake).published(args.snapshot)
    if not args.out.strip():
        raise InputError("--out was given an empty path")
    out = local_path(args.out, "--out").resolve()
    if is_under(out, snapshot.path.parent):
        raise InputError(f"--out {args.out} is inside the lake's snapshots, which never change: name another folder")
    selection = Selection(args.years, args.venue, args.field, args.where)
    manifest = export_snapshot(snapshot, selection, args.format, out, args.memory)
    counts = ", ".join(f"{count:,} {name}" for name, count in manifest["rows"].items())
    print(f"Exported {'part of ' if manifest['selection'] else ''}snapshot {snapshot.name} to {out}: {counts}")
