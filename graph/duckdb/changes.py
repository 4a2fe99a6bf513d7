"""What differs between two snapshots of one lake. Ids last, so rows are compared by id."""

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import connect, parquet
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import CORE
from oag.graph.schema.tables import TABLES

DERIVED = ("n_citations", "n_papers")
"""These follow from the edges, whose changes are counted in their own tables."""


def table_changes(old: Snapshot, new: Snapshot, scratch: Location, names: tuple[str, ...] = CORE) -> Json:
    """For each table, its rows before and after, and how many were added, are gone or have another value."""
    with connect(new.path, scratch) as db:
        return {name: _changes(db, name, old, new) for name in names}


def _changes(db: DuckDBPyConnection, name: str, old: Snapshot, new: Snapshot) -> Json:
    key, sides = ", ".join(TABLES[name].key), [parquet(one.table(name)) for one in (old, new)]
    shared = set.intersection(*(set(db.sql(f"FROM {side}").columns) for side in sides)) - set(DERIVED)
    content = ", ".join(f'"{column}"' for column in sorted(shared))
    before, after = (f"(SELECT {key}, hash({content}) AS content FROM {side})" for side in sides)
    (counts,) = db.execute(f"""
        SELECT count(a.content), count(b.content), count(*) - count(a.content), count(*) - count(b.content),
            count(*) FILTER (a.content != b.content)
        FROM {before} a FULL JOIN {after} b USING ({key})
    """).fetchall()
    return dict(zip(("before", "after", "added", "gone", "edited"), counts, strict=True))


def source_changes(old: Snapshot, new: Snapshot, scratch: Location) -> Json:
    """For each source, the same of its records. One that has moved is now of a paper with another id."""
    before, after = (parquet(one.table("paper_sources")) for one in (old, new))
    with connect(new.path, scratch) as db:
        rows = db.execute(f"""
            SELECT source, count(a.paper_id), count(b.paper_id), count(*) - count(a.paper_id),
                count(*) - count(b.paper_id), count(*) FILTER (a.paper_id != b.paper_id)
            FROM {before} a FULL JOIN {after} b USING (source, source_id) GROUP BY 1 ORDER BY 1
        """).fetchall()
    names = ("before", "after", "added", "gone", "moved")
    return {source: dict(zip(names, counts, strict=True)) for source, *counts in rows}


def changed_share(old: Snapshot, new: Snapshot, scratch: Location) -> float:
    """Of the papers or of the bylines' places, whichever changed more."""
    changes = table_changes(old, new, scratch, ("papers", "authorships")).values()
    return max((one["added"] + one["gone"] + one["edited"]) / max(1, one["before"]) for one in changes)
