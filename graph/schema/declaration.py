"""The classes that declare a table. Spark schemas, DuckDB comments, gates and the manual are derived from them."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Column:
    """A column of a table, with the constraints that the gates check."""

    name: str
    type: pa.DataType
    description: str
    required: bool = False
    """Whether null is forbidden."""
    references: str | None = None
    """The table to which this column is a foreign key. In a list column, each element is a foreign key."""
    between: tuple[float, float | None] | None = None
    """The lowest and the highest value allowed. None means that there is no upper limit."""
    values: tuple[str, ...] | None = None
    """The only values allowed."""
    pattern: str | None = None
    """A regular expression that each value must match."""
    min_fill: float = 0.0
    """The minimum fraction of rows that must have a value."""


@dataclass(frozen=True)
class Table:
    """A table's name, description, columns and primary `key`."""

    name: str
    description: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    min_rows: int = 0

    @property
    def names(self) -> list[str]:
        """The names of the columns, in order."""
        return [column.name for column in self.columns]

    @property
    def arrow(self) -> pa.Schema:
        """The table's Arrow schema."""
        return pa.schema([(column.name, column.type) for column in self.columns])
