"""DuckDB over a snapshot's Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb

from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, Remote
from oag.graph.lake.transfers import on_disk
from oag.graph.schema.declaration import Column
from oag.graph.schema.metrics import MEASURES
from oag.graph.schema.tables import ADDED_COLUMNS, ADDED_TABLES, LONG, TABLES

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
    for name in TABLES | MEASURES:
        source = parquet(snapshot.table(name)) if snapshot.table(name).is_dir() else None
        if source or name in ADDED_TABLES:
            connection.execute(f"CREATE {kind} {name} AS {with_added_columns(connection, name, source)}")


def with_added_columns(connection: duckdb.DuckDBPyConnection, name: str, source: str | None) -> str:
    """SQL for a table's rows in `source`, with nulls for the columns that are newer. Without a source it has none."""
    if source is None:
        return f"SELECT {', '.join(_nulls(TABLES[name].columns))} WHERE false"
    if name not in ADDED_COLUMNS:
        return f"FROM {source}"
    absent = set(ADDED_COLUMNS[name]) - set(connection.sql(f"FROM {source}").columns)
    added = [column for column in TABLES[name].columns if column.name in absent]
    return f"SELECT {', '.join(['*', *_nulls(added)])} FROM {source}"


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
