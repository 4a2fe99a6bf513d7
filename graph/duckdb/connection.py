"""Connect DuckDB to a snapshot's Parquet files, whether they are local or remote."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, Remote
from oag.graph.lake.transfers import local_scratch
from oag.graph.schema.catalogue import ADDED_COLUMNS, ADDED_TABLES, SNAPSHOT_TABLES
from oag.graph.schema.declaration import Column

DISABLE_DOWNLOADS = "SET autoinstall_known_extensions = false"


def sql_literal(text: object) -> str:
    """Quote the text as an SQL string, for statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def parquet_sql(folder: Location) -> str:
    """Return SQL that reads a folder of Parquet files. DuckDB treats a path as a glob, so `*?[` are escaped."""
    path = "".join(f"[{character}]" if character in "*?[" else character for character in str(folder))
    return f"read_parquet({sql_literal(path + '/*.parquet')}, hive_partitioning = false)"


def connect(folder: Location, scratch: Location | None = None, file: str | Path = ":memory:") -> DuckDBPyConnection:
    """Open a database that can read the files under `folder`, and that spills to a local `scratch` folder.

    Remote files are read through pyarrow, so no DuckDB extension is needed.
    """
    db = duckdb.connect(file, config={"temp_directory": str(local_scratch(scratch))} if scratch else {})
    db.execute(f"{DISABLE_DOWNLOADS}; SET enable_progress_bar = false")
    if isinstance(folder, Remote) and not db.filesystem_is_registered("s3"):  # `RemoteFiles` has that name.
        from oag.graph.lake.duckdb_files import RemoteFiles

        db.register_filesystem(RemoteFiles())
    return db


def add_views(
    db: DuckDBPyConnection, snapshot: Snapshot, kind: str = "VIEW", names: Iterable[str] = SNAPSHOT_TABLES
) -> None:
    """Create a `VIEW`, `TEMP VIEW` or `TABLE` (as `kind` says) for each of the snapshot's tables, or those `names`."""
    for name in names:
        source = parquet_sql(snapshot.table(name)) if snapshot.table(name).is_dir() else None
        if source or name in ADDED_TABLES:
            db.execute(f"CREATE {kind} {name} AS {with_added_columns(db, name, source)}")


def with_added_columns(db: DuckDBPyConnection, name: str, source: str | None) -> str:
    """Return a query for the table `name`, read from `source`, that also works on a snapshot of release 8b17508.

    The columns that such a snapshot lacks are null. A table that it lacks (`source` is None) is empty.
    """
    if source is None:
        return f"SELECT {', '.join(_null_columns(db, SNAPSHOT_TABLES[name].columns))} WHERE false"
    if name not in ADDED_COLUMNS:
        return f"FROM {source}"
    missing = set(ADDED_COLUMNS[name]) - set(db.sql(f"FROM {source}").columns)
    added = [column for column in SNAPSHOT_TABLES[name].columns if column.name in missing]
    return f"SELECT {', '.join(['*', *_null_columns(db, added)])} FROM {source}"


def _null_columns(db: DuckDBPyConnection, columns: Sequence[Column]) -> list[str]:
    """Return a SELECT expression for each column that fills it with nulls, such as `NULL::VARCHAR AS "city"`."""
    if not columns:
        return []
    empty = db.from_arrow(pa.schema([(column.name, column.type) for column in columns]).empty_table())
    return [f'NULL::{sql_type} AS "{name}"' for name, sql_type in zip(empty.columns, empty.types, strict=True)]


def open_parquet(snapshot: Snapshot, scratch: Location | None = None) -> DuckDBPyConnection:
    """Open a connection with a view of each table's Parquet files. The snapshot need not be published."""
    db = connect(snapshot.path, scratch)
    add_views(db, snapshot)
    return db


def fetch_dicts(cursor: DuckDBPyConnection) -> Iterator[Json]:
    """Yield the rows of an executed query as dictionaries."""
    names = [column[0] for column in cursor.description or ()]
    while rows := cursor.fetchmany(1024):
        yield from (dict(zip(names, row, strict=True)) for row in rows)


def fetch_count(db: DuckDBPyConnection, statement: str) -> int:
    """Run a statement that returns one number, such as a count or a `COPY`."""
    return int(db.execute(statement).fetchall()[0][0])
