"""DuckDB over a snapshot's Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb

from graph.lake import Json, Snapshot
from graph.locations import Location, Remote
from graph.measures import MEASURES
from graph.schema import ADDED_COLUMNS, ADDED_TABLES, LONG, TABLES
from graph.tables import Column
from graph.transfers import on_disk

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
    """A table or column that is newer than the snapshot is there too, and is empty."""
    for name, table in (TABLES | MEASURES).items():
        if snapshot.table(name).is_dir():
            stored = connection.sql(f"FROM {parquet(snapshot.table(name))}").columns if name in ADDED_COLUMNS else []
            added = [column for column in table.columns if column.name in set(ADDED_COLUMNS.get(name, ())) - {*stored}]
            columns = ", ".join(["*", *_nulls(added)])
            connection.execute(f"CREATE {kind} {name} AS SELECT {columns} FROM {parquet(snapshot.table(name))}")
        elif name in ADDED_TABLES:
            columns = ", ".join(_nulls(table.columns))
            connection.execute(f"CREATE {kind} {name} AS SELECT {columns} WHERE false")


def _nulls(columns: Sequence[Column]) -> list[str]:
    return [f"NULL::{'BIGINT' if column.type == LONG else 'TEXT'} AS {column.name}" for column in columns]


def over_parquet(snapshot: Snapshot, scratch: Location | None = None) -> duckdb.DuckDBPyConnection:
    """A connection with a view of each table, also of a snapshot that is not published. It spills to `scratch`."""
    connection = connect(snapshot.path, scratch)
    add_views(connection, snapshot)
    return connection


def records(cursor: duckdb.DuckDBPyConnection) -> Iterator[Json]:
    names = [column[0] for column in cursor.description or ()]
    while rows := cursor.fetchmany(1024):
        yield from (dict(zip(names, row, strict=True)) for row in rows)
