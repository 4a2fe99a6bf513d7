"""Write the manual's reference pages for tables, settings and commands from the code: `python -m tools.references`."""

import argparse
import ast
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from oag.cli.main import build_parser
from oag.graph.duckdb.about import ABOUT
from oag.graph.duckdb.guide import GUIDE
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.duckdb.macros import MACROS
from oag.graph.duckdb.queries import Query
from oag.graph.duckdb.views import VIEWS
from oag.graph.schema.changes import CHANGES
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.metrics import METRIC_TABLES
from oag.graph.schema.tables import SHARD, TABLES
from oag.pipeline.settings import SECTIONS

DOCS = Path(__file__).parents[1] / "docs"
TABLES_OPENING = """# Tables

These are the tables, views and macros of `oag.duckdb`. Ids are positive integers below 2^53, and no two entities share
one, whatever their kind. A value that no source gives is null. Key columns are bold. `python -m tools.references`
generates this page from the declarations in `graph/`.
"""
SETTINGS_OPENING = """# Settings

Give settings in a TOML file with `--config FILE`, or one at a time with `--set SECTION.KEY=VALUE`, which overrides the
file. Paths in the file are relative to its folder:

```toml
corrections = "corrections.csv"
landing = "landing"

[sources]
mag = "dumps/mag"
aminer = ["dumps/oag", "dumps/citation-network"]

[shards]
min_papers = 5
```

`python -m tools.references` generates this page from the settings' classes.
"""
COMMANDS_OPENING = """# Commands

`oag COMMAND --help` prints the same text. The exit status is 0 on success, 1 on a failure, 2 for bad usage or input,
and 3 when a gate refuses a snapshot. `python -m tools.references` generates this page from the argument parser.
"""
EXPLAINED_IN = {
    "spark": "guides/run-on-a-cluster.md#prepare-the-cluster", "deliveries": "guides/run-monthly.md#deliver-the-dumps",
    "ingest": "concepts/ingest.md#bad-input", "merge": "concepts/ids.md", "check": "concepts/gates.md",
    "publish": "guides/query-the-graph.md#copy-the-file-or-use-another-client", "shards": "guides/write-shards.md",
    "pretrain": "guides/train-a-model.md", "retrain": "concepts/oag-bert.md#monthly-retraining",
    "benchmarks": "guides/run-benchmarks.md", "fetch": "guides/fetch-the-dumps.md",
}  # fmt: skip
"""The page of the manual that explains each section of the settings."""


def _markdown_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    first, *others = ("| " + " | ".join(row) + " |\n" for row in (headings, *rows))
    return "".join([first, "|---" * (first.count("|") - 1) + "|\n", *others])


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"list of {_type_name(kind.value_type)}"
    if pa.types.is_struct(kind):
        return f"({', '.join(field.name for field in kind)})"
    return {"string": "text", "int32": "integer", "int64": "integer", "date32[day]": "date"}.get(str(kind), str(kind))


def _column_row(table: Table, column: Column) -> tuple[str, ...]:
    name = f"**`{column.name}`**" if column.name in table.key else f"`{column.name}`"
    values = f" One of {', '.join(column.values)}." if column.values else ""
    target = f" See `{column.references}`." if column.references else ""
    return name, _type_name(column.type), f"{column.description}{values}{target}"


def _table_section(table: Table) -> str:
    rows = (_column_row(table, column) for column in table.columns)
    return f"\n### {table.name}\n\n{table.description}\n\n{_markdown_table(('Column', 'Type', 'Meaning'), rows)}"


def _query_section(name: str, query: Query) -> str:
    rows = ((f"`{column}`", meaning) for column, meaning in query.columns.items())
    return f"\n### {name}\n\n{query.description}\n\n{_markdown_table(('Column', 'Meaning'), rows)}"


def tables_page() -> str:
    macros = ((f"`{name}({m.parameters})`", m.description, f"`{m.example}`") for name, m in MACROS.items())
    parts = {
        "The graph": map(_table_section, TABLES.values()),
        "Metrics": map(_table_section, METRIC_TABLES.values()),
        "The change feed": [_table_section(CHANGES)],
        "Views": map(_query_section, VIEWS, VIEWS.values()),
        "Macros": ["\n", _markdown_table(("Macro", "Returns", "Example"), macros)],
        "Metadata and indexes": [
            _table_section(ABOUT),
            _table_section(GUIDE),
            *map(_query_section, INDEXES, INDEXES.values()),
        ],
        "Training data": ["\nThe shards are Parquet files, and are not in `oag.duckdb`.\n", _table_section(SHARD)],
    }
    return TABLES_OPENING + "".join(f"\n## {title}\n{''.join(sections)}" for title, sections in parts.items())


def _field_docstrings(settings_class: type) -> dict[str, str]:
    """Return the docstring below each field of a dataclass."""
    (declared,) = ast.parse(inspect.getsource(settings_class)).body
    assert isinstance(declared, ast.ClassDef)
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in pairwise(declared.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _default_text(value: object) -> str:
    text = ",".join(value) if isinstance(value, tuple) else "" if value is None else str(value).lower()
    return text and f"`{text}`"


def settings_page() -> str:
    page = SETTINGS_OPENING
    for section, settings_class in SECTIONS.items():
        meanings, link = _field_docstrings(settings_class), EXPLAINED_IN[section]
        title = (DOCS / link.partition("#")[0]).read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        rows = (
            (f"`{section}.{field.name}`", _default_text(field.default), meanings[field.name])
            for field in fields(settings_class)
        )
        page += f"\n## {section}\n\nSee [{title}](../{link}).\n\n{_markdown_table(('Key', 'Default', 'Meaning'), rows)}"
    return page


def _command_sections(command: argparse.ArgumentParser) -> Iterator[str]:
    """Yield a table of arguments for the command, or for each of its subcommands."""
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (section for child in action.choices.values() for section in _command_sections(child))
            return
    rows = [_argument_row(action) for action in command._actions if action.dest != "help"]
    yield f"\n## {command.prog}\n\n{command.description}\n\n{_markdown_table(('Argument', 'Meaning'), rows)}"


def _argument_row(action: argparse.Action) -> tuple[str, str]:
    value = "" if action.nargs == 0 else action.metavar or ",".join(action.choices or [action.dest.upper()])
    usage = " ".join([*action.option_strings, str(value)]).strip()
    is_required = action.required and action.nargs != "*"  # Python 3.11 marks these as required, but accepts none.
    return f"`{usage}`" + (" (required)" if is_required else ""), action.help or ""


def commands_page() -> str:
    return COMMANDS_OPENING + "".join(_command_sections(build_parser()))


PAGES = {
    DOCS / "reference/tables.md": tables_page,
    DOCS / "reference/settings.md": settings_page,
    DOCS / "reference/commands.md": commands_page,
}

if __name__ == "__main__":
    for file, make in PAGES.items():
        file.write_text(make(), encoding="utf-8")
