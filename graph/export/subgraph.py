"""Define the rows to export, as a DuckDB view or table `kept_TABLE` for each table of the snapshot.

The format writers read only those. Here and in the writers, each large step is stored as a table: DuckDB can spill one
join, grouping or sort to disk, but runs out of memory on a plan with many.
"""

import duckdb

from oag.graph.schema.declaration import Table
from oag.graph.schema.entities import TABLE_OF
from oag.graph.schema.tables import TABLES


def _with_ancestors(ids: str, table: str, key: str) -> str:
    """Return a query for the ids that the query `ids` selects, and for all their ancestors by `table.parent_id`."""
    return f"""
        WITH RECURSIVE ancestors(id) AS (
            {ids} UNION SELECT parent_id FROM {table} JOIN ancestors ON {key} = id WHERE parent_id IS NOT NULL
        ) FROM ancestors"""


_STEPS = {
    "ids_papers": "SELECT paper_id AS id FROM chosen",
    "chosen_papers": "SELECT paper_id, family_id, venue_id FROM papers SEMI JOIN chosen USING (paper_id)",
    "chosen_records": "SELECT source, source_id, family_id FROM paper_sources JOIN chosen_papers USING (paper_id)",
    "appearances": "SELECT author_id, family_id FROM authorships JOIN chosen_papers USING (paper_id) "
    "UNION ALL SELECT author_id, family_id FROM mentions JOIN chosen_records USING (source, source_id)",
    "author_families": "SELECT DISTINCT author_id, family_id FROM appearances",
    "paper_counts": "SELECT author_id, count(*) AS n FROM author_families GROUP BY 1",
    "times_cited": "SELECT cited_id, count(*) AS n FROM citations SEMI JOIN chosen ON citing_id = paper_id GROUP BY 1",
    "ids_authors": "SELECT author_id AS id FROM paper_counts",
    "ids_venues": _with_ancestors("SELECT DISTINCT venue_id FROM chosen_papers", "venues", "venue_id"),
    "ids_affiliations": _with_ancestors(
        "SELECT DISTINCT unnest(affiliation_ids) FROM authorships SEMI JOIN chosen USING (paper_id)",
        "affiliation_parents",
        "affiliation_id",
    ),
    "ids_fields": _with_ancestors(
        "SELECT DISTINCT field_id FROM paper_fields SEMI JOIN chosen USING (paper_id)", "field_parents", "field_id"
    ),
}
"""Intermediate tables, in order: the ids to keep of each entity table (`ids_TABLE`), and the subset's own counts."""
_ENTITY_IDS = " UNION ALL ".join(f"FROM ids_{name}" for name in TABLE_OF.values())
_SPECIAL_QUERIES = {
    "papers": "SELECT p.* REPLACE (coalesce(n, 0) AS n_citations) FROM papers p "
    "SEMI JOIN chosen USING (paper_id) LEFT JOIN times_cited ON cited_id = p.paper_id",
    "authors": "SELECT a.* REPLACE (n AS n_papers) FROM authors a JOIN paper_counts USING (author_id)",
    "mentions": "FROM mentions SEMI JOIN chosen_records USING (source, source_id)",
    "redirects": "FROM redirects SEMI JOIN "
    f"({_ENTITY_IDS} UNION ALL SELECT family_id FROM chosen_papers) ON id = new_id",
}
"""The queries for the tables whose kept rows do not follow from their declared foreign keys alone."""


def keep_all(db: duckdb.DuckDBPyConnection) -> None:
    """Keep the whole snapshot."""
    for name in TABLES:
        db.execute(f"CREATE VIEW kept_{name} AS FROM {name}")


def keep_chosen(db: duckdb.DuckDBPyConnection) -> None:
    """Keep the papers in the table `chosen`, the entities that they refer to, and the rows that link only those."""
    for name, query in _STEPS.items():
        db.execute(f"CREATE TABLE {name} AS {query}")
    db.execute("DROP TABLE appearances; DROP TABLE author_families")
    for name, table in TABLES.items():
        db.execute(f"CREATE TABLE kept_{name} AS {_SPECIAL_QUERIES.get(name) or _kept_rows_sql(table)}")


def _kept_rows_sql(table: Table) -> str:
    """Return a query for the rows whose own id is kept or, in an edge table, whose required foreign keys all are.

    A table that refers to nothing in the graph, such as `rejects`, is empty in a subset.
    """
    keys = {column.name: column.references for column in table.columns if column.references and column.required}
    if table.name in TABLE_OF.values():
        keys = {table.key[0]: table.name}
    joins = (f"SEMI JOIN ids_{target} AS of_{column} ON of_{column}.id = {column}" for column, target in keys.items())
    return f"FROM {table.name} {' '.join(joins) or 'WHERE false'}"
