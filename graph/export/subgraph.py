"""The graph that an export holds, as `kept_TABLE` for each table of the snapshot.

Here and in the writers each large step is stored. DuckDB spills one join, grouping or sort to disk, but runs out of
memory on a plan with many.
"""

import duckdb

from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import TABLES


def _with_ancestors(used: str, table: str, key: str) -> str:
    """SQL for the ids that `used` selects, and for all that are above them in `table`."""
    return f"""
        WITH RECURSIVE above(id) AS (
            {used} UNION SELECT parent_id FROM {table} JOIN above ON {key} = id WHERE parent_id IS NOT NULL
        ) FROM above"""


_STEPS = {
    "ids_papers": "SELECT paper_id AS id FROM chosen",
    "members": "SELECT paper_id, family_id, venue_id FROM papers SEMI JOIN chosen USING (paper_id)",
    "records": "SELECT source, source_id, family_id FROM paper_sources JOIN members USING (paper_id)",
    "signatures": "SELECT author_id, family_id FROM authorships JOIN members USING (paper_id) "
    "UNION ALL SELECT author_id, family_id FROM mentions JOIN records USING (source, source_id)",
    "signed": "SELECT DISTINCT author_id, family_id FROM signatures",
    "papers_signed": "SELECT author_id, count(*) AS n FROM signed GROUP BY 1",
    "times_cited": "SELECT cited_id, count(*) AS n FROM citations SEMI JOIN chosen ON citing_id = paper_id GROUP BY 1",
    "ids_authors": "SELECT author_id AS id FROM papers_signed",
    "ids_venues": _with_ancestors("SELECT DISTINCT venue_id FROM members", "venues", "venue_id"),
    "ids_affiliations": _with_ancestors(
        "SELECT DISTINCT unnest(affiliation_ids) FROM authorships SEMI JOIN chosen USING (paper_id)",
        "affiliation_parents",
        "affiliation_id",
    ),
    "ids_fields": _with_ancestors(
        "SELECT DISTINCT field_id FROM paper_fields SEMI JOIN chosen USING (paper_id)", "field_parents", "field_id"
    ),
}
"""From the chosen papers to the entities that they bring with them, and to the counts within the subset."""
_LIVE = " UNION ALL ".join(f"FROM {name}" for name in _STEPS if name.startswith("ids_"))
_SPECIAL = {
    "papers": "SELECT p.* REPLACE (coalesce(n, 0) AS n_citations) FROM papers p "
    "SEMI JOIN chosen USING (paper_id) LEFT JOIN times_cited ON cited_id = p.paper_id",
    "authors": "SELECT a.* REPLACE (n AS n_papers) FROM authors a JOIN papers_signed USING (author_id)",
    "mentions": "FROM mentions SEMI JOIN records USING (source, source_id)",
    "redirects": f"FROM redirects SEMI JOIN ({_LIVE} UNION ALL SELECT family_id FROM members) ON id = new_id",
}
"""Tables whose rows do not follow from their declared references alone."""


def tables(db: duckdb.DuckDBPyConnection) -> list[Table]:
    """A snapshot of an earlier release may lack the newer ones."""
    present = {name for (name,) in db.execute("SHOW TABLES").fetchall()}
    return [table for table in TABLES.values() if table.name in present]


def keep_all(db: duckdb.DuckDBPyConnection) -> None:
    for table in tables(db):
        db.execute(f"CREATE VIEW kept_{table.name} AS FROM {table.name}")


def keep_chosen(db: duckdb.DuckDBPyConnection) -> None:
    """The papers in `chosen`, the entities that they name, and every row that refers to those alone."""
    for name, query in _STEPS.items():
        db.execute(f"CREATE TABLE {name} AS {query}")
    db.execute("DROP TABLE signatures; DROP TABLE signed")
    for table in tables(db):
        db.execute(f"CREATE TABLE kept_{table.name} AS {_SPECIAL.get(table.name) or _inside(table)}")


def _inside(table: Table) -> str:
    """A table that refers to nothing in the graph, as `rejects`, is no part of a subset."""
    ends = {column.name: column.references for column in table.columns if column.references and column.required}
    if f"ids_{table.name}" in _STEPS:
        ends = {table.key[0]: table.name}
    joins = (f"SEMI JOIN ids_{other} AS of_{column} ON of_{column}.id = {column}" for column, other in ends.items())
    return f"FROM {table.name} {' '.join(joins) or 'WHERE false'}"
