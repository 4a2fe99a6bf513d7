"""Define the rows to export, as a DuckDB view or table `kept_TABLE` for each table of the snapshot.

The format writers read only those. Here and in the writers, each large step is stored as a table: DuckDB can spill one
join, grouping or sort to disk, but runs out of memory on a plan with many.
"""

import duckdb
import pyarrow as pa

from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.declaration import Table
from oag.graph.schema.entities import ENTITY_KINDS, TABLE_OF, EntityKind
from oag.graph.schema.metrics import FAMILIES
from oag.graph.schema.tables import TABLES


def _referenced_ids_sql(kind: EntityKind) -> str:
    """Return a query for the entities of one kind that the chosen papers refer to, and for all their ancestors.

    Both follow from the declared foreign keys: those in `families`, those in tables with a `paper_id`, and those named
    `parent_id`.
    """
    of_families = (column.name for column in FAMILIES.columns if column.references == kind.table.name)
    of_papers = [f"SELECT {name} FROM families SEMI JOIN ids_families ON id = family_id" for name in of_families]
    parents = []
    for table in TABLES.values():
        for column in (column for column in table.columns if column.references == kind.table.name):
            if "paper_id" in table.names:
                ids = f"unnest({column.name})" if pa.types.is_list(column.type) else column.name
                of_papers.append(f"SELECT DISTINCT {ids} FROM {table.name} SEMI JOIN chosen USING (paper_id)")
            elif column.name == "parent_id":
                with_parent = f"{table.name} JOIN ancestors ON {kind.id_column} = id WHERE parent_id IS NOT NULL"
                parents.append(f"SELECT parent_id FROM {with_parent}")
    return f"WITH RECURSIVE ancestors(id) AS ({' UNION '.join(of_papers + parents)}) FROM ancestors"


_STEPS = {
    "ids_papers": "SELECT paper_id AS id FROM chosen",
    "chosen_papers": "SELECT paper_id, family_id FROM papers SEMI JOIN chosen USING (paper_id)",
    "chosen_records": "SELECT source, source_id, family_id FROM paper_sources JOIN chosen_papers USING (paper_id)",
    "appearances": "SELECT author_id, family_id FROM authorships JOIN chosen_papers USING (paper_id) "
    "UNION ALL SELECT author_id, family_id FROM mentions JOIN chosen_records USING (source, source_id)",
    "author_families": "SELECT DISTINCT author_id, family_id FROM appearances",
    "paper_counts": "SELECT author_id, count(*) AS n FROM author_families GROUP BY 1",
    "times_cited": "SELECT cited_id, count(*) AS n FROM citations SEMI JOIN chosen ON citing_id = paper_id GROUP BY 1",
    "ids_authors": "SELECT author_id AS id FROM paper_counts",
    "ids_families": "SELECT DISTINCT family_id AS id FROM chosen_papers",
}
"""Intermediate tables, in order. The table `ids_TABLE` has the ids to keep of an entity table.

These steps select the papers and authors, and count their citations and papers within the subset.
`create_subset_tables` adds a step for every other kind of entity.
"""
_ENTITY_IDS = " UNION ALL ".join(f"FROM ids_{name}" for name in (*TABLE_OF.values(), "families"))
_SPECIAL_QUERIES = {
    "papers": "SELECT p.* REPLACE (coalesce(n, 0) AS n_citations) FROM papers p "
    "SEMI JOIN chosen USING (paper_id) LEFT JOIN times_cited ON cited_id = p.paper_id",
    "authors": "SELECT a.* REPLACE (n AS n_papers) FROM authors a JOIN paper_counts USING (author_id)",
    "mentions": "FROM mentions SEMI JOIN chosen_records USING (source, source_id)",
    "redirects": f"FROM redirects SEMI JOIN ({_ENTITY_IDS}) ON id = new_id",
    "families": "SELECT f.* REPLACE (main.paper_id AS paper_id) FROM families f "
    "SEMI JOIN ids_families ON id = family_id LEFT JOIN chosen main ON main.paper_id = f.paper_id",
    "changes": f"FROM changes SEMI JOIN ({_ENTITY_IDS} UNION ALL SELECT old_id FROM kept_redirects) USING (id)",
}
"""The queries for the tables whose kept rows do not follow from their declared foreign keys alone."""


def create_full_views(db: duckdb.DuckDBPyConnection) -> None:
    """Select the whole snapshot for export, by creating a view `kept_TABLE` of every row of each table."""
    for name in SNAPSHOT_TABLES:
        db.execute(f"CREATE VIEW kept_{name} AS FROM {name}")


def create_subset_tables(db: duckdb.DuckDBPyConnection) -> None:
    """Select a subgraph for export, by creating a table `kept_TABLE` for each table of the snapshot.

    It has the papers in the table `chosen`, the entities that they refer to, and the rows that link only those.
    Metrics keep the values that they have in the whole graph.
    """
    steps = dict(_STEPS)
    for kind in ENTITY_KINDS.values():
        steps.setdefault(f"ids_{kind.table.name}", _referenced_ids_sql(kind))
    for name, query in steps.items():
        db.execute(f"CREATE TABLE {name} AS {query}")
    db.execute("DROP TABLE appearances; DROP TABLE author_families")
    for name, table in SNAPSHOT_TABLES.items():
        db.execute(f"CREATE TABLE kept_{name} AS {_SPECIAL_QUERIES.get(name) or _kept_rows_sql(table)}")


def _kept_rows_sql(table: Table) -> str:
    """Return a query for the rows of one table that belong in an exported subset.

    An entity's row belongs if its id is in `ids_TABLE`, and an edge if all its required foreign keys are. A table that
    refers to nothing in the graph, such as `rejects`, is empty in a subset.
    """
    keys = {column.name: column.references for column in table.columns if column.references and column.required}
    if table.name in TABLE_OF.values():
        keys = {table.key[0]: table.name}
    joins = (f"SEMI JOIN ids_{target} AS of_{column} ON of_{column}.id = {column}" for column, target in keys.items())
    return f"FROM {table.name} {' '.join(joins) or 'WHERE false'}"
