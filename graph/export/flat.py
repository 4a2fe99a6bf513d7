"""Export each table as one Parquet or CSV file."""

from pathlib import Path

import duckdb

from oag.graph.duckdb.connection import fetch_count, sql_literal
from oag.graph.export.spreadsheets import escape_formula_sql
from oag.graph.lake.layout import Json
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.declaration import Table
from oag.progress import info, step

MAX_SPREADSHEET_ROWS = 2**20
BYTE_ORDER_MARK = "\ufeff"
"""Without this at its start, Excel does not read a CSV file as UTF-8."""
PARQUET_OPTIONS = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 50000"


def copy_to_file(db: duckdb.DuckDBPyConnection, query: str, file: Path, options: str = PARQUET_OPTIONS) -> int:
    """Write the query's rows to the file, and return their number."""
    return fetch_count(db, f"COPY ({query}) TO {sql_literal(file)} ({options})")


def write_parquet(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    """Write a Parquet file for each table, and return the row counts for the manifest."""
    files = {}
    for table in SNAPSHOT_TABLES.values():
        name = f"{table.name}.parquet"
        with step(name):
            files[name] = copy_to_file(db, sorted_rows_sql(table), folder / name)
    return {"files": files}


def write_csv(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    """Write a CSV file for each table, in a form that a spreadsheet opens safely, and return the row counts."""
    files = {}
    for table in SNAPSHOT_TABLES.values():
        name, relation = f"{table.name}.csv", db.sql(f"FROM kept_{table.name}")
        types = dict(zip(relation.columns, map(str, relation.types), strict=True))
        cells = ", ".join(
            f'{_cell_sql(column, sql_type)} AS "{BYTE_ORDER_MARK if index == 0 else ""}{column}"'
            for index, (column, sql_type) in enumerate(types.items())
        )
        # Text columns are always quoted, except the first: a quote there would come before the byte order mark.
        quoted = ", ".join(f'"{column}"' for column in relation.columns[1:] if types[column] == "VARCHAR")
        options = "FORMAT csv, HEADER" + (f", FORCE_QUOTE ({quoted})" if quoted else "")
        with step(name):
            files[name] = rows = copy_to_file(db, f"SELECT {cells} {sorted_rows_sql(table)}", folder / name, options)
        if rows >= MAX_SPREADSHEET_ROWS:
            info(f"  {name} has {rows:,} rows, and a spreadsheet opens only the first {MAX_SPREADSHEET_ROWS - 1:,}")
    return {"files": files}


def sorted_rows_sql(table: Table) -> str:
    """Return the FROM and ORDER BY clauses that read the table's exported rows in key order."""
    order = ", ".join(f'kept."{column}"' for column in table.key or table.names)
    return f"FROM kept_{table.name} kept ORDER BY {order}"


def _cell_sql(column: str, sql_type: str) -> str:
    """Return SQL for a column's CSV cell: a list becomes JSON, and text is kept from being run as a formula."""
    value = f'kept."{column}"'
    if sql_type.endswith("[]"):
        return f"to_json({value})"
    return escape_formula_sql(value) if sql_type == "VARCHAR" else value
