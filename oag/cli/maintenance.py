"""The commands that maintain a lake: `oag accept`, `oag rollback`, `oag verify` and `oag gc`."""

import argparse
from contextlib import ExitStack

from oag.cli import options
from oag.cli.options import Commands, add_command
from oag.cli.reading import spark_for_reading
from oag.errors import InputError, OagError
from oag.graph.lake.layout import LOCK_SCOPES, Lake
from oag.graph.lake.locations import relative_name
from oag.graph.lake.models import current_model
from oag.graph.lake.rollback import roll_back, rollback_target
from oag.progress import format_count, format_size, info, step

MAX_FAULTS_SHOWN = 10


def register(commands: Commands) -> None:
    accept = add_command(commands, "accept", run_accept, "accept a failed gate, so that a snapshot can be published")
    accept.add_argument("gates", nargs="+", metavar="GATE", help="a gate that failed, such as loss.records.mag")
    accept.add_argument("--reason", required=True, metavar="TEXT", help="the reason, which the snapshot will store")
    options.add_snapshot_flag(accept, "the refused snapshot (default: the last one started)")
    rollback = add_command(commands, "rollback", run_rollback, "make an earlier snapshot and its model current")
    rollback.add_argument("name", nargs="?", metavar="NAME", help="a snapshot (default: the current one's parent)")
    options.add_snapshot_flag(rollback, "the same as NAME")
    rollback.add_argument("--reason", default="", metavar="TEXT", help="the reason, which `oag status` will show")
    verify = add_command(commands, "verify", run_verify, "check the files of a snapshot, its shards, models and sets")
    one_or_all = verify.add_mutually_exclusive_group()
    one_or_all.add_argument("--snapshot", metavar="NAME", help=options.SNAPSHOT_HELP)
    one_or_all.add_argument("--all", action="store_true", help="check every snapshot in the lake")
    gc = add_command(commands, "gc", run_gc, "delete old snapshots and unused files, and purge taken-down data")
    gc.add_argument("--keep", type=int, default=3, metavar="N", help="keep the last N snapshots (default: 3)")
    gc.add_argument("--dry-run", action="store_true", help="only list what would be deleted")
    for parser in (accept, rollback, verify, gc):
        options.add_lake_flag(parser)
    for parser in (rollback, verify, gc):
        options.add_settings_flags(parser)


def run_accept(args: argparse.Namespace) -> None:
    """Record that the user accepts a refused snapshot's failed gates, so that building it again passes them."""
    from oag.pipeline.failures import accept_gates

    if not args.reason.strip():
        raise InputError("--reason is empty: say why this failure is acceptable")
    lake, gates = Lake.at(args.lake), [gate.strip(" ,").lower() for gate in args.gates]
    with lake.write_lock("build"):
        name, still_failing = accept_gates(lake, args.snapshot, gates, args.reason.strip())
    advice = f"It is still refused by {', '.join(still_failing)}" if still_failing else "Run the build again"
    info(f"Accepted for snapshot {name}. {advice}.")


def run_rollback(args: argparse.Namespace) -> None:
    """Make an earlier snapshot and its model current, after purging later takedowns from it. Print its name."""
    from oag.etl.corrections.stored import load_corrections
    from oag.pipeline.purge import purge_for_rollback
    from oag.pipeline.remains import takedowns_in_force, warn_of_remains

    if args.name and args.snapshot and args.name != args.snapshot:
        raise InputError("NAME and --snapshot differ: name one snapshot to go back to")
    lake = Lake.at(args.lake)
    with lake.write_lock("build"):
        lake.check_reservation()
        # `published` raises a helpful error if no snapshot is current.
        previous = lake.snapshot(lake.current() or lake.published().name)
        target, takedowns = rollback_target(lake, args.name or args.snapshot), takedowns_in_force(lake)
        purge_for_rollback(lake, target, takedowns, options.settings_from_args(args))
        roll_back(lake, target, args.reason.strip())
    model = current_model(lake)
    info(f"Snapshot {target.name} is now current, with {'the model ' + model['model'] if model else 'no model'}.")
    warn_of_remains(lake)
    kept = {line.key for line in load_corrections(target.path)}
    lost = [line for line in load_corrections(previous.path) if line.key not in kept]
    if decisions := {line.decision for line in lost if line.decision}:
        info(f"{format_count(len(decisions), 'decision')} of curators will be pending again: see `oag corrections`.")
    if dropped := [line for line in lost if not line.decision]:
        listing = f"`oag corrections --snapshot {previous.name} --format csv`"
        info(f"{len(dropped):,} of the corrections of {previous.name} no longer apply. List them with {listing}.")
    print(target.name)


