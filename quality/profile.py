"""A snapshot's *profile*: the statistics that its report shows, and that the next snapshot is compared with."""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import fetch_count, open_parquet, parquet_sql
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import SIZE_LIMITED_KINDS

PAPER_COLUMNS = ("title", "abstract", "keywords", "year", "doi", "kind", "venue_id", "volume", "first_page")
RECORD_COLUMNS = ("title", "abstract", "keywords", "year", "doi", "venue", "authors", "fields", "references")
_AFFILIATED = "len(list_filter(authors, lambda author: len(author.affiliations) > 0)) > 0"
_LARGEST = "SELECT source, max(n) FROM (SELECT source, count(*) AS n FROM {} GROUP BY source, {}) GROUP BY 1"
"""For each source, the most rows of a table that have the same value in an id column."""
_SOURCE_COUNTS = {
    "records": "SELECT source, count(*) FROM paper_sources GROUP BY 1",
    **{f"largest_{kind.name}": _LARGEST.format(kind.member_table, kind.id_column) for kind in SIZE_LIMITED_KINDS},
}
_COUNTRY_AND_ROR = """
    SELECT count(country), count(ror) FROM (
        SELECT any_value(country) AS country, any_value(ror) AS ror
        FROM (SELECT paper_id, position, unnest(affiliation_ids) AS affiliation_id FROM authorships)
        JOIN affiliations USING (affiliation_id) GROUP BY paper_id, position
    )
"""
"""Counts the authorships with an institution that has a country, and with one that has a ROR id."""
_OVERLAP = """
    SELECT sources, count(*) FROM (
        SELECT list_sort(list(source)) AS sources FROM (SELECT DISTINCT paper_id, source FROM paper_sources)
        GROUP BY paper_id
    ) GROUP BY 1 ORDER BY 2 DESC, 1
"""
"""Counts the papers of each combination of sources."""


def profile_snapshot(snapshot: Snapshot, records: Mapping[str, Location], scratch: Location) -> Json:
    """Compute a snapshot's statistics: row counts, filled columns, overlap between sources, and papers by year.

    `records` has the parsed records of each source, if they are available. A source's fill rates are measured there,
    because in the merged papers another source could hide a gap.
    """
    with open_parquet(snapshot, scratch) as db:
        counts = {name: dict(db.execute(query).fetchall()) for name, query in _SOURCE_COUNTS.items()}
        sources = {
            source: {name: by_source.get(source, 0) for name, by_source in counts.items()}
            for source in sorted(counts["records"])
        }
        for source in sources.keys() & records.keys():
            table = parquet_sql(records[source])
            sources[source]["fill"] = _count_values(db, table, RECORD_COLUMNS, affiliations=_AFFILIATED)
        edge_tables = {"authors": "authorships", "fields": "paper_fields"}
        has_edge = {name: f"paper_id IN (SELECT paper_id FROM {table})" for name, table in edge_tables.items()}
        fill = _count_values(db, "papers", PAPER_COLUMNS, **has_edge)
        return {
            "papers": fill["rows"],
            "citations": fetch_count(db, "SELECT count(*) FROM citations"),
            "fill": fill,
            "institutions": _institution_fill(db),
            "sources": sources,
            "overlap": [{"sources": names, "papers": count} for names, count in db.execute(_OVERLAP).fetchall()],
            "years": db.execute("SELECT year, count(*) FROM papers WHERE year > 0 GROUP BY 1 ORDER BY 1").fetchall(),
        }


def _institution_fill(db: DuckDBPyConnection) -> Json:
    """Count the authorships that have an institution, and those that have one with a country or a ROR id."""
    fill = _count_values(db, "authorships", (), institution="len(affiliation_ids) > 0")
    [(country, ror)] = db.execute(_COUNTRY_AND_ROR).fetchall()
    fill["filled"] |= {"country": country, "ror": ror}
    return fill


def _count_values(db: DuckDBPyConnection, table: str, columns: tuple[str, ...], **tests: str) -> Json:
    """Count a table's rows, those with a value in each of `columns`, and those that meet each SQL test in `tests`."""
    conditions = {name: f'"{name}" IS NOT NULL' for name in columns} | tests
    counts = ", ".join(f"count(*) FILTER ({condition})" for condition in conditions.values())
    ((rows, *filled),) = db.execute(f"SELECT count(*), {counts} FROM {table}").fetchall()
    return {"rows": rows, "filled": dict(zip(conditions, filled, strict=True))}
