"""Write snapshots directly from literal records, so that the gates can be tested without a build."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace

from oag.etl.records import RECORDS
from oag.graph.duckdb.changes import source_changes
from oag.graph.duckdb.dispatch import open_engine
from oag.graph.lake.layout import MANIFEST, Snapshot, write_manifest
from oag.graph.schema.entities import LINKED_KINDS
from oag.graph.schema.tables import TABLES
from oag.quality.comparison import add_parent_views
from oag.quality.levels import retained_shares
from oag.quality.profile import profile_snapshot
from oag.quality.settings import CheckSettings
from oag.quality.stage import find_gates
from tests.frames import write_rows

AUTHORS, VENUE, INSTITUTION = 100_000, 90_000, 90_001
"""An author's id is `AUTHORS * position + paper`. All papers have the same venue and institution."""
GOOD = (0.99, 0.98, 1.0)
"""The figures of an audit that passes: its value, and the two ends of its confidence interval."""


@dataclass(frozen=True)
class Record:
    source: str
    number: int
    paper: int
    title: str
    abstract: str | None = "About it."
    authors: int = 3
    page: str | None = None
    same_as: tuple[str, ...] = ()


def records(source, numbers, **values):
    """Return a record for each number. Records with the same number are one paper, which cites the two before it."""
    return [Record(source, n, n + 1, f"A title that is long enough to tell paper {n}", **values) for n in numbers]


def changed(rows, source, numbers, **values):
    """Return the rows with new values in the source's records of these numbers. A value may be a function of a row."""
    return [
        replace(row, **{name: value(row) if callable(value) else value for name, value in values.items()})
        if row.source == source and row.number in numbers
        else row
        for row in rows
    ]


def without(rows, source, numbers):
    return [row for row in rows if not (row.source == source and row.number in numbers)]


def tables(rows, redirects):
    """Return the rows of each table of the snapshot that these records would give."""
    gone = {redirect["old_id"] for redirect in redirects}
    papers, sizes = {}, Counter()
    for row in sorted(rows, key=lambda row: bool(row.abstract)):
        values = {"title": row.title, "abstract": row.abstract, "venue_id": None if VENUE in gone else VENUE}
        papers[row.paper] = {"paper_id": row.paper, "family_id": row.paper, **values}
        sizes[row.paper] = max(sizes[row.paper], row.authors)

    def byline(paper, size):
        slots = ({"position": position, "author_id": AUTHORS * position + paper} for position in range(1, size + 1))
        return [slot for slot in slots if slot["author_id"] not in gone]

    keys = [{"source": row.source, "source_id": str(row.number), "paper_id": row.paper} for row in rows]
    institutions = None if INSTITUTION in gone else [INSTITUTION]
    return {
        "papers": list(papers.values()),
        "paper_sources": keys,
        "mentions": [
            key | slot | {"raw_name": f"Person {row.number}"}
            for key, row in zip(keys, rows, strict=True)
            for slot in byline(row.paper, row.authors)
        ],
        "authorships": [
            slot | {"paper_id": paper, "affiliation_ids": institutions}
            for paper, size in sizes.items()
            for slot in byline(paper, size)
        ],
        "citations": [{"citing_id": n, "cited_id": n - back} for n in papers for back in (1, 2) if n - back in papers],
        "affiliations": [{"affiliation_id": INSTITUTION, "country": "EE"}],
        "redirects": redirects,
        **{name: [] for name in ("authors", "venues", "paper_fields")},
    }


def parsed(row):
    """Return a record as a row of `RECORDS`."""
    authors = [{"name": f"Person {row.number} {position}"} for position in range(row.authors)] or None
    return vars(row) | {"source_id": str(row.number), "authors": authors, "first_page": row.page, "year": 2020}


def audited(figures):
    """Return an audit whose precision and recall both have these figures, or None."""
    share = figures and dict(zip(("value", "low", "high"), figures, strict=True))
    return share and {"precision": share, "recall": share}


@contextmanager
def views_of(snapshot, parent, scratch, spark=None):
    """Yield an engine with views of the snapshot and of any parent."""
    with open_engine(snapshot.path, scratch, spark) as engine:
        engine.add_snapshot(snapshot)
        if parent:
            add_parent_views(engine, parent, snapshot)
        yield engine


class Months:
    """A series of snapshots, each of which is built on the last one that passed its gates."""

    def __init__(self, folder):
        self.folder, self.parent, self.count = folder, None, 0

    def add(self, rows, accept=(), settings=None, merged=None, removed=(), link=None, merge=None, edit=None, **more):
        """Write a snapshot, and return the names of the gates that fail.

        `rows` are the dumps, `merged` maps old ids to new ones, and `removed` lists the ids that were taken down.
        `link` and `merge` override those stages' results, and `edit` returns tables to replace. `more` may have the
        `audit`, the `merged_ids` of each kind, and the number of organisations `listed` in a registry.
        """
        self.count += 1
        snapshot, scratch = Snapshot(self.folder / str(self.count)), self.folder / "scratch"
        redirects = [{"old_id": old, "new_id": new, "reason": "merged"} for old, new in (merged or {}).items()]
        redirects += [{"old_id": old, "reason": "removed"} for old in removed]
        content = tables([row for row in rows if row.paper not in removed], redirects)
        for name, written in (content | (edit(content) if edit else {})).items():
            write_rows(snapshot.table(name), TABLES[name], written)
        sizes = Counter(row.source for row in rows)
        folders = {source: snapshot.path / source for source in sizes}
        for source, folder in folders.items():
            write_rows(folder, RECORDS, [parsed(row) for row in rows if row.source == source])
        ids = {kind: dict.fromkeys(("merged", "deleted", "removed", "new", "regained"), 0) for kind in LINKED_KINDS}
        ids["paper"]["merged"] = len(merged or {})
        for kind, count in more.get("merged_ids", {}).items():
            ids[kind]["merged"] = count
        kinds = {"affiliation": {"organizations": more.get("listed", 0)}}
        built = {
            "ingest": {"sources": {source: {"records": size} for source, size in sizes.items()}},
            "link": {"audit": audited(more.get("audit", GOOD)), "kinds": kinds} | (link or {}),
            "merge": {"ids": ids, "rows": {f"{kind}s": 1_000 for kind in LINKED_KINDS}} | (merge or {}),
        }
        with views_of(snapshot, self.parent, scratch) as engine:
            moves = self.parent and source_changes(engine, self.parent, snapshot)
            measured = {"profile": profile_snapshot(engine, folders), "changes": {"sources": moves}}
            gates = find_gates(engine, self.parent, built, measured, folders, CheckSettings(**settings or {}))
        failed = {
            gate.name
            for gate in gates
            if gate.value < (gate.minimum or 0) or (gate.maximum is not None and gate.value > gate.maximum)
        }
        if failed <= set(accept):
            check = measured | {"retained": retained_shares(gates, failed)}
            write_manifest(snapshot.path / MANIFEST, built | {"check": check})
            self.parent = snapshot
        return failed
