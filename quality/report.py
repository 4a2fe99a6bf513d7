"""Write a snapshot's `report.html`, a single file that has no scripts and loads no other resource."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from oag.graph.lake.layout import Json, Snapshot, now
from oag.graph.lake.locations import replace_text
from oag.graph.schema.entities import LINKED_KINDS, RECORD_LINKED_KINDS, TABLE_OF
from oag.graph.schema.tables import OUTCOMES
from oag.progress import format_duration

MAX_YEARS = 80
MAX_OVERLAPS = 15


def write_report(
    snapshot: Snapshot, parent: Snapshot | None, stages: Json, statistics: Json, results: list[Json], failed: list[Json]
) -> None:
    """Render the report from the results of the earlier `stages`, the `statistics`, and the results of the checks."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"number": "{:,}".format, "percent": "{:.1%}".format, "duration": format_duration}
    old_manifest = (parent and parent.manifest) or {}
    page = templates.get_template("report.html").render(
        name=snapshot.name,
        parent=parent and parent.name,
        written=now(),
        results=results,
        failed=failed,
        outcomes=_count_outcomes(stages["ingest"], stages.get("paper_formats", {})),
        headline_tables=[*(TABLE_OF[kind] for kind in LINKED_KINDS), "citations"],
        expanded_kinds=RECORD_LINKED_KINDS,
        seconds=stages["seconds"],
        old_profile=old_manifest.get("check", {}).get("profile"),
        old_audit=old_manifest.get("link", {}).get("audit"),
        **(_plot_data(statistics["profile"]) if statistics["profile"] else {}),
        **{stage: stages[stage] for stage in ("ingest", "link", "merge")},
        **statistics,
    )
    replace_text(snapshot.report, page)


def _count_outcomes(ingest: Json, paper_formats: Json) -> dict[str, dict[str, int]]:
    """Count each source's input rows as accepted, rejected and so on.

    Only its files of papers are counted, if it has any, because MAG's other tables would dwarf them.
    """
    totals = {}
    for source, dump in ingest["sources"].items():
        files = [file for file in dump["files"] if file["as"] in paper_formats.get(source, ())] or dump["files"]
        totals[source] = {outcome: sum(file.get(outcome, 0) for file in files) for outcome in OUTCOMES}
    return totals


def _plot_data(profile: Json) -> Json:
    """Return the data for the plots of papers by year and of the overlap between sources."""
    counts = dict(profile["years"])
    last = max(counts, default=0)
    first = max(min(counts, default=1), last - MAX_YEARS + 1)
    overlap = {" + ".join(group["sources"]): group["papers"] for group in profile["overlap"][:MAX_OVERLAPS]}
    if rest := sum(group["papers"] for group in profile["overlap"][MAX_OVERLAPS:]):
        overlap["other combinations"] = rest
    sources = profile["sources"]
    return {
        "years": {year: counts.get(year, 0) for year in range(first, last + 1)},
        "earlier": sum(count for year, count in counts.items() if year < first),
        "overlap": overlap,
        "shared": {source: _linked_share(profile, source) for source in sources if len(sources) > 1},
    }


def _linked_share(profile: Json, source: str) -> float:
    """Return the share of a source's papers that another source has too."""
    groups = [group for group in profile["overlap"] if source in group["sources"]]
    linked = sum(group["papers"] for group in groups if len(group["sources"]) > 1)
    return float(linked / sum(group["papers"] for group in groups))
