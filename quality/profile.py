"""A snapshot's *profile*: the statistics that its report shows, and that the next snapshot is compared with."""

from collections.abc import Mapping, Sequence

from oag.graph.duckdb.engine import Engine
from oag.graph.lake.layout import Json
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
    SELECT count(*) FILTER (WHERE countries > 0), count(*) FILTER (WHERE rors > 0) FROM (
        SELECT count(country) AS countries, count(ror) AS rors
        FROM (SELECT paper_id, position, unnest(affiliation_ids) AS affiliation_id FROM authorships)
        JOIN affiliations USING (affiliation_id) GROUP BY paper_id, position
    )
"""
"""Counts the authorships with an institution that has a country, and with one that has a ROR id."""
_OVERLAP = """
    SELECT sources, count(*) FROM (
        SELECT list_sort(array_agg(source)) AS sources FROM (SELECT DISTINCT paper_id, source FROM paper_sources)
        GROUP BY paper_id
    ) GROUP BY 1 ORDER BY 2 DESC, 1
"""
"""Counts the papers of each combination of sources."""


def profile_snapshot(engine: Engine, records: Mapping[str, Location]) -> Json:
    """Compute a snapshot's statistics: row counts, filled columns, overlap between sources, and papers by year.

    `records` has the parsed records of each source, if they are available. A source's fill rates are measured there,
    because in the merged papers another source could hide a gap.
    """
    counts = {name: dict(engine.fetch(query)) for name, query in _SOURCE_COUNTS.items()}
    sources = {
        source: {name: by_source.get(source, 0) for name, by_source in counts.items()}
        for source in sorted(counts["records"])
    }
    for source in sources.keys() & records.keys():
        sources[source]["fill"] = _record_fill(engine, records[source])
    fill = _paper_fill(engine)
    return {
        "papers": fill["rows"],
        "citations": engine.fetch_count("SELECT count(*) FROM citations"),
        "fill": fill,
        "institutions": _institution_fill(engine),
        "sources": sources,
        "overlap": [{"sources": names, "papers": count} for names, count in engine.fetch(_OVERLAP)],
        "years": engine.fetch("SELECT year, count(*) FROM papers WHERE year > 0 GROUP BY 1 ORDER BY 1"),
    }


def flags_sql(table: str, columns: Sequence[str]) -> str:
    """Return the SELECT list of a column `has_NAME` for each of `columns`, which says whether a row has a value."""
    return ", ".join(f"{table}.{name} IS NOT NULL AS has_{name}" for name in columns)


def _record_fill(engine: Engine, folder: Location) -> Json:
    """Count a source's parsed records, and those that have a value in each column."""
    engine.add_parquet("parsed", folder)
    engine.add_computed(
        "record_flags",
        f"SELECT {flags_sql('parsed', RECORD_COLUMNS)}, authors FROM parsed",
        f"SELECT * EXCLUDE (authors), {_AFFILIATED} AS has_affiliations FROM batch",
    )
    return _count_flags(engine, "SELECT * FROM record_flags", (*RECORD_COLUMNS, "affiliations"))


def _paper_fill(engine: Engine) -> Json:
    """Count the papers, those that have a value in each column, and those that have authors or fields."""
    query = f"""
        SELECT {flags_sql("papers", PAPER_COLUMNS)}, with_authors IS NOT NULL AS has_authors,
            with_fields IS NOT NULL AS has_fields
        FROM papers LEFT JOIN (SELECT DISTINCT paper_id AS with_authors FROM authorships) ON with_authors = paper_id
        LEFT JOIN (SELECT DISTINCT paper_id AS with_fields FROM paper_fields) ON with_fields = paper_id
    """
    return _count_flags(engine, query, (*PAPER_COLUMNS, "authors", "fields"))


def _institution_fill(engine: Engine) -> Json:
    """Count the authorships that have an institution, and those that have one with a country or a ROR id."""
    fill = _count_flags(engine, "SELECT len(affiliation_ids) > 0 AS has_institution FROM authorships", ["institution"])
    [(country, ror)] = engine.fetch(_COUNTRY_AND_ROR)
    fill["filled"] |= {"country": country, "ror": ror}
    return fill


def _count_flags(engine: Engine, query: str, names: Sequence[str]) -> Json:
    """Count a query's rows and, for each of `names`, those whose column `has_NAME` is true."""
    counts = ", ".join(f"count(*) FILTER (WHERE has_{name})" for name in names)
    ((rows, *filled),) = engine.fetch(f"SELECT count(*), {counts} FROM ({query})")
    return {"rows": rows, "filled": dict(zip(names, filled, strict=True))}
