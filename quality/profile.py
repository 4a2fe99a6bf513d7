"""The measures of a snapshot that its report shows, and that the next one is compared with."""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import over_parquet, parquet
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location

PAPER_COLUMNS = ("title", "abstract", "keywords", "year", "doi", "kind", "venue_id", "volume", "first_page")
RECORD_COLUMNS = ("title", "abstract", "keywords", "year", "doi", "venue", "authors", "fields", "references")
AFFILIATED = "len(list_filter(authors, lambda one: len(one.affiliations) > 0)) > 0"
_LARGEST = "SELECT source, max(n) FROM (SELECT source, count(*) AS n FROM {} GROUP BY source, {}) GROUP BY 1"
PER_SOURCE = {
    "records": "SELECT source, count(*) FROM paper_sources GROUP BY 1",
    "largest_paper": _LARGEST.format("paper_sources", "paper_id"),
    "largest_author": _LARGEST.format("mentions", "author_id"),
}
WITH_VALUES = """
    SELECT count(country), count(ror) FROM (
        SELECT any_value(country) AS country, any_value(ror) AS ror
        FROM (SELECT paper_id, position, unnest(affiliation_ids) AS affiliation_id FROM authorships)
        JOIN affiliations USING (affiliation_id) GROUP BY paper_id, position
    )
"""
"""Counts the authorships with an institution that has a country, and with one that has a ROR id."""
OVERLAP = """
    SELECT sources, count(*) FROM (
        SELECT list_sort(list(source)) AS sources FROM (SELECT DISTINCT paper_id, source FROM paper_sources)
        GROUP BY paper_id
    ) GROUP BY 1 ORDER BY 2 DESC, 1
"""


def profile(snapshot: Snapshot, records: Mapping[str, Location], scratch: Location) -> Json:
    """`records` has each source's parsed records, if they are at hand. There no other source can hide a gap."""
    with over_parquet(snapshot, scratch) as db:
        each = {measure: dict(db.execute(query).fetchall()) for measure, query in PER_SOURCE.items()}
        sources = {
            source: {measure: values.get(source, 0) for measure, values in each.items()}
            for source in sorted(each["records"])
        }
        for source in sources.keys() & records.keys():
            sources[source]["fill"] = _fill(db, parquet(records[source]), RECORD_COLUMNS, affiliations=AFFILIATED)
        linked = {"authors": "authorships", "fields": "paper_fields"}
        more = {name: f"paper_id IN (SELECT paper_id FROM {table})" for name, table in linked.items()}
        fill = _fill(db, "papers", PAPER_COLUMNS, **more)
        return {
            "papers": fill["rows"],
            "citations": db.execute("SELECT count(*) FROM citations").fetchall()[0][0],
            "fill": fill,
            "institutions": _institution_fill(db),
            "sources": sources,
            "overlap": [{"sources": names, "papers": count} for names, count in db.execute(OVERLAP).fetchall()],
            "years": db.execute("SELECT year, count(*) FROM papers WHERE year > 0 GROUP BY 1 ORDER BY 1").fetchall(),
        }


def _institution_fill(db: DuckDBPyConnection) -> Json:
    """How many authorships have an institution, and how many have one with a country or a ROR id."""
    fill = _fill(db, "authorships", (), institution="len(affiliation_ids) > 0")
    [(country, ror)] = db.execute(WITH_VALUES).fetchall()
    fill["filled"] |= {"country": country, "ror": ror}
    return fill


def _fill(db: DuckDBPyConnection, table: str, columns: tuple[str, ...], **more: str) -> Json:
    conditions = {name: f'"{name}" IS NOT NULL' for name in columns} | more
    counts = ", ".join(f"count(*) FILTER ({condition})" for condition in conditions.values())
    ((rows, *filled),) = db.execute(f"SELECT count(*), {counts} FROM {table}").fetchall()
    return {"rows": rows, "filled": dict(zip(conditions, filled, strict=True))}


def linked_papers(measures: Json, source: str) -> int:
    """The papers that the source shares with at least one other."""
    return sum(one["papers"] for one in measures["overlap"] if source in one["sources"] and len(one["sources"]) > 1)
