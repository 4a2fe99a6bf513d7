"""The commands that maintain a lake: `oag accept`, `oag rollback`, `oag verify` and `oag gc`."""

import argparse
from contextlib import ExitStack

from oag.cli.options import Commands, add_lake_flag, add_settings_flags, add_snapshot_flag, settings_from_args
from oag.errors import InputError, OagError
from oag.graph.lake.layout import LOCK_SCOPES, Lake
from oag.graph.lake.locations import relative_name
from oag.graph.lake.models import current_model
from oag.graph.lake.rollback import roll_back, rollback_target
from oag.progress import format_size, info, step

MAX_FAULTS_SHOWN = 10


def register(commands: Commands) -> None:
    accept = commands.add_parser("accept", help="accept a failed gate, so that the snapshot can be published")
    accept.add_argument("gates", nargs="+", metavar="GATE", help="a gate that failed, such as loss.records.mag")
    accept.add_argument("--reason", required=True, metavar="TEXT", help="why; stored with the snapshot")
    add_snapshot_flag(accept, "the refused snapshot (default: the last one started)")
    accept.set_defaults(handler=run_accept)
    rollback = commands.add_parser("rollback", help="make an earlier snapshot current again, with its model")
    rollback.add_argument("name", nargs="?", metavar="NAME", help="a snapshot (default: the current one's parent)")
    add_snapshot_flag(rollback, "the same as NAME")
    rollback.add_argument("--reason", default="", metavar="TEXT", help="why; shown by `oag status`")
    rollback.set_defaults(handler=run_rollback)
    verify = commands.add_parser("verify", help="check the files of a snapshot and of its shards, models and sets")
    which = verify.add_mutually_exclusive_group()
    which.add_argument("--snapshot", metavar="NAME", help="a published snapshot (default: the current)")
    which.add_argument("--all", action="store_true", help="check every snapshot in the lake")
    verify.set_defaults(handler=run_verify)
    gc = commands.add_parser("gc", help="delete old snapshots and unused files, and purge taken-down data")
    gc.add_argument("--keep", type=int, default=3, metavar="N", help="keep the last N snapshots (default: 3)")
    gc.add_argument("--dry-run", action="store_true", help="only list what would be deleted")
    gc.set_defaults(handler=run_gc)
    for parser in (accept, rollback, verify, gc):
        add_lake_flag(parser)
    for parser in (rollback, gc):
        add_settings_flags(parser)


def run_accept(args: argparse.Namespace) -> None:
    from oag.pipeline.failures import accept_gates

    if not args.reason.strip():
        raise InputError("--reason is empty: say why this failure is acceptable")
    lake = Lake.at(args.lake)
    with lake.write_lock("build"):
        name, still_failing = accept_gates(
            lake, args.snapshot, [gate.strip(" ,").lower() for gate in args.gates], args.reason.strip()
        )
    advice = f"It is still refused by {', '.join(still_failing)}" if still_failing else "Run the build again"
    info(f"Accepted for snapshot {name}. {advice}.")


def run_rollback(args: argparse.Namespace) -> None:
    from oag.etl.corrections.stored import load_corrections
    from oag.pipeline.purge import purge_for_rollback
    from oag.pipeline.remains import takedowns_in_force, warn_of_remains

    if args.name and args.snapshot and args.name != args.snapshot:
        raise InputError("name one snapshot to go back to")
    lake = Lake.at(args.lake)
    with lake.write_lock("build"):
        lake.check_reservation()
        previous = lake.snapshot(lake.current() or lake.published().name)
        target, takedowns = rollback_target(lake, args.name or args.snapshot), takedowns_in_force(lake)
        purge_for_rollback(lake, target, takedowns, settings_from_args(args))
        roll_back(lake, target, args.reason.strip())
    model = current_model(lake)
    info(f"{target.name} is current, with {'the model ' + model['model'] if model else 'no model'}.")
    warn_of_remains(lake)
    if dropped := set(map(str, load_corrections(previous.path))) - set(map(str, load_corrections(target.path))):
        listing = f"`oag corrections --snapshot {previous.name} --format csv`"
        info(f"{len(dropped):,} of the corrections of {previous.name} no longer apply. List them with {listing}.")
    print(target.name)


def run_verify(args: argparse.Namespace) -> None:
    from oag.graph.lake.verify import verify_snapshot

    lake, damaged = Lake.at(args.lake), 0
    requested = lake.published(args.snapshot)
    for snapshot in [kept for kept in lake.history() if not kept.is_collected] if args.all else [requested]:
        with step(f"reading snapshot {snapshot.name} and what was made from it"):
            for finding in verify_snapshot(lake, snapshot):
                faults, name = finding.faults, relative_name(lake.root, finding.folder)
                print(f"{'DAMAGED' if faults else 'whole':<8}{name}, by {finding.method}")
                for fault in faults[:MAX_FAULTS_SHOWN]:
                    print(f"        {fault}")
                if len(faults) > MAX_FAULTS_SHOWN:
                    print(f"        and {len(faults) - MAX_FAULTS_SHOWN:,} more")
                damaged += bool(faults)
    if damaged:
        raise OagError(f"{damaged} folder{'s are' if damaged > 1 else ' is'} damaged: restore a backup, or roll back")


def run_gc(args: argparse.Namespace) -> None:
    from oag.pipeline.gc import find_garbage, needed_snapshots
    from oag.pipeline.purge import find_purgeable, purge
    from oag.pipeline.remains import warn_of_remains

    if args.keep < 1:
        raise InputError("--keep must be at least 1")
    lake, settings, freed = Lake.at(args.lake), settings_from_args(args), 0
    with ExitStack() as stack:
        if not args.dry_run:
            for scope in LOCK_SCOPES:
                stack.enter_context(lake.write_lock(scope))
            lake.check_reservation()
        for name, reason in needed_snapshots(lake, args.keep).items():
            print(f"keep    snapshots/{name}: {reason}")
        for item in (removed := list(find_garbage(lake, args.keep))):
            freed += (item_bytes := item.size)
            print(
                f"remove  {relative_name(lake.root, item.folder)}: {item.reason}, {format_size(item_bytes)}", flush=True
            )
            if not args.dry_run:
                lake.confirm_locks()
                item.remove()
        for remains in find_purgeable(lake):
            if remains.folder not in (item.folder for item in removed if args.dry_run):
                name, count = relative_name(lake.root, remains.folder), len(remains.takedowns)
                print(f"purge   {name}: {count:,} takedown{'s' * (count > 1)}", flush=True)
                if not args.dry_run:
                    purge(lake, remains, settings)
    warn_of_remains(lake)
    info(
        f"This would free {format_size(freed)}. Nothing was removed."
        if args.dry_run
        else f"Freed {format_size(freed)}."
    )
