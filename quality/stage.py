"""The check stage: gate a snapshot, and write its report whether it passes or not."""

import time
from collections.abc import Mapping

import duckdb

from oag.errors import GateRefusal, one_line
from oag.graph.duckdb.changes import source_changes, table_changes
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.lake.transfers import on_disk
from oag.quality.comparison import compare
from oag.quality.gates import gates
from oag.quality.levels import Gate, retained_shares
from oag.quality.minimums import audit_minimums, source_minimums
from oag.quality.months import Change, Month
from oag.quality.profile import profile
from oag.quality.report import write_report
from oag.quality.review import incomplete_institutions, review_lists
from oag.quality.samples import gate_samples
from oag.quality.settings import CheckSettings
from oag.quality.suites import GATED, accounted_for, bounded, declared
from oag.quality.validation import validate

FAILURES_SHOWN = 5
UNREADABLE = (duckdb.BinderException, duckdb.CatalogException, duckdb.InvalidInputException)


def check(
    snapshot: Snapshot,
    parent: Snapshot | None,
    built: Json,
    settings: CheckSettings,
    scratch: Location,
    records: Mapping[str, Location] | None = None,
    accepted: Json | None = None,
) -> Json:
    """`built` holds the results of ingest, link and merge, and `accepted` the failures that an operator lets pass."""
    started, found = time.monotonic(), []
    try:
        measured = _measure(snapshot, parent, records or {}, scratch)
    except UNREADABLE as error:
        measured = {"profile": None, "changes": None, "review": {}}
        results: list[Json] = [{"table": "snapshot", "claim": "can be read", "passed": False, "found": one_line(error)}]
    else:
        of_papers = {source: one for source, one in (records or {}).items() if source in measured["profile"]["sources"]}
        found = find_gates(snapshot, parent, built, measured, of_papers, settings, scratch)
        results = _judge(snapshot, parent, built, found, settings, scratch)
    for one in results:
        if not one["passed"] and one.get("gate") in (accepted or {}):
            one["accepted"] = (accepted or {})[one["gate"]] | {"claim": one["claim"], "found": one["found"]}
    for gate, why in built["ingest"].get("accepted", {}).items():  # Dumps that are incomplete on purpose.
        results.append({"table": "dumps", "gate": gate, "passed": False, "accepted": why, **why})
    failed = [one for one in results if not one["passed"] and "accepted" not in one]
    seconds = built.get("seconds", {}) | {"check": time.monotonic() - started}
    write_report(snapshot, parent, built | {"seconds": seconds}, measured, results, failed)
    if failed:
        raise GateRefusal(_refusal(snapshot, failed, len(results)), [one["gate"] for one in failed if "gate" in one])
    waived = {one["gate"]: one["accepted"] for one in results if "accepted" in one}
    return {"expectations": len(results), "accepted": waived, "retained": retained_shares(found, waived), **measured}


def _measure(snapshot: Snapshot, parent: Snapshot | None, records: Mapping[str, Location], scratch: Location) -> Json:
    if absent := [name for name in GATED if not any(snapshot.table(name).glob("*.parquet"))]:
        raise duckdb.CatalogException(f"the table {absent[0]} has no files")
    changes = parent and {
        "tables": table_changes(parent, snapshot, scratch),
        "sources": source_changes(parent, snapshot, scratch),
    }
    measures = profile(snapshot, records, scratch)
    review, incomplete = review_lists(snapshot, scratch), incomplete_institutions(snapshot, scratch)
    return {"profile": measures, "changes": changes, "review": review, "incomplete_institutions": incomplete}


def find_gates(
    snapshot: Snapshot,
    parent: Snapshot | None,
    built: Json,
    measured: Json,
    records: Mapping[str, Location],
    settings: CheckSettings,
    scratch: Location,
) -> list[Gate]:
    old, new = None, Month(measured["profile"], built["ingest"], built["link"], built["merge"])
    found: list[Gate] = []
    if parent and (before := parent.manifest):
        measures = before["check"].get("profile") or profile(parent, {}, scratch)
        old = Month(measures, before["ingest"], before["link"], before["merge"], before["check"].get("retained", {}))
        change = Change(old, new, measured["changes"]["sources"], compare(parent, snapshot, records, scratch))
        found += gates(change, settings)
    added = sorted(new.sources.keys() - (old.sources if old else {}).keys())
    return [*found, *audit_minimums(old, new, settings), *source_minimums(snapshot, added, records, settings, scratch)]


def _judge(
    snapshot: Snapshot,
    parent: Snapshot | None,
    built: Json,
    found: list[Gate],
    settings: CheckSettings,
    scratch: Location,
) -> list[Json]:
    ingested = sum(source["records"] for source in built["ingest"]["sources"].values())
    removed = sum(source["records"] for source in built["link"].get("removed", {}).values())
    checks = [one for table in GATED.values() for one in declared(table, settings)]
    checks += [accounted_for(ingested - removed), *map(bounded, found)]
    results = validate(snapshot, checks, on_disk(scratch), {gate.name: gate.value for gate in found})
    samples = {gate.name: list(gate.samples) for gate in found}
    for one in results:
        if not one["passed"] and "gate" in one:
            one["samples"] = samples[one["gate"]] or gate_samples(one["gate"], parent, snapshot, scratch)
    return results


def _refusal(snapshot: Snapshot, failed: list[Json], total: int) -> str:
    lines = [
        f"snapshot {snapshot.name} is refused: {len(failed)} of {total} expectations failed (see {snapshot.report})"
    ]
    for one in failed[:FAILURES_SHOWN]:
        if "gate" in one:
            lines.append(f"  {one['gate']}: expected that {one['claim']}, and {one['found']}")
            continue
        kind = f" [{one['expectation']}]" if "expectation" in one else ""
        lines.append(f"  {one['table']}: {one['claim']}{kind}: {one['found']}")
        lines += [
            "    " + ", ".join(f"{name}={value!r}" for name, value in row.items()) for row in one.get("samples", ())
        ]
    if all("gate" in one for one in failed):
        names = " ".join(one["gate"] for one in failed)
        lines.append(f"  If that is as it should be: oag accept {names} --lake LAKE --reason WHY, and run again")
    return "\n".join(lines)
