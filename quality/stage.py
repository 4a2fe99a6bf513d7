"""The check stage: gate a snapshot, and write its report whether it passes or not."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from graph.errors import GateRefusal
from graph.lake import Json, Snapshot, replace_text
from graph.locations import Location
from graph.schema import TABLES
from graph.transfers import on_disk
from quality.review import review_lists
from quality.settings import CheckSettings
from quality.suites import accounted_for, declared, no_mass_loss
from quality.validation import validate

FAILURES_SHOWN = 5


def check(snapshot: Snapshot, parent: Snapshot | None, built: Json, settings: CheckSettings, scratch: Location) -> Json:
    """`built` holds the results of ingest, link and merge."""
    if absent := [name for name in TABLES if not any(snapshot.table(name).glob("*.parquet"))]:
        raise GateRefusal(f"snapshot {snapshot.name} is refused: the table {absent[0]} has no files")
    removed = built["merge"]["removed_records"]
    checks = [one for table in TABLES.values() for one in declared(table, settings)]
    checks.append(accounted_for(sum(source["records"] for source in built["ingest"]["sources"].values()) - removed))
    if parent and (before := parent.manifest):
        taken_down = max(0, removed - before["merge"]["removed_records"])
        checks.append(no_mass_loss(before["merge"]["rows"]["paper_sources"] - taken_down, settings))
    results = validate(snapshot, checks, on_disk(scratch))
    failed = [result for result in results if not result["passed"]]
    review = {} if failed else review_lists(snapshot, scratch)
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    report = pages.get_template("report.html").render(
        name=snapshot.name, results=results, failed=failed, review=review, **built
    )
    replace_text(snapshot.report, report)
    if failed:
        raise GateRefusal(_refusal(snapshot, failed, len(results)))
    return {"expectations": len(results), "review": review}


def _refusal(snapshot: Snapshot, failed: list[Json], total: int) -> str:
    lines = [
        f"snapshot {snapshot.name} is refused: {len(failed)} of {total} expectations failed (see {snapshot.report})"
    ]
    for one in failed[:FAILURES_SHOWN]:
        lines.append(f"  {one['table']}: {one['claim']} [{one['expectation']}]: {one['found']}")
        lines += [
            "    " + ", ".join(f"{name}={value!r}" for name, value in row.items()) for row in one.get("samples", ())
        ]
    return "\n".join(lines)
