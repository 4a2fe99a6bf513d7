"""`oag plan`: estimate the time, disk and memory of a run from a sample of its dumps."""

import argparse

from oag.cli.options import Commands, add_command, add_lake_flag, add_run_flags, settings_from_args
from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import free_disk
from oag.graph.spark.machine import CLUSTER_HEAP, PYTHON_MEMORY_PER_CORE, this_machine
from oag.progress import format_count, format_duration, format_size


def register(commands: Commands) -> None:
    parser = add_command(commands, "plan", run, "sample the dumps, and estimate the disk, memory and time of a run")
    add_lake_flag(parser)
    add_run_flags(parser)
    parser.add_argument("--cores", type=int, metavar="N", help="the cores to assume (default: those of local Spark)")


def run(args: argparse.Namespace) -> None:
    """Sample the dumps, and print their sizes and the estimated time, disk and memory of a build."""
    from oag.etl.ingest import plan
    from oag.etl.ingest.dumps import find_dumps
    from oag.pipeline.runs import with_deliveries

    lake, settings = Lake.at(args.lake), settings_from_args(args)
    if args.cores is not None and args.cores < 1:
        raise InputError("--cores must be at least 1")
    machine = this_machine()
    cores = args.cores or machine.spark_cores(settings.spark.master, settings.spark.memory)
    dumps = find_dumps(with_deliveries(lake, settings).sources, settings.ingest)
    parts = [part for dump in dumps for part in plan.estimate_sizes(dump)]
    print(f"{'source':<10}{'read as':<29}{'files':>6}{'text':>14}{'records':>14}")
    for part in parts:
        count = f"{part.records:>14,}" if part.records else ""
        print(f"{part.source:<10}{part.role:<29}{part.files:>6,}{format_size(part.text_bytes):>14}{count}")
    for dump in dumps:
        if dump.ignored:
            print(f"{dump.source} ignores {', '.join(file.name for file in dump.ignored[:5])}", end="")
            print(f" and {len(dump.ignored) - 5:,} more" if len(dump.ignored) > 5 else "")
        for fault in dump.faults:
            print(f"{dump.source} is incomplete: {fault.cause}")
    records = sum(part.records for part in parts)
    print(f"\nEstimates for ingest to shards, with about {records:,} records on {format_count(cores, 'core')}:")
    print(f"  time    {format_duration(plan.estimate_seconds(records, cores))}")
    disk, free = format_size(plan.DISK_PER_RECORD * records), free_disk(lake.root)
    print(f"  disk    {disk} at the peak{'' if free is None else f', of {format_size(free)} free'}")
    heap = settings.spark.memory or (CLUSTER_HEAP if args.cores else machine.spark_heap(cores))
    print(f"  memory  {heap} for each JVM, and {format_size(PYTHON_MEMORY_PER_CORE * cores)} for Python")
