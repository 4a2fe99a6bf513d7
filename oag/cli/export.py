"""`oag export`: write a snapshot, or a subset of it, in a format for other tools."""

import argparse
import re

from oag.cli.options import Commands, add_command, add_lake_flag, add_snapshot_flag, add_subset_flags
from oag.errors import InputError
from oag.graph.lake.layout import Lake, Snapshot
from oag.graph.lake.locations import is_under, local_path

FORMATS = ("parquet", "csv", "oag", "pyg", "neo4j", "iceberg")
MIN_MEMORY_MB = 250


def register(commands: Commands) -> None:
    parser = add_command(commands, "export", run, "write a snapshot, or a subset of it, for other tools")
    add_lake_flag(parser)
    add_snapshot_flag(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    text = "Parquet (the default), CSV or Iceberg tables, OAG's JSON lines, or files for PyTorch Geometric or Neo4j"
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0], type=str.lower, help=text)
    text = "write only what changed since this snapshot, with the SQL that updates a Parquet export of it"
    parser.add_argument("--since", metavar="SNAPSHOT", help=text)
    text = "for Iceberg, the place to which you will copy DIR, such as s3://BUCKET/PATH (default: DIR itself)"
    parser.add_argument("--location", type=_parse_location, metavar="URI", help=text)
    text = "the memory that DuckDB may use before it spills to disk (default: 2g)"
    parser.add_argument("--memory", default="2g", type=_parse_megabytes, metavar="SIZE", help=text)
    add_subset_flags(parser)


def _parse_megabytes(size: str) -> int:
    """Convert a size such as `500m` or `1.5GB` to a number of MiB."""
    match = re.fullmatch(r"\s*(\d{1,6}(?:\.\d+)?)\s*([mg])i?b?\s*", size, re.IGNORECASE)
    if not match or (amount := int(float(match[1]) * (1024 if match[2] in "gG" else 1))) < MIN_MEMORY_MB:
        raise argparse.ArgumentTypeError(f"write a size of {MIN_MEMORY_MB}m or more, such as 8g")
    return amount


def _parse_location(uri: str) -> str:
    """Check that a value is the URI of a folder, without a password or options, and drop a final slash."""
    if not re.fullmatch(r"[a-z][a-z0-9]*://(?:[\w.-]+(?:@[\w.-]+|:\d+)?(?:/[^?#]*)?|/[^?#]+)", uri):
        raise argparse.ArgumentTypeError("write a URI such as s3://BUCKET/PATH or file:///PATH")
    return uri.rstrip("/")


def run(args: argparse.Namespace) -> None:
    """Export the snapshot, the papers that the flags select, or what changed, to `--out`. Print the row counts."""
    from oag.graph.export.selection import Selection
    from oag.graph.export.snapshot import export_changes, export_snapshot

    lake = Lake.at(args.lake)
    snapshot = lake.published(args.snapshot)
    if not args.out.strip():
        raise InputError("--out was given an empty path")
    out = local_path(args.out, "--out").resolve()
    if is_under(out, snapshot.path.parent):
        raise InputError(f"--out {args.out} is inside the lake's snapshots, which never change: name another folder")
    if args.location and args.format != "iceberg":
        raise InputError("--location is only for --format iceberg")
    selection = Selection(args.years, args.venue, args.field, args.where)
    if args.since is None:
        manifest = export_snapshot(snapshot, selection, args.format, out, args.memory, args.location)
        part = "part of " if manifest["selection"] else ""
    else:
        if selection.to_json() or args.format != "parquet":
            raise InputError("--since updates a whole Parquet export, so it takes no other format and no subset flag")
        manifest = export_changes(snapshot, _earlier_snapshot(lake, args.since, snapshot), out, args.memory)
        part = f"what changed since {args.since} in "
    counts = ", ".join(f"{count:,} {name}" for name, count in manifest["rows"].items())
    print(f"Exported {part}snapshot {snapshot.name} to {out}: {counts}")


def _earlier_snapshot(lake: Lake, name: str, target: Snapshot) -> Snapshot:
    """Return the snapshot that `--since` names. Refuse a target that would bring taken-down data into a user's copy."""
    from oag.pipeline import remains

    if lake.snapshot(name).is_collected:
        raise InputError(f"--since {name}: `oag gc` has removed that snapshot, so export all of {target.name} instead")
    since = lake.published(name)
    if any(data.folder == target.path for data in remains.in_snapshots(lake, remains.takedowns_in_force(lake))):
        raise InputError(f"snapshot {target.name} may still contain data that was taken down: run `oag gc` first")
    return since
