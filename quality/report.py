"""`report.html`: one file, with no script, that asks for nothing from anywhere."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from oag.graph.lake.layout import Json, Snapshot, now
from oag.graph.lake.locations import replace_text
from oag.graph.schema.tables import OUTCOMES
from oag.progress import duration
from oag.quality.profile import linked_papers

YEARS_SHOWN = 80
OVERLAPS_SHOWN = 15


def write_report(
    snapshot: Snapshot, parent: Snapshot | None, built: Json, measured: Json, results: list[Json], failed: list[Json]
) -> None:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True, undefined=StrictUndefined
    )
    pages.filters |= {"number": "{:,}".format, "percent": "{:.1%}".format, "duration": duration}
    before = (parent and parent.manifest) or {}
    page = pages.get_template("report.html").render(
        name=snapshot.name,
        parent=parent and parent.name,
        written=now(),
        results=results,
        failed=failed,
        outcomes=_outcomes(built["ingest"], built.get("paper_formats", {})),
        seconds=built["seconds"],
        old_profile=before.get("check", {}).get("profile"),
        old_audit=before.get("link", {}).get("audit"),
        **(_plotted(measured["profile"]) if measured["profile"] else {}),
        **{stage: built[stage] for stage in ("ingest", "link", "merge")},
        **measured,
    )
    replace_text(snapshot.report, page)


def _outcomes(ingest: Json, paper_formats: Json) -> dict[str, dict[str, int]]:
    """Over the files that hold papers. The rows of MAG's other tables would dwarf them."""
    totals = {}
    for source, account in ingest["sources"].items():
        files = [file for file in account["files"] if file["as"] in paper_formats.get(source, ())] or account["files"]
        totals[source] = {outcome: sum(file.get(outcome, 0) for file in files) for outcome in OUTCOMES}
    return totals


def _plotted(profile: Json) -> Json:
    counts = dict(profile["years"])
    last = max(counts, default=0)
    first = max(min(counts, default=1), last - YEARS_SHOWN + 1)
    overlap = {" + ".join(one["sources"]): one["papers"] for one in profile["overlap"][:OVERLAPS_SHOWN]}
    if rest := sum(one["papers"] for one in profile["overlap"][OVERLAPS_SHOWN:]):
        overlap["other combinations"] = rest
    return {
        "years": {year: counts.get(year, 0) for year in range(first, last + 1)},
        "earlier": sum(count for year, count in counts.items() if year < first),
        "overlap": overlap,
        "shared": {source: _shared(profile, source) for source in profile["sources"] if len(profile["sources"]) > 1},
    }


def _shared(profile: Json, source: str) -> float:
    papers = sum(one["papers"] for one in profile["overlap"] if source in one["sources"])
    return float(linked_papers(profile, source) / papers)
