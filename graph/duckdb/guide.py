"""The table that lists what a file offers, for clients that do not show comments."""

import pyarrow as pa

from oag.graph.duckdb.about import ABOUT
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.duckdb.macros import MACROS
from oag.graph.duckdb.views import VIEWS
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.metrics import MEASURES
from oag.graph.schema.tables import TABLES, TEXT

GUIDE = Table(
    "guide",
    "The tables, views and macros of this file. duckdb_columns() has a comment on every column.",
    ("name",),
    (
        Column("kind", TEXT, "table, view, macro or index."),
        Column("name", TEXT, "Its name, and a macro's parameters."),
        Column("description", TEXT, "What it gives."),
        Column("example", TEXT, "A query to try."),
    ),
)


def guide() -> pa.Table:
    rows = [("macro", f"{name}({one.parameters})", one.description, one.example) for name, one in MACROS.items()]
    for kind, some in (("view", VIEWS), ("table", {ABOUT.name: ABOUT} | TABLES | MEASURES), ("index", INDEXES)):
        rows += [(kind, name, one.description, f"FROM {name} LIMIT 10") for name, one in some.items()]
    return pa.Table.from_pylist([dict(zip(GUIDE.names, row, strict=True)) for row in rows], GUIDE.arrow)
