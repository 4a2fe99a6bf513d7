"""Describe a snapshot as a whole: its size, its sources, and how it differs from its parent."""

from collections import defaultdict

from oag.benchmarks.leaderboard import Leaderboard, read_leaderboards
from oag.benchmarks.sets import BenchmarkSet
from oag.graph.duckdb.about import about_rows
from oag.graph.lake.layout import MANIFEST, Lake, Snapshot
from oag.graph.lake.locations import Location, sorted_glob
from oag.web.index.reading import Index
from oag.web.models import Change, Page, SnapshotInfo, Summary
from oag.web.queries.summaries import summaries

CHANGES_PER_PAGE = 50
LEADERS_SHOWN = 6


def describe_snapshot(index: Index, snapshot: Snapshot) -> SnapshotInfo:
    """Return a snapshot's counts and sources."""
    manifest = snapshot.manifest or {}
    papers = "FROM papers WHERE is_main_version"
    counts = index.tuples(f"SELECT 'paper', count(*) {papers} UNION ALL SELECT kind, count(*) FROM entities GROUP BY 1")
    by_year = index.tuples(f"SELECT year, count(*) {papers} AND year IS NOT NULL GROUP BY 1 ORDER BY 1")
    sources = about_rows(snapshot.name, manifest).select(["source", "records", "licence"]).to_pylist()
    return SnapshotInfo(
        snapshot.name, manifest["parent"], manifest.get("published"), dict(counts), dict(by_year), sources
    )


def find_leaders(index: Index) -> dict[str, list[Summary]]:
    """Return the most cited papers, and the entities of each other kind that have the most papers."""
    rows = index.tuples(f"""
        SELECT arg_max(id, (n_papers, -id), {LEADERS_SHOWN}) FROM entities WHERE n_papers > 0 GROUP BY kind
        UNION ALL SELECT arg_max(paper_id, (max_citations, -paper_id), {LEADERS_SHOWN}) FROM papers
        WHERE is_main_version""")
    ids = [number for (ids,) in rows for number in ids or ()]
    found, leaders = summaries(index, ids), defaultdict(list)
    for number in ids:
        leaders[str(found[number].kind)].append(found[number])
    return dict(leaders)


def count_changes(index: Index) -> dict[str, dict[str, int]]:
    """Return the number of changed entities, by kind and by change."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for kind, change, n in index.tuples("SELECT kind, change, count(*) FROM changes GROUP BY ALL ORDER BY ALL"):
        counts[kind][change] = n
    return dict(counts)


def list_changes(index: Index, kind: str = "", change: str = "", page: int = 1) -> Page[Change]:
    """Return one page of the entities that differ from the parent snapshot. An empty filter lets all through."""
    selected = "FROM changes WHERE kind != 'family' AND $1 IN ('', kind) AND $2 IN ('', change)"
    window = f"LIMIT {CHANGES_PER_PAGE} OFFSET {(page - 1) * CHANGES_PER_PAGE:d}"
    rows = index.rows(f"{selected} ORDER BY change = 'added', change, id {window}", kind, change)
    ((total,),) = index.tuples(f"SELECT count(*) {selected}", kind, change)
    return Page([Change(**row) for row in rows], total, page, CHANGES_PER_PAGE)


def find_leaderboards(lake: Lake, snapshot: Snapshot) -> list[tuple[str, Leaderboard]]:
    """Return the leaderboards of each task's newest set and of the labelled sets, each with its set's snapshot."""
    newest: dict[str, Location] = {}
    for name in lake.lineage(snapshot.name):
        for manifest in sorted_glob(lake.benchmarks(name), f"*/{MANIFEST}"):
            newest.setdefault(manifest.parent.name, manifest)
    manifests = [*(newest[task] for task in sorted(newest)), *sorted_glob(lake.labelled_sets, f"*/{MANIFEST}")]
    sets = (BenchmarkSet(manifest.parent) for manifest in manifests)
    return [(one.manifest["snapshot"] or "", board) for one in sets for board in read_leaderboards(one)]
