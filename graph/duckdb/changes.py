"""Count the differences between two snapshots of one lake. Ids are stable, so rows are matched by their keys."""

from typing import TYPE_CHECKING

from oag.graph.duckdb.dispatch import open_engine
from oag.graph.duckdb.engine import Engine
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.catalogue import ADDED_TABLES
from oag.graph.schema.entities import CORE_TABLES
from oag.graph.schema.tables import TABLES

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

DERIVED_COLUMNS = {"n_citations", "n_papers"}
"""These are not compared. They are computed from the edges, whose changes are counted in their own tables."""
_SIDES = ("old_rows", "new_rows")


def table_changes(engine: Engine, old: Snapshot, new: Snapshot, names: tuple[str, ...] = CORE_TABLES) -> Json:
    """Return each table's row counts: `before`, `after`, `added`, `gone`, and `edited` (same key, other values)."""
    return {name: _compare_table(engine, name, old, new) for name in names}


def _compare_table(engine: Engine, name: str, old: Snapshot, new: Snapshot) -> Json:
    """Count one table's rows in both snapshots: `before`, `after`, `added`, `gone` and `edited`."""
    _add_sides(engine, name, old, new)
    key = ", ".join(TABLES[name].key)
    # A snapshot of release 8b17508 lacks some columns, so compare only those that both snapshots have.
    shared = sorted(set.intersection(*(set(engine.columns(side)) for side in _SIDES)) - DERIVED_COLUMNS)
    before, after = (f"(SELECT {key}, {engine.row_hash(side, shared)} AS content FROM {side})" for side in _SIDES)
    (counts,) = engine.fetch(f"SELECT {_counts_sql('content')} FROM {before} a FULL JOIN {after} b USING ({key})")
    return dict(zip(("before", "after", "added", "gone", "edited"), counts, strict=True))


def source_changes(engine: Engine, old: Snapshot, new: Snapshot) -> Json:
    """Return each source's record counts: `before`, `after`, `added`, `gone`, and `moved` (to another paper id)."""
    _add_sides(engine, "paper_sources", old, new)
    rows = engine.fetch(f"""
        SELECT source, {_counts_sql("paper_id")}
        FROM old_rows a FULL JOIN new_rows b USING (source, source_id) GROUP BY 1 ORDER BY 1 NULLS LAST
    """)
    names = ("before", "after", "added", "gone", "moved")
    return {source: dict(zip(names, counts, strict=True)) for source, *counts in rows}


def _add_sides(engine: Engine, table: str, old: Snapshot, new: Snapshot) -> None:
    """Add the views `old_rows` and `new_rows`, of one table in each snapshot. An earlier release may lack it."""
    for side, snapshot in zip(_SIDES, (old, new), strict=True):
        if table in ADDED_TABLES and not snapshot.table(table).is_dir():
            engine.add_rows(f"{side}_{table}", TABLES[table].arrow.empty_table())
            engine.add_view(side, f"SELECT * FROM {side}_{table}")
        else:
            engine.add_parquet(side, snapshot.table(table))


def _counts_sql(column: str) -> str:
    """Return five aggregates over a full join: rows in `a`, in `b`, only in `b`, only in `a`, and differing."""
    in_a, in_b = f"count(a.{column})", f"count(b.{column})"
    return f"{in_a}, {in_b}, count(*) - {in_a}, count(*) - {in_b}, count(*) FILTER (WHERE a.{column} != b.{column})"


def changed_fraction(old: Snapshot, new: Snapshot, scratch: Location, spark: "SparkSession | None" = None) -> float:
    """Return the fraction of rows that changed in `papers` or in `authorships`, whichever is larger."""
    with open_engine(new.path, scratch, spark) as engine:
        changes = table_changes(engine, old, new, ("papers", "authorships")).values()
    return max((rows["added"] + rows["gone"] + rows["edited"]) / max(1, rows["before"]) for rows in changes)
