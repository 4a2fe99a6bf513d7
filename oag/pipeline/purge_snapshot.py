"""Purge the subjects of takedowns from a published snapshot, and delete what was derived from it."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.corrections.stored import load_corrections, masked_sides, save_corrections
from oag.etl.purge.plan import plan_purge
from oag.etl.purge.tables import purge_tables
from oag.etl.takedowns.purge_marks import pending_in_snapshot, takedown_marks, with_exemptions_in_force
from oag.etl.takedowns.resolving import exact_fingerprint, resolve_in_snapshot
from oag.graph.duckdb.dispatch import task_runner
from oag.graph.duckdb.file import write_database
from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree, sorted_glob
from oag.graph.spark.files import count_rows
from oag.pipeline.gc import Garbage
from oag.pipeline.remains import purge_plan_folder
from oag.pipeline.runs import RUN_FILE
from oag.pipeline.versions import digest

PLAN_FILE = "plan.json"
KEPT_WORK_FILES = (RUN_FILE, "ingest.json", "merge.json", "publish.json")
"""The files of a run's work folder that a purge keeps. They have counts, but no titles or names."""


def purge_snapshot(
    spark: SparkSession, lake: Lake, snapshot: Snapshot, takedowns: Sequence[Correction], is_large: bool
) -> None:
    """Remove taken-down data from a published snapshot's tables, and delete the files that may quote that data.

    A plan of the changes is stored first and deleted last, so the next purge finishes one that was interrupted. If the
    snapshot `is_large`, its indexes and checksums are computed on Spark too.
    """
    plan_folder, scratch = purge_plan_folder(snapshot), lake.scratch / "purge"
    if plan := read_manifest(plan_folder / PLAN_FILE):
        _apply_plan(spark, lake, snapshot, load_corrections(plan_folder), plan, is_large)
    if pending := _with_fingerprints(spark, snapshot, pending_in_snapshot(snapshot.path, takedowns), scratch):
        extended, plan = plan_purge(spark, snapshot, pending, scratch)
        pending = with_exemptions_in_force(extended, pending)
        plan |= {"before": (snapshot.manifest or {})["merge"]["rows"]}
        save_corrections(plan_folder, pending)
        write_manifest(plan_folder / PLAN_FILE, plan)
        _apply_plan(spark, lake, snapshot, pending, plan, is_large)
    remove_tree(scratch)  # It quotes the subjects, so it is deleted before the purge counts as finished.
    remove_tree(plan_folder.parent)


def _with_fingerprints(
    spark: SparkSession, snapshot: Snapshot, takedowns: Sequence[Correction], scratch: Location
) -> list[Correction]:
    """Return the takedowns that can be purged, each with a `fingerprint`: the facts that identify what it removes.

    Release 8b17508 stored no fingerprints, so its lines are resolved in this snapshot. A line that names nothing here
    is left for the next build, which finds its record in the dumps.
    """
    unresolved = [line for line in takedowns if not line.fingerprint]
    resolved = resolve_in_snapshot(spark, snapshot, dict(enumerate(unresolved)), scratch / "resolving")
    purgeable = [line for line in takedowns if line.fingerprint]
    for index, line in enumerate(unresolved):
        if index in resolved:
            purgeable.append(replace(line, fingerprint=resolved[index].fingerprint))
        elif line.left.text:
            purgeable.append(replace(line, fingerprint=exact_fingerprint(line, line.left)))
    return purgeable


def _apply_plan(
    spark: SparkSession, lake: Lake, snapshot: Snapshot, takedowns: list[Correction], plan: Json, is_large: bool
) -> None:
    """Remove the planned rows from the tables, then update the snapshot's corrections, database and manifests."""
    lake.confirm_locks()
    manifest, scratch = snapshot.manifest or {}, lake.scratch / "purge"
    if plan["held"]:  # The takedowns whose subjects are in this snapshot.
        _remove_derived(lake, snapshot)
        manifest["check"] |= {"review": {}, "incomplete_institutions": {}}
        manifest["link"].get("shared_dois", {}).pop("examples", None)
    purge_tables(spark, snapshot, takedowns, plan, purge_plan_folder(snapshot) / "drafts", scratch / "metrics")
    manifest["merge"]["rows"] = rows = {name: count_rows(snapshot.table(name)) for name in plan["before"]}
    removed_rows = {name: count - rows[name] for name, count in plan["before"].items() if count > rows[name]}
    purge = {"at": now(), "held": plan["held"], "rows": removed_rows, "ids_recorded": True}
    manifest["purges"] = manifest.get("purges", {}) | {digest(takedown_marks(takedowns)): purge}
    _store_takedowns(snapshot, takedowns)
    write_database(snapshot, manifest, scratch, spark if is_large else None)
    write_inventory(snapshot.path, run_tasks=task_runner(spark if is_large else None))
    write_manifest(snapshot.path / MANIFEST, manifest)
    (purge_plan_folder(snapshot) / PLAN_FILE).unlink()


def _remove_derived(lake: Lake, snapshot: Snapshot) -> None:
    """Delete the files that may quote taken-down data: shards, benchmark sets, evidence, report and work files.

    Shards and benchmark sets can be made again from the purged tables. The evidence and the report cannot.
    """
    for folder in (*lake.derived_folders(snapshot.name), snapshot.evidence):
        Garbage(folder, "purged").remove()
    snapshot.report.unlink(missing_ok=True)
    for entry in sorted_glob(lake.work(snapshot.name), "*"):
        if entry.is_dir():
            remove_tree(entry)
        elif entry.name not in KEPT_WORK_FILES:
            entry.unlink()


def _store_takedowns(snapshot: Snapshot, takedowns: Sequence[Correction]) -> None:
    """Add the takedowns to the snapshot's corrections, so that builds on it apply them too.

    Resolved mentions ("pins") whose keys name a removed person are deleted.
    """
    lines = list({line.key: line for line in (*load_corrections(snapshot.path), *takedowns)}.values())
    if stored := read_manifest(snapshot.resolved_mentions_file):
        personal = {str(side) for _, side in masked_sides(lines, takedowns)}
        pins = {name: member for name, member in stored["pins"].items() if not any(side in name for side in personal)}
        write_manifest(snapshot.resolved_mentions_file, {"pins": pins})
    save_corrections(snapshot.path, lines)