def run_verify(args: argparse.Namespace) -> None:
    """Check snapshots and their shards, models and benchmark sets against their checksums. Fail if any is damaged."""
    from oag.graph.duckdb.dispatch import task_runner
    from oag.graph.lake.verify import verify_snapshot

    lake, damaged = Lake.at(args.lake), 0
    requested = lake.published(args.snapshot)
    snapshots = [kept for kept in lake.history() if not kept.is_collected] if args.all else [requested]
    with spark_for_reading(args, *snapshots) as spark:
        for snapshot in snapshots:
            with step(f"reading snapshot {snapshot.name}, with its shards, models and benchmark sets"):
                for finding in verify_snapshot(lake, snapshot, task_runner(spark)):
                    _print_finding(relative_name(lake.root, finding.folder), finding.method, finding.faults)
                    damaged += bool(finding.faults)
    if damaged:
        raise OagError(f"{damaged} folder{'s are' if damaged > 1 else ' is'} damaged: restore a backup, or roll back")


def _print_finding(name: str, method: str, faults: list[str]) -> None:
    """Print whether a folder is intact, and its first faults."""
    print(f"{'DAMAGED' if faults else 'intact':<8}{name} (checked by {method})")
    for fault in faults[:MAX_FAULTS_SHOWN]:
        print(f"        {fault}")
    if len(faults) > MAX_FAULTS_SHOWN:
        print(f"        and {len(faults) - MAX_FAULTS_SHOWN:,} more")


def run_gc(args: argparse.Namespace) -> None:
    """Delete the folders that the lake no longer needs, and purge taken-down data. `--dry-run` only lists them."""
    from oag.pipeline.gc import find_garbage, needed_snapshots
    from oag.pipeline.purge import find_purgeable, purge
    from oag.pipeline.remains import warn_of_remains

    if args.keep < 1:
        raise InputError("--keep must be at least 1")
    lake, settings, freed = Lake.at(args.lake), options.settings_from_args(args), 0
    with ExitStack() as stack:
        if not args.dry_run:
            for scope in LOCK_SCOPES:
                stack.enter_context(lake.write_lock(scope))
            lake.check_reservation()
        for name, reason in needed_snapshots(lake, args.keep).items():
            print(f"keep    snapshots/{name}: {reason}")
        garbage = list(find_garbage(lake, args.keep))
        for item in garbage:
            freed += (size := item.size)
            print(f"remove  {relative_name(lake.root, item.folder)}: {item.reason}, {format_size(size)}", flush=True)
            if not args.dry_run:
                lake.confirm_locks()
                item.remove()
        for remains in find_purgeable(lake):
            if args.dry_run and any(item.folder == remains.folder for item in garbage):
                continue  # A real run would have removed it by now.
            name, count = relative_name(lake.root, remains.folder), len(remains.takedowns)
            print(f"purge   {name}: {format_count(count, 'takedown')}", flush=True)
            if not args.dry_run:
                purge(lake, remains, settings)
    warn_of_remains(lake)
    amount = format_size(freed)
    info(f"This would free {amount}. Nothing was removed." if args.dry_run else f"Freed {amount}.")
