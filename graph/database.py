"""A snapshot in DuckDB: writing `oag.duckdb`, and opening it."""

from pathlib import Path

import duckdb

from graph.errors import InputError
from graph.lake import Snapshot
from graph.schema import TABLES

OLDEST_READER = "v1.0.0"
OFFLINE = "SET autoinstall_known_extensions = false"


def literal(text: object) -> str:
    """For the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def pattern(path: Path) -> str:
    """DuckDB reads a file's name as a glob."""
    return "".join(f"[{character}]" if character in "*?[" else character for character in str(path))


def parquet(folder: Path) -> str:
    """SQL that reads a folder of Parquet files, whatever characters its path holds."""
    return f"read_parquet({literal(pattern(folder) + '/*.parquet')}, hive_partitioning = false)"


def add_views(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, kind: str = "VIEW") -> None:
    for name in TABLES:
        if snapshot.table(name).is_dir():
            connection.execute(f"CREATE {kind} {name} AS FROM {parquet(snapshot.table(name))}")


def over_parquet(snapshot: Snapshot, scratch: Path | None = None) -> duckdb.DuckDBPyConnection:
    """A connection with a view of each table, also of a snapshot that is not published. It spills to `scratch`."""
    connection = duckdb.connect(config={"temp_directory": str(scratch)} if scratch else {})
    connection.execute(f"{OFFLINE}; SET enable_progress_bar = false")
    add_views(connection, snapshot)
    return connection


def write_database(snapshot: Snapshot, copy: bool) -> None:
    draft = snapshot.database.with_suffix(".draft")
    for leftover in (draft, draft.with_suffix(".draft.wal")):
        leftover.unlink(missing_ok=True)
    kind = "TABLE" if copy else "VIEW"
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"ATTACH {literal(draft)} AS oag (TYPE duckdb, STORAGE_VERSION '{OLDEST_READER}'); USE oag")
        add_views(connection, snapshot, kind)
        for table in TABLES.values():
            connection.execute(f"COMMENT ON {kind} {table.name} IS {literal(table.description)}")
            for column in table.columns:
                connection.execute(f'COMMENT ON COLUMN {table.name}."{column.name}" IS {literal(column.description)}')
    draft.replace(snapshot.database)


def open_database(snapshot: Snapshot) -> duckdb.DuckDBPyConnection:
    """Read-only, so that any number of readers can share it."""
    try:
        connection = duckdb.connect(snapshot.database, read_only=True)
    except duckdb.Error as error:
        raise InputError(f"{snapshot.database} cannot be opened: {str(error).splitlines()[0]}") from None
    connection.execute(OFFLINE)
    if (snapshot.manifest or {}).get("database") == "views":
        add_views(connection, snapshot, "TEMP VIEW")  # The stored views name the place where the lake then was.
    return connection
