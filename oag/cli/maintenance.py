"""`oag accept`, `oag rollback`, `oag verify` and `oag gc`."""

import argparse
from contextlib import ExitStack

from oag.cli.options import Commands, add_lake, add_settings, add_snapshot, settings_of
from oag.errors import InputError, OagError
from oag.graph.lake.layout import WRITERS, Lake
from oag.graph.lake.locations import name_in
from oag.graph.lake.models import current_model
from oag.graph.lake.rollback import roll_back, rollback_target
from oag.pipeline.reservations import respect_reservation
from oag.progress import note, size, step

FAULTS_SHOWN = 10


def register(commands: Commands) -> None:
    accept = commands.add_parser("accept", help="let a refused snapshot pass a named gate, for a reason that is kept")
    accept.add_argument("gates", nargs="+", metavar="GATE", help="as the refusal names it, such as loss.records.mag")
    accept.add_argument("--reason", required=True, metavar="TEXT")
    add_snapshot(accept, "the refused snapshot (default: the last one begun)")
    accept.set_defaults(handler=run_accept)
    rollback = commands.add_parser("rollback", help="make an earlier snapshot current again, with its model")
    rollback.add_argument("name", nargs="?", metavar="NAME", help="any kept snapshot (default: the current's parent)")
    add_snapshot(rollback, "the same as NAME")
    rollback.add_argument("--reason", default="", metavar="TEXT", help="kept, and shown by `oag status`")
    rollback.set_defaults(handler=run_rollback)
    verify = commands.add_parser("verify", help="check a snapshot and what was made from it against their manifests")
    which = verify.add_mutually_exclusive_group()
    which.add_argument("--snapshot", metavar="NAME", help="a published snapshot (default: the current)")
    which.add_argument("--all", action="store_true", help="every kept snapshot")
    verify.set_defaults(handler=run_verify)
    gc = commands.add_parser("gc", help="remove old snapshots and what only they need, and purge takedowns")
    gc.add_argument("--keep", type=int, default=3, metavar="N", help="the last N snapshots stay (default: 3)")
    gc.add_argument("--dry-run", action="store_true", help="list what would go, and remove nothing")
    gc.set_defaults(handler=run_gc)
    for parser in (accept, rollback, verify, gc):
        add_lake(parser)
    for parser in (rollback, gc):
        add_settings(parser)


def run_accept(args: argparse.Namespace) -> None:
    from oag.pipeline.failures import accept

    if not args.reason.strip():
        raise InputError("--reason is empty: say why this failure is no fault")
    lake = Lake.at(args.lake)
    with lake.writing("build"):
        name, left = accept(lake, args.snapshot, [gate.strip(" ,").lower() for gate in args.gates], args.reason.strip())
    then = f"It is still refused by {', '.join(left)}" if left else "Run the build again"
    note(f"Accepted for snapshot {name}. {then}.")


def run_rollback(args: argparse.Namespace) -> None:
    from oag.etl.corrections.stored import load_corrections
    from oag.pipeline.purge import purge_for_rollback
    from oag.pipeline.remains import takedowns_in_force, warn_of_remains

    if args.name and args.snapshot and args.name != args.snapshot:
        raise InputError("name one snapshot to go back to")
    lake = Lake.at(args.lake)
    with lake.writing("build"):
        respect_reservation(lake)
        left = lake.snapshot(lake.current() or lake.published().name)
        target, takedowns = rollback_target(lake, args.name or args.snapshot), takedowns_in_force(lake)
        purge_for_rollback(lake, target, takedowns, settings_of(args))
        roll_back(lake, target, args.reason.strip())
    model = current_model(lake)
    note(f"{target.name} is current, with {'the model ' + model['model'] if model else 'no model'}.")
    warn_of_remains(lake)
    if ended := set(map(str, load_corrections(left.path))) - set(map(str, load_corrections(target.path))):
        listing = f"`oag corrections --snapshot {left.name} --format csv`"
        note(f"{len(ended):,} of the corrections of {left.name} no longer hold. To give them again, save {listing}.")
    print(target.name)


def run_verify(args: argparse.Namespace) -> None:
    from oag.graph.lake.verify import verify

    lake, damaged = Lake.at(args.lake), 0
    named = lake.published(args.snapshot)
    for snapshot in [one for one in lake.history() if not one.is_collected] if args.all else [named]:
        with step(f"reading snapshot {snapshot.name} and what was made from it"):
            for finding in verify(lake, snapshot):
                faults = finding.faults
                print(f"{'DAMAGED' if faults else 'whole':<8}{name_in(lake.root, finding.folder)}, by {finding.method}")
                for fault in faults[:FAULTS_SHOWN]:
                    print(f"        {fault}")
                if len(faults) > FAULTS_SHOWN:
                    print(f"        and {len(faults) - FAULTS_SHOWN:,} more")
                damaged += bool(faults)
    if damaged:
        raise OagError(f"{damaged} folder{'s are' if damaged > 1 else ' is'} damaged: restore a backup, or roll back")


def run_gc(args: argparse.Namespace) -> None:
    from oag.pipeline.gc import garbage, needed_snapshots
    from oag.pipeline.purge import purge, purgeable
    from oag.pipeline.remains import warn_of_remains

    if args.keep < 1:
        raise InputError("--keep must be at least 1")
    lake, settings, freed = Lake.at(args.lake), settings_of(args), 0
    with ExitStack() as stack:
        if not args.dry_run:
            for scope in WRITERS:
                stack.enter_context(lake.writing(scope))
            respect_reservation(lake)
        for name, reason in needed_snapshots(lake, args.keep).items():
            print(f"keep    snapshots/{name}: {reason}")
        for one in (removed := list(garbage(lake, args.keep))):
            freed += (taken := one.size)
            print(f"remove  {name_in(lake.root, one.folder)}: {one.what}, {size(taken)}", flush=True)
            if not args.dry_run:
                lake.confirm()
                one.remove()
        for remains in purgeable(lake):
            if remains.folder not in (one.folder for one in removed if args.dry_run):
                count = len(remains.takedowns)
                print(
                    f"purge   {name_in(lake.root, remains.folder)}: {count:,} takedown{'s' * (count > 1)}", flush=True
                )
                if not args.dry_run:
                    purge(lake, remains, settings)
    warn_of_remains(lake)
    note(f"This would free {size(freed)}. Nothing was removed." if args.dry_run else f"Freed {size(freed)}.")
