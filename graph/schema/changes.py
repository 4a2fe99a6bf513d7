"""Declarations of the change feed: the table `changes`, and the id by which each table's rows are compared."""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.entities import ID_KINDS
from oag.graph.schema.tables import LONG, MAX_ID, TEXT

CHANGES = Table(
    "changes",
    "One row for each entity that differs from the parent snapshot. It is empty in a first snapshot.",
    ("kind", "id"),
    (
        Column("kind", TEXT, "Kind of entity.", required=True, values=ID_KINDS),
        Column("id", LONG, "The entity's id.", required=True, between=(1, MAX_ID)),
        Column(
            "change",
            TEXT,
            "What happened to it. A split entity keeps its id, and the part that left it is added.",
            required=True,
            values=("added", "edited", "merged", "split", "removed"),
        ),
        Column(
            "columns",
            pa.list_(TEXT),
            "For an edited or split entity, its changed columns, and the tables in which its rows changed, such as "
            "authorships. Counts and metrics are not compared.",
        ),
    ),
)
PURGED_IDS = Table(
    "purged",
    "The rows that purges have removed from a snapshot or changed in it, identified only by their owner's id.",
    ("table_name", "id"),
    (Column("table_name", TEXT, "The table."), Column("id", LONG, "A value of the table's `owner_column`.")),
)


def owner_column(table: Table) -> Column | None:
    """Return the column with the id that each row belongs to, such as `citing_id` in `citations`.

    It is the table's own id, or else its first required foreign key. A table such as `rejects` has neither.
    """
    ids = (column for column in table.columns if column.references or (column.name,) == table.key)
    return next((column for column in ids if column.required), None)


def is_count(column: Column) -> bool:
    """Return whether the column was declared by `count_column`."""
    return column.type == LONG and column.between == (0, None)
