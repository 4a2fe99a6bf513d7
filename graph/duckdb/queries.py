"""The classes that declare the views, indexes and macros of `oag.duckdb`. Users read their descriptions."""

from typing import NamedTuple


class Query(NamedTuple):
    """The declaration of a view or an index table in `oag.duckdb`: its SQL, and the descriptions that users read."""

    description: str
    columns: dict[str, str]
    """The name and description of each column, in the order in which `sql` selects them."""
    sql: str

    @property
    def named_sql(self) -> str:
        """The query, with its columns named as in `columns`."""
        return f"FROM ({self.sql}) AS named({', '.join(self.columns)})"


class Macro(NamedTuple):
    """The declaration of a scalar or table macro in `oag.duckdb`: its SQL, and the description that users read."""

    parameters: str
    description: str
    example: str
    sql: str
    """An expression, or `TABLE` followed by a query."""
