"""How a table is declared. Spark schemas, DuckDB comments, expectations and the docs all come from these."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    description: str
    required: bool = False
    references: str | None = None
    """The table whose key this column, or each element of this list, must be found in."""
    between: tuple[float, float | None] | None = None
    values: tuple[str, ...] | None = None
    pattern: str | None = None
    min_fill: float = 0.0
    """The least share of rows that must have a value."""


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    min_rows: int = 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def arrow(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])
