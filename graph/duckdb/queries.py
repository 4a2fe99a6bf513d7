"""How a view, an index or a macro is declared."""

from typing import NamedTuple


class Query(NamedTuple):
    description: str
    columns: dict[str, str]
    """What each means, in their order."""
    sql: str


class Macro(NamedTuple):
    parameters: str
    description: str
    example: str
    sql: str
    """An expression, or `TABLE` and a query."""
