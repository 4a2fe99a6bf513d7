"""A snapshot in DuckDB: writing `oag.duckdb`, and opening it."""

from pathlib import Path
from uuid import uuid4

import duckdb

from graph.errors import InputError
from graph.lake import Snapshot
from graph.locations import Location, Remote
from graph.schema import TABLES
from graph.transfers import on_disk, staged

OLDEST_READER = "v1.0.0"
OFFLINE = "SET autoinstall_known_extensions = false"


def literal(text: object) -> str:
    """For the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def pattern(path: Location) -> str:
    """DuckDB reads a file's name as a glob."""
    return "".join(f"[{character}]" if character in "*?[" else character for character in str(path))


def parquet(folder: Location) -> str:
    """SQL that reads a folder of Parquet files, whatever characters its path holds."""
    return f"read_parquet({literal(pattern(folder) + '/*.parquet')}, hive_partitioning = false)"


def connect(
    lake: Location, scratch: Location | None = None, file: str | Path = ":memory:"
) -> duckdb.DuckDBPyConnection:
    """A connection that reads the store of `lake`, through pyarrow and with no extension. It spills to a local disk."""
    connection = duckdb.connect(file, config={"temp_directory": str(on_disk(scratch))} if scratch else {})
    connection.execute(f"{OFFLINE}; SET enable_progress_bar = false")
    if isinstance(lake, Remote) and not connection.filesystem_is_registered(lake.scheme):
        from fsspec.implementations.arrow import ArrowFSWrapper

        connection.register_filesystem(ArrowFSWrapper(lake.store, skip_instance_cache=True))
    return connection


def add_views(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, kind: str = "VIEW") -> None:
    for name in TABLES:
        if snapshot.table(name).is_dir():
            connection.execute(f"CREATE {kind} {name} AS FROM {parquet(snapshot.table(name))}")


def _add_comments(connection: duckdb.DuckDBPyConnection, kind: str) -> None:
    """On what is there, since an older snapshot may lack a table or a column."""
    there = set(connection.execute("SELECT table_name, column_name FROM duckdb_columns()").fetchall())
    for table in TABLES.values():
        columns = [column for column in table.columns if (table.name, column.name) in there]
        if columns:
            connection.execute(f"COMMENT ON {kind} {table.name} IS {literal(table.description)}")
        for column in columns:
            connection.execute(f'COMMENT ON COLUMN {table.name}."{column.name}" IS {literal(column.description)}')


def over_parquet(snapshot: Snapshot, scratch: Location | None = None) -> duckdb.DuckDBPyConnection:
    """A connection with a view of each table, also of a snapshot that is not published. It spills to `scratch`."""
    connection = connect(snapshot.path, scratch)
    add_views(connection, snapshot)
    return connection


def write_database(snapshot: Snapshot, copy: bool) -> None:
    kind = "TABLE" if copy else "VIEW"
    with staged(snapshot.path) as folder:
        draft = (folder / snapshot.database.name).with_suffix(".draft")
        for leftover in (draft, draft.with_suffix(".draft.wal")):
            leftover.unlink(missing_ok=True)
        with connect(snapshot.path) as connection:
            options = f"TYPE duckdb, STORAGE_VERSION '{OLDEST_READER}'"
            connection.execute(f"ATTACH {literal(draft)} AS oag ({options}); USE oag")
            add_views(connection, snapshot, kind)
            _add_comments(connection, kind)
        draft.replace(folder / snapshot.database.name)


def open_database(snapshot: Snapshot) -> duckdb.DuckDBPyConnection:
    """Read-only, so that any number of readers can share it. In a store, a query fetches only the Parquet it needs."""
    try:
        if isinstance(snapshot.database, Remote):
            connection = over_parquet(snapshot, snapshot.path / uuid4().hex)
            _add_comments(connection, "VIEW")
            return connection
        connection = duckdb.connect(snapshot.database, read_only=True)
    except duckdb.Error as error:
        raise InputError(f"{snapshot.database} cannot be opened: {str(error).splitlines()[0]}") from None
    connection.execute(OFFLINE)
    if (snapshot.manifest or {}).get("database") == "views":
        add_views(connection, snapshot, "TEMP VIEW")  # The stored views name the place where the lake then was.
    return connection
