"""The table `guide` of `oag.duckdb`, which lists the file's contents for clients that do not show comments."""

import pyarrow as pa

from oag.graph.duckdb.about import ABOUT
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.duckdb.macros import MACROS
from oag.graph.duckdb.views import VIEWS
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import TEXT

GUIDE = Table(
    "guide",
    "The tables, views and macros of this file. duckdb_columns() has a comment on every column.",
    ("name",),
    (
        Column("kind", TEXT, "table, view, macro or index."),
        Column("name", TEXT, "Its name, and a macro's parameters."),
        Column("description", TEXT, "What it contains or returns."),
        Column("example", TEXT, "A query to try."),
    ),
)


def guide_rows() -> pa.Table:
    """Return the table `guide`: the kind, name, description and example of each macro, view, table and index."""
    rows = [("macro", f"{name}({m.parameters})", m.description, m.example) for name, m in MACROS.items()]
    for kind, items in (("view", VIEWS), ("table", {ABOUT.name: ABOUT} | SNAPSHOT_TABLES), ("index", INDEXES)):
        rows += [(kind, name, item.description, f"FROM {name} LIMIT 10") for name, item in items.items()]
    return pa.Table.from_pylist([dict(zip(GUIDE.names, row, strict=True)) for row in rows], GUIDE.arrow)
