"""`oag status`: report the state of a lake."""

import argparse
import json
from collections.abc import Iterator

from oag.cli.options import Commands, add_command, add_format_flag, add_lake_flag
from oag.cli.run import STAGE_NAMES
from oag.errors import InputError
from oag.graph.lake.layout import LOCK_SCOPES, MANIFEST, SHARD_MANIFEST, Json, Lake, Snapshot, read_manifest
from oag.graph.lake.locations import sorted_glob
from oag.graph.lake.models import current_model, finished_models, trained_on
from oag.progress import format_count


def register(commands: Commands) -> None:
    status = add_command(commands, "status", run_status, "show what is published or running, and why a run stopped")
    add_lake_flag(status)
    add_format_flag(status, ("table", "json"))


def run_status(args: argparse.Namespace) -> None:
    """Print the lake's current snapshot and model, its running writers, its last run and all published snapshots."""
    from oag.pipeline.failures import refused_dumps_file
    from oag.pipeline.fetching import failed_fetch_file
    from oag.pipeline.runs import unfinished_run_name

    lake = Lake.at(args.lake)
    if not any((lake.root / part).exists() for part in ("CURRENT", "work", "locks", "leases")):
        raise InputError(f"{lake.root} is not a lake: build one with `oag run` or `oag demo`")
    current, model = lake.current() and lake.published().name, current_model(lake)
    last_run = unfinished_run_name(lake) or current
    # List any snapshots outside the current one's lineage first, and then the lineage, newest first.
    order = {name: index for index, name in enumerate(lake.lineage())}
    snapshots = sorted(lake.history(), key=lambda snapshot: order.get(snapshot.name, -1))
    state = {
        "current": current,
        "model": model and model["model"],
        "writers": {scope: writer for scope in LOCK_SCOPES if (writer := lake.lock_holder(scope))},
        "last_run": _run_status(lake, last_run) if last_run else None,
        "pending_decisions": _count_pending_decisions(lake),
        "failed_fetch": read_manifest(failed_fetch_file(lake)),
        "refused_dumps": read_manifest(refused_dumps_file(lake)),
        "snapshots": [_snapshot_status(lake, snapshot) for snapshot in snapshots],
    }
    print(json.dumps(state, indent=2) if args.format == "json" else "\n".join(_format_status(state)))


def _count_pending_decisions(lake: Lake) -> int:
    """Count the decisions and undos that wait for a build. A lake without any needs none of the build's packages."""
    if not lake.decisions.is_dir():
        return 0
    from oag.pipeline.decisions import unapplied_entries

    return len(unapplied_entries(lake))


def _run_status(lake: Lake, name: str) -> Json:
    """Return the stages that a run has finished, with their times, and why any were skipped or failed."""
    from oag.pipeline.runs import FAILURE_FILE

    work = lake.work(name)
    finished = {stage: manifest for stage in STAGE_NAMES if (manifest := read_manifest(work / f"{stage}.json"))}
    results = {stage: manifest["result"] for stage, manifest in finished.items()}
    return {
        "snapshot": name,
        "seconds": {stage: manifest["seconds"] for stage, manifest in finished.items()},
        "skipped": {stage: result["skipped"] for stage, result in results.items() if "skipped" in result},
        "failure": read_manifest(work / FAILURE_FILE),
    }


def _snapshot_status(lake: Lake, snapshot: Snapshot) -> Json:
    """Return the state and size of a published snapshot, and what has been made from it."""
    name, manifest = snapshot.name, snapshot.manifest or {}
    states = {"current": name == lake.current(), "removed": snapshot.is_collected, "withdrawn": lake.is_withdrawn(name)}
    models = [model for model in finished_models(lake) if trained_on(model) == name]
    return {
        "name": name,
        "state": next((state for state, applies in states.items() if applies), "kept"),
        "parent": manifest["parent"],
        "published": manifest.get("published"),
        "rows": manifest["merge"]["rows"],
        "accepted": manifest["check"].get("accepted", {}),
        "withdrawal": read_manifest(lake.withdrawal_file(name)) if states["withdrawn"] else None,
        "shards": (lake.shards(name) / SHARD_MANIFEST).is_file(),
        "benchmarks": [file.parent.name for file in sorted_glob(lake.benchmarks(name), f"*/{MANIFEST}")],
        "models": {model["model"]: model.get("promoted", True) for model in models},
    }


def _format_status(state: Json) -> Iterator[str]:
    """Yield the lines of text that `oag status` prints for the lake's state."""
    yield f"snapshot  {state['current'] or 'none is published'}"
    yield f"model     {state['model'] or 'none'}"
    yield from (f"running   {scope}: {writer}" for scope, writer in state["writers"].items())
    if run := state["last_run"]:
        yield f"last run  {run['snapshot']}, finished {', '.join(run['seconds']) or 'no stage'}"
        yield from (f"          {stage} had nothing to do, since {reason}" for stage, reason in run["skipped"].items())
        if failure := run["failure"]:
            yield f"stopped   in {failure['stage']}, at {failure['at']}: {failure['reason']}"
        elif run["snapshot"] != state["current"] and "build" not in state["writers"]:
            yield "          not published: it is between two tasks, was killed or timed out, or stopped at --until"
    if count := state["pending_decisions"]:
        yield f"pending   {format_count(count, 'decision')} of curators, which `oag corrections` lists"
    if failure := state["failed_fetch"]:
        yield f"fetch     failed at {failure['at']}: {failure['reason']}"
    if refusal := state["refused_dumps"]:
        yield f"refused   the newest dumps, at {refusal['at']}: {refusal['reason']}"
    if state["snapshots"]:
        width = max(8, *(len(snapshot["name"]) for snapshot in state["snapshots"]))
        yield f"\n{'snapshot':<{width}}  {'state':<9}  {'published':<10}{'papers':>14}{'authors':>14}{'citations':>15}"
    for snapshot in state["snapshots"]:
        rows, day = snapshot["rows"], (snapshot["published"] or "")[:10]
        counts = f"{rows['papers']:>14,}{rows['authors']:>14,}{rows['citations']:>15,}"
        yield f"{snapshot['name']:<{width}}  {snapshot['state']:<9}  {day:<10}{counts}"
        for gate, acceptance in snapshot["accepted"].items():
            yield f"  {acceptance['by']} accepted {gate}: {acceptance['reason']}"
        if withdrawal := snapshot["withdrawal"]:
            reason = f": {withdrawal['reason']}" if withdrawal["reason"] else ""
            yield f"  {withdrawal['by']} rolled it back at {withdrawal['at']}{reason}"
        yield from (f"  model {name} was not promoted" for name, promoted in snapshot["models"].items() if not promoted)
