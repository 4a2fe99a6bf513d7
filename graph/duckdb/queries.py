"""The classes that declare the views, indexes and macros of `oag.duckdb`. Users read their descriptions."""

from typing import NamedTuple


class Query(NamedTuple):
    """A view or an index."""

    description: str
    columns: dict[str, str]
    """The name and description of each column, in the order in which `sql` selects them."""
    sql: str

    @property
    def named_sql(self) -> str:
        """The query, with its columns named as in `columns`."""
        return f"FROM ({self.sql}) AS named({', '.join(self.columns)})"


class Macro(NamedTuple):
    """A scalar macro or a table macro."""

    parameters: str
    description: str
    example: str
    sql: str
    """An expression, or `TABLE` followed by a query."""
