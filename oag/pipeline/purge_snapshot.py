"""Purging takedowns from a published snapshot, with all that was made from it."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.corrections.stored import anonymised, load_corrections, save_corrections
from oag.etl.purge.plan import plan_purge
from oag.etl.purge.tables import purge_tables
from oag.etl.takedowns.purge_marks import marks_of, pending_in_snapshot
from oag.etl.takedowns.resolving import exact_fingerprint, resolve
from oag.graph.duckdb.file import write_database
from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, matching, remove_tree
from oag.graph.spark import count_rows
from oag.pipeline.gc import Garbage
from oag.pipeline.remains import unfinished_purge
from oag.pipeline.runs import RUN
from oag.pipeline.versions import digest

PLAN = "plan.json"
KEPT_OF_A_RUN = (RUN, "ingest.json", "merge.json", "publish.json")
"""These hold counts, and no title or name."""


def purge_snapshot(spark: SparkSession, lake: Lake, snapshot: Snapshot, takedowns: Sequence[Correction]) -> None:
    """The plan is stored first and removed last, so a purge that was cut off is finished by the next."""
    draft, scratch = unfinished_purge(snapshot), lake.scratch / "purge"
    if plan := read_manifest(draft / PLAN):
        _carry_out(spark, lake, snapshot, load_corrections(draft), plan, scratch)
    if pending := _resolved(spark, snapshot, pending_in_snapshot(snapshot.path, takedowns), scratch):
        pending, plan = plan_purge(spark, snapshot, pending, scratch)
        plan |= {"before": (snapshot.manifest or {})["merge"]["rows"]}
        save_corrections(draft, pending)
        write_manifest(draft / PLAN, plan)
        _carry_out(spark, lake, snapshot, pending, plan, scratch)
    remove_tree(draft.parent)
    remove_tree(scratch)


def _resolved(
    spark: SparkSession, snapshot: Snapshot, takedowns: Sequence[Correction], scratch: Location
) -> list[Correction]:
    """The first release stored no fingerprints, so such a line means what it names in this snapshot.

    Where it names nothing here, it is left for the next build, which finds its record in the dumps.
    """
    bare = [line for line in takedowns if not line.fingerprint]
    found = resolve(spark, snapshot, bare, scratch / "resolving")
    return [line for line in takedowns if line.fingerprint] + [
        replace(line, fingerprint=found[at].fingerprint if at in found else exact_fingerprint(line, line.left))
        for at, line in enumerate(bare)
        if at in found or line.left.text
    ]


def _carry_out(
    spark: SparkSession, lake: Lake, snapshot: Snapshot, takedowns: list[Correction], plan: Json, scratch: Location
) -> None:
    lake.confirm()
    manifest = snapshot.manifest or {}
    if plan["held"]:
        _remove_derived(lake, snapshot)
        manifest["check"] |= {"review": {}, "incomplete_institutions": {}}
        manifest["link"].get("shared_dois", {}).pop("examples", None)
    purge_tables(spark, snapshot, takedowns, plan, scratch / "measures")
    manifest["merge"]["rows"] = rows = {name: count_rows(snapshot.table(name)) for name in plan["before"]}
    taken = {name: count - rows[name] for name, count in plan["before"].items() if count > rows[name]}
    purge = {"at": now(), "held": plan["held"], "rows": taken}
    manifest["purges"] = manifest.get("purges", {}) | {digest(marks_of(takedowns)): purge}
    _adopt(snapshot, takedowns)
    write_database(snapshot, manifest, scratch)
    write_inventory(snapshot.path)
    write_manifest(snapshot.path / MANIFEST, manifest)
    (unfinished_purge(snapshot) / PLAN).unlink()


def _remove_derived(lake: Lake, snapshot: Snapshot) -> None:
    """Shards and benchmark sets can be made again from the purged tables. The evidence and the report cannot."""
    for folder in (lake.shards(snapshot.name), lake.benchmarks(snapshot.name), snapshot.evidence):
        Garbage(folder, "purged").remove()
    snapshot.report.unlink(missing_ok=True)
    for entry in matching(lake.work(snapshot.name), "*"):
        if entry.is_dir():
            remove_tree(entry)
        elif entry.name not in KEPT_OF_A_RUN:
            entry.unlink()


def _adopt(snapshot: Snapshot, takedowns: Sequence[Correction]) -> None:
    """From now on the snapshot obeys the takedowns too, and so does any that is built on it."""
    lines = list({str(line): line for line in (*load_corrections(snapshot.path), *takedowns)}.values())
    if stored := read_manifest(snapshot.pins):
        safe = anonymised(lines, takedowns)
        personal = [side for line, own in zip(lines, safe, strict=True) for side in _masked(line, own)]
        pins = {name: member for name, member in stored["pins"].items() if not any(one in name for one in personal)}
        write_manifest(snapshot.pins, {"pins": pins})
    save_corrections(snapshot.path, lines)


def _masked(line: Correction, anonymous: Correction) -> list[str]:
    """The sides of the line, and their members, that its anonymous form hides."""
    shown, hidden = ({str(one) for side in own.sides for one in (side, *side.members)} for own in (line, anonymous))
    return list(shown - hidden)
