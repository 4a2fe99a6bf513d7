"""Write docs/tables.md from the declarations: `python -m tools.table_docs`."""

from pathlib import Path

import pyarrow as pa

from graph.schema import SHARD, TABLES
from graph.tables import Column, Table

PAGE = Path(__file__).parents[1] / "docs" / "tables.md"
OPENING = """# Tables

Ids are positive integers below 2^53, in one space for all kinds. What no source gives is null. Key columns are bold.
`python -m tools.table_docs` writes this page from `graph/schema.py`.
"""


def _type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"list of {_type(kind.value_type)}"
    if pa.types.is_struct(kind):
        return f"({', '.join(field.name for field in kind)})"
    return {"string": "text", "int32": "integer", "int64": "integer", "date32[day]": "date"}.get(str(kind), str(kind))


def _row(table: Table, column: Column) -> str:
    name = f"**`{column.name}`**" if column.name in table.key else f"`{column.name}`"
    values = f" One of {', '.join(column.values)}." if column.values else ""
    target = f" See `{column.references}`." if column.references else ""
    return f"| {name} | {_type(column.type)} | {column.description}{values}{target} |\n"


def page() -> str:
    sections = (
        f"\n## {table.name}\n\n{table.description}\n\n| Column | Type | Meaning |\n|---|---|---|\n"
        + "".join(_row(table, column) for column in table.columns)
        for table in (*TABLES.values(), SHARD)
    )
    return OPENING + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
