"""`oag status` and `oag diff`."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from oag.cli.options import Commands, add_lake
from oag.cli.run import STAGE_NAMES
from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, WRITERS, Json, Lake, Snapshot, read_manifest
from oag.graph.lake.locations import matching
from oag.graph.lake.models import current_model, finished_models, trained_on


def register(commands: Commands) -> None:
    status = commands.add_parser("status", help="what is published, what is running, and why the last run stopped")
    status.set_defaults(handler=run_status)
    diff = commands.add_parser("diff", help="count what differs between two snapshots")
    diff.add_argument("old", nargs="?", metavar="A", help="the earlier snapshot (default: the current one's parent)")
    diff.add_argument("new", nargs="?", metavar="B", help="the later one, even if refused (default: the current)")
    diff.set_defaults(handler=run_diff)
    for parser in (status, diff):
        add_lake(parser)
        parser.add_argument("--format", choices=("table", "json"), default="table", type=str.lower)


def run_status(args: argparse.Namespace) -> None:
    from oag.pipeline.failures import refused_dumps
    from oag.pipeline.runs import unfinished

    lake = Lake.at(args.lake)
    if not any((lake.root / part).exists() for part in ("CURRENT", "work", "locks", "leases")):
        raise InputError(f"{lake.root} is not a lake: build one with `oag run` or `oag demo`")
    current, model, begun = lake.current() and lake.published().name, current_model(lake), unfinished(lake)
    order = {name: at for at, name in enumerate(lake.lineage())}
    state = {
        "current": current,
        "model": model and model["model"],
        "writers": {scope: writer for scope in WRITERS if (writer := lake.writer(scope))},
        "last_run": _run(lake, last) if (last := begun or current) else None,
        "refused_dumps": read_manifest(refused_dumps(lake)),
        "snapshots": [_snapshot(lake, one) for one in sorted(lake.history(), key=lambda one: order.get(one.name, -1))],
    }
    print(json.dumps(state, indent=2) if args.format == "json" else "\n".join(_lines(state)))


def _run(lake: Lake, name: str) -> Json:
    from oag.pipeline.failures import FAILURE

    done = {stage: one for stage in STAGE_NAMES if (one := read_manifest(lake.work(name) / f"{stage}.json"))}
    return {
        "snapshot": name,
        "seconds": {stage: one["seconds"] for stage, one in done.items()},
        "skipped": {stage: one["result"]["skipped"] for stage, one in done.items() if "skipped" in one["result"]},
        "failure": read_manifest(lake.work(name) / FAILURE),
    }


def _snapshot(lake: Lake, snapshot: Snapshot) -> Json:
    name, manifest = snapshot.name, snapshot.manifest or {}
    states = {"current": name == lake.current(), "removed": snapshot.is_collected, "withdrawn": lake.is_withdrawn(name)}
    return {
        "name": name,
        "state": next((state for state, holds in states.items() if holds), "kept"),
        "parent": manifest["parent"],
        "published": manifest.get("published"),
        "rows": manifest["merge"]["rows"],
        "accepted": manifest["check"].get("accepted", {}),
        "withdrawal": read_manifest(lake.withdrawal(name)) if states["withdrawn"] else None,
        "shards": (lake.shards(name) / SHARD_MANIFEST).is_file(),
        "benchmarks": [card.parent.name for card in matching(lake.benchmarks(name), f"*/{MANIFEST}")],
        "models": {one["model"]: one.get("promoted", True) for one in finished_models(lake) if trained_on(one) == name},
    }


def _lines(state: Json) -> Iterator[str]:
    yield f"snapshot  {state['current'] or 'none is published'}"
    yield f"model     {state['model'] or 'none'}"
    yield from (f"running   {scope}: {writer}" for scope, writer in state["writers"].items())
    if run := state["last_run"]:
        yield f"last run  {run['snapshot']}, has done {', '.join(run['seconds']) or 'no stage'}"
        yield from (f"          {stage} had nothing to do, since {why}" for stage, why in run["skipped"].items())
        if failure := run["failure"]:
            yield f"stopped   in {failure['stage']}, at {failure['at']}: {failure['reason']}"
        elif run["snapshot"] != state["current"] and "build" not in state["writers"]:
            yield "          it is unfinished: between two tasks, or killed, timed out or ended by --until"
    if refusal := state["refused_dumps"]:
        yield f"refused   the newest dumps, at {refusal['at']}: {refusal['reason']}"
    if state["snapshots"]:
        width = max(8, *(len(one["name"]) for one in state["snapshots"]))
        yield f"\n{'snapshot':<{width}}  {'state':<9}  {'published':<10}{'papers':>14}{'authors':>14}{'citations':>15}"
    for one in state["snapshots"]:
        rows, day = one["rows"], (one["published"] or "")[:10]
        counts = f"{rows['papers']:>14,}{rows['authors']:>14,}{rows['citations']:>15,}"
        yield f"{one['name']:<{width}}  {one['state']:<9}  {day:<10}{counts}"
        yield from (f"  {why['by']} accepted {gate}: {why['reason']}" for gate, why in one["accepted"].items())
        if why := one["withdrawal"]:
            yield f"  {why['by']} rolled it back at {why['at']}{': ' * bool(why['reason'])}{why['reason']}"
        yield from (f"  model {name} was not promoted" for name, promoted in one["models"].items() if not promoted)


def run_diff(args: argparse.Namespace) -> None:
    from oag.graph.duckdb.changes import source_changes, table_changes

    lake = Lake.at(args.lake)
    new = _built(lake, args.new)
    if not (name := args.old or (new.manifest or {})["parent"]):
        raise InputError(f"{new.name} is the first snapshot, so there is none to compare it with")
    old = _built(lake, name)
    with TemporaryDirectory(prefix="oag-") as scratch:
        tables, sources = (compare(old, new, Path(scratch)) for compare in (table_changes, source_changes))
    if args.format == "json":
        print(json.dumps({"from": old.name, "to": new.name, "tables": tables, "sources": sources}, indent=2))
        return
    print(f"From {old.name} to {new.name}")
    for heading, rows in (("table", tables), ("records of", sources)):
        print(f"\n{heading:<13}" + "".join(f"{name:>15}" for name in next(iter(rows.values()))))
        for name, counts in rows.items():
            print(f"{name:<13}" + "".join(f"{count:>15,}" for count in counts.values()))


def _built(lake: Lake, name: str | None) -> Snapshot:
    if name and not lake.snapshot(name).manifest and (lake.work(name) / "merge.json").is_file():
        return lake.snapshot(name)
    return lake.published(name)
