"""The graph that an export holds, as a view `kept_TABLE` for each table of the snapshot."""

import duckdb

from graph.schema import TABLES
from graph.tables import Table

_IDS = {
    "papers": "SELECT paper_id AS id FROM chosen",
    "authors": "SELECT author_id AS id FROM authorships SEMI JOIN chosen USING (paper_id) "
    "UNION SELECT author_id FROM mentions SEMI JOIN kept_paper_sources USING (source, source_id)",
    "venues": "SELECT DISTINCT venue_id AS id FROM papers SEMI JOIN chosen USING (paper_id)",
    "affiliations": "SELECT DISTINCT unnest(affiliation_ids) AS id FROM authorships SEMI JOIN chosen USING (paper_id)",
    "fields": """
        WITH RECURSIVE above(id) AS (
            SELECT DISTINCT field_id FROM paper_fields SEMI JOIN chosen USING (paper_id)
            UNION SELECT parent_id FROM field_parents JOIN above ON field_id = id
        ) FROM above""",
}
"""The entities that the chosen papers bring with them."""
_SPECIAL = {
    "papers": """
        SELECT p.* REPLACE (coalesce(n, 0) AS n_citations)
        FROM papers p SEMI JOIN chosen USING (paper_id)
        LEFT JOIN (SELECT cited_id, count(*) AS n FROM kept_citations GROUP BY 1) ON cited_id = p.paper_id""",
    "mentions": "FROM mentions SEMI JOIN kept_paper_sources USING (source, source_id)",
    "authors": """
        SELECT a.* REPLACE (n AS n_papers) FROM authors a JOIN (
            SELECT author_id, count(DISTINCT family_id) AS n FROM (
                SELECT author_id, paper_id FROM kept_authorships UNION ALL
                SELECT author_id, paper_id FROM mentions JOIN kept_paper_sources USING (source, source_id)
            ) JOIN papers USING (paper_id) GROUP BY 1
        ) USING (author_id)""",
    "redirects": "FROM redirects WHERE new_id IN (SELECT family_id FROM papers SEMI JOIN chosen USING (paper_id) "
    + "".join(f"UNION ALL FROM ids_{name} " for name in _IDS)
    + ")",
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
    for name, query in _IDS.items():
        db.execute(f"CREATE TABLE ids_{name} AS {query}")
        if name == "papers":  # Authors are found through it.
            db.execute(f"CREATE VIEW kept_paper_sources AS {_inside(TABLES['paper_sources'])}")
    queries = {table.name: _inside(table) for table in tables(db) if table.name not in _SPECIAL} | _SPECIAL
    for name, query in queries.items():
        db.execute(f"CREATE OR REPLACE VIEW kept_{name} AS {query}")


def _inside(table: Table) -> str:
    """A table that refers to nothing in the graph, as `rejects`, is no part of a subset."""
    ends = {column.name: column.references for column in table.columns if column.references and column.required}
    if table.name in _IDS:
        ends = {table.key[0]: table.name}
    tests = [f"{column} IN (FROM ids_{other})" for column, other in ends.items()]
    return f"FROM {table.name} WHERE {' AND '.join(tests) or 'false'}"
