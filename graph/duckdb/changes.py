"""Count the differences between two snapshots of one lake. Ids are stable, so rows are matched by their keys."""

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import connect, parquet_sql
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import CORE_TABLES
from oag.graph.schema.tables import TABLES

DERIVED_COLUMNS = {"n_citations", "n_papers"}
"""These are not compared. They are computed from the edges, whose changes are counted in their own tables."""


def table_changes(old: Snapshot, new: Snapshot, scratch: Location, names: tuple[str, ...] = CORE_TABLES) -> Json:
    """Return each table's row counts: `before`, `after`, `added`, `gone`, and `edited` (same key, other values)."""
    with connect(new.path, scratch) as db:
        return {name: _compare_table(db, name, old, new) for name in names}


def _compare_table(db: DuckDBPyConnection, name: str, old: Snapshot, new: Snapshot) -> Json:
    """Count one table's rows in both snapshots: `before`, `after`, `added`, `gone` and `edited`."""
    key, scans = ", ".join(TABLES[name].key), [parquet_sql(snapshot.table(name)) for snapshot in (old, new)]
    # A snapshot of release 8b17508 lacks some columns, so compare only those that both snapshots have.
    shared = set.intersection(*(set(db.sql(f"FROM {scan}").columns) for scan in scans)) - DERIVED_COLUMNS
    columns = ", ".join(f'"{column}"' for column in sorted(shared))
    before, after = (f"(SELECT {key}, hash({columns}) AS content FROM {scan})" for scan in scans)
    (counts,) = db.sql(f"SELECT {_counts_sql('content')} FROM {before} a FULL JOIN {after} b USING ({key})").fetchall()
    return dict(zip(("before", "after", "added", "gone", "edited"), counts, strict=True))


def source_changes(old: Snapshot, new: Snapshot, scratch: Location) -> Json:
    """Return each source's record counts: `before`, `after`, `added`, `gone`, and `moved` (to another paper id)."""
    before, after = (parquet_sql(snapshot.table("paper_sources")) for snapshot in (old, new))
    with connect(new.path, scratch) as db:
        rows = db.execute(f"""
            SELECT source, {_counts_sql("paper_id")}
            FROM {before} a FULL JOIN {after} b USING (source, source_id) GROUP BY 1 ORDER BY 1
        """).fetchall()
    names = ("before", "after", "added", "gone", "moved")
    return {source: dict(zip(names, counts, strict=True)) for source, *counts in rows}


def _counts_sql(column: str) -> str:
    """Return five aggregates over a full join: rows in `a`, in `b`, only in `b`, only in `a`, and differing."""
    in_a, in_b = f"count(a.{column})", f"count(b.{column})"
    return f"{in_a}, {in_b}, count(*) - {in_a}, count(*) - {in_b}, count(*) FILTER (a.{column} != b.{column})"


def changed_fraction(old: Snapshot, new: Snapshot, scratch: Location) -> float:
    """Return the fraction of rows that changed in `papers` or in `authorships`, whichever is larger."""
    changes = table_changes(old, new, scratch, ("papers", "authorships")).values()
    return max((rows["added"] + rows["gone"] + rows["edited"]) / max(1, rows["before"]) for rows in changes)
