"""The check stage: run all the checks on a snapshot, and write its report whether it passes or not."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from oag.errors import GateRefusal, one_line
from oag.graph.duckdb.changes import source_changes, table_changes
from oag.graph.duckdb.dispatch import open_engine
from oag.graph.duckdb.engine import Engine
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.quality.builds import BuildSummary, Change
from oag.quality.comparison import add_parent_views, compare
from oag.quality.gates import comparison_gates
from oag.quality.levels import Gate, retained_shares
from oag.quality.minimums import audit_minimums, source_minimums
from oag.quality.profile import profile_snapshot
from oag.quality.report import write_report
from oag.quality.review import incomplete_institutions, review_lists
from oag.quality.samples import gate_samples
from oag.quality.settings import CheckSettings
from oag.quality.suites import Check, gate_check, record_count_check, table_checks
from oag.quality.validation import validate

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

MAX_FAILURES_SHOWN = 5


class _MissingTable(Exception):
    """A table of the snapshot has no files."""


def check_snapshot(
    snapshot: Snapshot,
    parent: Snapshot | None,
    stages: Json,
    settings: CheckSettings,
    scratch: Location,
    records: Mapping[str, Location] | None = None,
    accepted: Json | None = None,
    spark: "SparkSession | None" = None,
) -> Json:
    """Check a snapshot and return the stage's result, or raise `GateRefusal`.

    `stages` has the results of the ingest, link and merge stages. `records` has each source's parsed records.
    `accepted` has the gates whose failure an operator has accepted, each with who accepted it, when and why. With a
    session, Spark runs the queries and the checks.
    """
    started, records, accepted = time.monotonic(), records or {}, accepted or {}
    gates: list[Gate] = []
    with open_engine(snapshot.path, scratch, spark) as engine:
        unreadable: tuple[type[Exception], ...] = (_MissingTable, *engine.read_errors)
        try:
            statistics = measure(engine, snapshot, parent, records)
        except unreadable as error:
            statistics, found = {"profile": None, "changes": None, "review": {}}, one_line(error)
            results: list[Json] = [{"table": "snapshot", "claim": "can be read", "passed": False, "found": found}]
        else:
            # A registry such as ROR is a source without papers.
            papers = {name: folder for name, folder in records.items() if name in statistics["profile"]["sources"]}
            gates = find_gates(engine, parent, stages, statistics, papers, settings)
            results = validate(engine, _all_checks(stages, gates, settings), gates)
        samples = {gate.name: list(gate.samples) for gate in gates}
        for result in results:
            if not result["passed"] and (name := result.get("gate")):
                result["samples"] = samples[name] or gate_samples(engine, name)
                if name in accepted:
                    result["accepted"] = accepted[name] | {"claim": result["claim"], "found": result["found"]}
    for gate, acceptance in stages["ingest"].get("accepted", {}).items():  # Dumps that are incomplete on purpose.
        results.append({"table": "dumps", "gate": gate, "passed": False, "accepted": acceptance, **acceptance})
    failures = [result for result in results if not result["passed"] and "accepted" not in result]
    seconds = stages.get("seconds", {}) | {"check": time.monotonic() - started}
    write_report(snapshot, parent, stages | {"seconds": seconds}, statistics, results, failures)
    if failures:
        raise _refusal(snapshot, failures, len(results))
    waived = {result["gate"]: result["accepted"] for result in results if "accepted" in result}
    return {"expectations": len(results), "accepted": waived, "retained": retained_shares(gates, waived), **statistics}


def measure(engine: Engine, snapshot: Snapshot, parent: Snapshot | None, records: Mapping[str, Location]) -> Json:
    """Add the views of both snapshots, and compute the statistics and lists for the manifest and the report."""
    if missing := [name for name in SNAPSHOT_TABLES if not any(snapshot.table(name).glob("*.parquet"))]:
        raise _MissingTable(f"the table {missing[0]} has no files")
    engine.add_snapshot(snapshot)
    changes = None
    if parent:
        add_parent_views(engine, parent, snapshot)
        changes = {
            "tables": table_changes(engine, parent, snapshot),
            "sources": source_changes(engine, parent, snapshot),
        }
    profile = profile_snapshot(engine, records)
    review, incomplete = review_lists(engine, snapshot), incomplete_institutions(engine)
    return {"profile": profile, "changes": changes, "review": review, "incomplete_institutions": incomplete}


def find_gates(
    engine: Engine,
    parent: Snapshot | None,
    stages: Json,
    statistics: Json,
    records: Mapping[str, Location],
    settings: CheckSettings,
) -> list[Gate]:
    """Return the gates that apply to a snapshot, each with its value and bounds. `engine` has views of both."""
    old, new = None, BuildSummary(statistics["profile"], stages["ingest"], stages["link"], stages["merge"])
    gates: list[Gate] = []
    if parent and (manifest := parent.manifest):
        profile, retained = manifest["check"]["profile"], manifest["check"].get("retained", {})
        old = BuildSummary(profile, manifest["ingest"], manifest["link"], manifest["merge"], retained)
        change = Change(old, new, statistics["changes"]["sources"], compare(engine, records))
        gates += comparison_gates(change, settings)
    new_sources = sorted(new.sources.keys() - (old.sources if old else {}).keys())
    gates += audit_minimums(old, new, settings)
    return gates + source_minimums(engine, new_sources, records, settings)


def _all_checks(stages: Json, gates: list[Gate], settings: CheckSettings) -> list[Check]:
    """Return the checks of the tables, of the number of records, and of the gates."""
    ingested = sum(source["records"] for source in stages["ingest"]["sources"].values())
    removed = sum(source["records"] for source in stages["link"].get("removed", {}).values())
    checks = [check for table in SNAPSHOT_TABLES.values() for check in table_checks(table, settings)]
    return [*checks, record_count_check(ingested - removed), *map(gate_check, gates)]


def _refusal(snapshot: Snapshot, failures: list[Json], total: int) -> GateRefusal:
    """Return the error that lists the first failures. If all of them can be accepted, it says how."""
    summary = f"{len(failures)} of {total} expectations failed (see {snapshot.report})"
    lines = [f"snapshot {snapshot.name} is refused: {summary}"]
    for failure in failures[:MAX_FAILURES_SHOWN]:
        if "gate" in failure:
            lines.append(f"  {failure['gate']}: expected that {failure['claim']}, but {failure['found']}")
            continue
        expectation = f" [{failure['expectation']}]" if "expectation" in failure else ""
        lines.append(f"  {failure['table']}: failed the check '{failure['claim']}'{expectation}: {failure['found']}")
        for row in failure.get("samples", ()):
            lines.append("    " + ", ".join(f"{name}={value!r}" for name, value in row.items()))
    gates = [failure["gate"] for failure in failures if "gate" in failure]
    if len(gates) == len(failures):
        lines.append(f"  If this is intended: oag accept {' '.join(gates)} --lake LAKE --reason WHY, and run again")
    return GateRefusal("\n".join(lines), gates)
