"""Write the manual's references for tables and settings from the code: `python -m tools.references`."""

import ast
import inspect
from collections.abc import Iterable
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from oag.graph.duckdb.about import ABOUT
from oag.graph.duckdb.guide import GUIDE
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.duckdb.macros import MACROS
from oag.graph.duckdb.queries import Query
from oag.graph.duckdb.views import VIEWS
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.metrics import MEASURES
from oag.graph.schema.tables import SHARD, TABLES
from oag.pipeline.settings import SECTIONS

DOCS = Path(__file__).parents[1] / "docs"
TABLES_OPENING = """# Tables

Ids are positive integers below 2^53, in one space for all kinds. What no source gives is null. Key columns are bold.
`python -m tools.references` writes this page from the declarations in `graph/`.
"""
SETTINGS_OPENING = """# Settings

`--set SECTION.KEY=VALUE` overrides `--config FILE`, whose paths are relative to its folder:

```toml
corrections = "corrections.csv"
landing = "landing"

[sources]
mag = "dumps/mag"
aminer = ["dumps/oag", "dumps/citation-network"]

[shards]
min_papers = 5
```

`python -m tools.references` writes this page from the classes that hold the settings.
"""
EXPLAINED_IN = {
    "spark": "scale.md#a-cluster", "deliveries": "operating.md#deliveries", "ingest": "sources.md#bad-input",
    "merge": "ids.md", "check": "operating.md#gates", "publish": "querying.md#the-file", "shards": "shards.md",
    "pretrain": "training.md#the-recipe", "retrain": "training.md#retraining", "benchmarks": "benchmarks.md#building",
}  # fmt: skip


def _grid(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    first, *others = ("| " + " | ".join(row) + " |\n" for row in (headings, *rows))
    return "".join([first, "|---" * (first.count("|") - 1) + "|\n", *others])


def _type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"list of {_type(kind.value_type)}"
    if pa.types.is_struct(kind):
        return f"({', '.join(field.name for field in kind)})"
    return {"string": "text", "int32": "integer", "int64": "integer", "date32[day]": "date"}.get(str(kind), str(kind))


def _column(table: Table, column: Column) -> tuple[str, ...]:
    name = f"**`{column.name}`**" if column.name in table.key else f"`{column.name}`"
    values = f" One of {', '.join(column.values)}." if column.values else ""
    target = f" See `{column.references}`." if column.references else ""
    return name, _type(column.type), f"{column.description}{values}{target}"


def _table(table: Table) -> str:
    rows = (_column(table, column) for column in table.columns)
    return f"\n### {table.name}\n\n{table.description}\n\n{_grid(('Column', 'Type', 'Meaning'), rows)}"


def _query(name: str, query: Query) -> str:
    rows = ((f"`{column}`", meaning) for column, meaning in query.columns.items())
    return f"\n### {name}\n\n{query.description}\n\n{_grid(('Column', 'Meaning'), rows)}"


def tables_page() -> str:
    macros = ((f"`{name}({one.parameters})`", one.description, f"`{one.example}`") for name, one in MACROS.items())
    parts = {
        "The graph": map(_table, TABLES.values()),
        "Measures": map(_table, MEASURES.values()),
        "Views": map(_query, VIEWS, VIEWS.values()),
        "Macros": ["\n", _grid(("Macro", "Gives", "Example"), macros)],
        "The file's own tables": [_table(ABOUT), _table(GUIDE), *map(_query, INDEXES, INDEXES.values())],
        "Training data": [_table(SHARD)],
    }
    return TABLES_OPENING + "".join(f"\n## {title}\n{''.join(some)}" for title, some in parts.items())


def _meanings(kind: type) -> dict[str, str]:
    """The string below each field."""
    (declared,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(declared, ast.ClassDef)
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in pairwise(declared.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _default(value: object) -> str:
    text = ",".join(value) if isinstance(value, tuple) else "" if value is None else str(value).lower()
    return text and f"`{text}`"


def settings_page() -> str:
    page = SETTINGS_OPENING
    for section, kind in SECTIONS.items():
        meanings, place = _meanings(kind), EXPLAINED_IN[section]
        rows = ((f"`{section}.{one.name}`", _default(one.default), meanings[one.name]) for one in fields(kind))
        page += f"\n## {section}\n\nSee [{place}]({place}).\n\n{_grid(('Key', 'Default', 'Meaning'), rows)}"
    return page


PAGES = {DOCS / "tables.md": tables_page, DOCS / "settings.md": settings_page}

if __name__ == "__main__":
    for file, make in PAGES.items():
        file.write_text(make(), encoding="utf-8")
