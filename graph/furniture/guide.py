"""The table that lists what a file offers, for clients that do not show comments."""

import pyarrow as pa

from graph.furniture.about import ABOUT
from graph.furniture.indexes import INDEXES
from graph.furniture.macros import MACROS
from graph.furniture.views import VIEWS
from graph.measures import MEASURES
from graph.schema import TABLES, TEXT
from graph.tables import Column, Table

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
