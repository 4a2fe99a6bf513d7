"""One Parquet or CSV file for each table."""

from pathlib import Path

import duckdb

from oag.graph.duckdb.connection import literal
from oag.graph.export.spreadsheets import as_text_sql
from oag.graph.export.subgraph import tables
from oag.graph.lake.layout import Json
from oag.graph.schema.declaration import Table
from oag.progress import note, step

SHEET_ROWS = 2**20
BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel does not read a CSV file as UTF-8."""
PARQUET = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 50000"


def copy(db: duckdb.DuckDBPyConnection, query: str, file: Path, options: str = PARQUET) -> int:
    """Write the query's rows, and count them."""
    return int(db.execute(f"COPY ({query}) TO {literal(file)} ({options})").fetchall()[0][0])


def write_parquet(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    files = {}
    for table in tables(db):
        name = f"{table.name}.parquet"
        with step(name):
            files[name] = copy(db, f"FROM {_in_order(table)}", folder / name)
    return {"files": files}


def write_csv(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    files = {}
    for table in tables(db):
        name, rows = f"{table.name}.csv", db.sql(f"FROM kept_{table.name}")
        types = dict(zip(rows.columns, map(str, rows.types), strict=True))
        cells = [
            f'{_cell(column, kind)} AS "{BYTE_ORDER_MARK * (place == 0)}{column}"'
            for place, (column, kind) in enumerate(types.items())
        ]
        # A quote before the first heading would come before the mark too.
        texts = ", ".join(f'"{column}"' for column in rows.columns[1:] if types[column] == "VARCHAR")
        options = "FORMAT csv, HEADER" + (f", FORCE_QUOTE ({texts})" if texts else "")
        with step(name):
            files[name] = copy(db, f"SELECT {', '.join(cells)} FROM {_in_order(table)}", folder / name, options)
        if files[name] >= SHEET_ROWS:
            note(f"  {name} has {files[name]:,} rows, and a spreadsheet opens only the first {SHEET_ROWS - 1:,}")
    return {"files": files}


def _in_order(table: Table) -> str:
    order = ", ".join(f'kept."{column}"' for column in table.key or table.names)
    return f"kept_{table.name} kept ORDER BY {order}"


def _cell(column: str, kind: str) -> str:
    value = f'kept."{column}"'
    return f"to_json({value})" if kind.endswith("[]") else as_text_sql(value) if kind == "VARCHAR" else value
