"""Write and open `oag.duckdb`, the file through which users query a snapshot.

The file contains either a copy of the tables or, for a large snapshot, views of its Parquet files. In both cases it
also contains the indexes, views and macros, the tables `about` and `guide`, and a comment on each of these. If Spark
computed the indexes, the file has a copy or views of their Parquet files, as it has for the tables.
"""

from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import duckdb
import pyarrow as pa

from oag.errors import InputError
from oag.graph.duckdb import connection
from oag.graph.duckdb.about import ABOUT, about_rows
from oag.graph.duckdb.guide import GUIDE, guide_rows
from oag.graph.duckdb.index_files import add_index_files, index_folder, write_index_files
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.duckdb.macros import MACROS
from oag.graph.duckdb.views import VIEWS
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, Remote, remove_tree
from oag.graph.lake.transfers import staging_folder
from oag.graph.schema.catalogue import ADDED_COLUMNS, ADDED_TABLES, SNAPSHOT_TABLES

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

STORAGE_VERSION = "v1.0.0"
"""The oldest version of DuckDB that must be able to read the file."""
SORT_MB_PER_THREAD = 750
Connection = duckdb.DuckDBPyConnection


def write_database(
    snapshot: Snapshot, manifest: Json, scratch: Location | None = None, spark: "SparkSession | None" = None
) -> None:
    """Write the snapshot's `oag.duckdb` atomically, with indexes of the tables as they are.

    With a session, Spark computes the indexes. Otherwise DuckDB does, and sorting them spills to `scratch`.
    """
    if spark:
        write_index_files(spark, snapshot)
    with staging_folder(snapshot.path) as folder:
        draft = (folder / snapshot.database.name).with_suffix(".draft")
        for leftover in (draft, draft.with_suffix(".draft.wal")):
            leftover.unlink(missing_ok=True)
        with connection.connect(snapshot.path, scratch) as db:
            ((threads,),) = db.execute("SELECT current_setting('threads')").fetchall()
            db.execute(f"SET memory_limit = '{max(threads, 2) * SORT_MB_PER_THREAD}MiB'")
            options = f"TYPE duckdb, STORAGE_VERSION '{STORAGE_VERSION}'"
            db.execute(f"ATTACH {connection.sql_literal(draft)} AS oag ({options}); USE oag")
            kind = "TABLE" if manifest["database"] == "tables" else "VIEW"
            connection.add_views(db, snapshot, kind)
            if spark:
                add_index_files(db, snapshot, kind)
            else:
                for name, index in INDEXES.items():
                    db.execute(f"CREATE TABLE {name} AS {index.named_sql} ORDER BY ALL")
            _add_views_and_macros(db, about_rows(snapshot.name, manifest))
        draft.replace(folder / snapshot.database.name)
    if not spark:  # Index files from before a purge would still contain the words that were taken down.
        remove_tree(index_folder(snapshot))


def open_database(snapshot: Snapshot) -> Connection:
    """Open a published snapshot read-only, so that any number of readers can share it.

    A remote snapshot's file is not downloaded. Its views are created in memory, and a query fetches only what it needs.
    """
    manifest = snapshot.manifest or {}
    about = about_rows(snapshot.name, manifest)
    try:
        if isinstance(snapshot.database, Remote):
            add_index_files(db := connection.open_parquet(snapshot, snapshot.path / uuid4().hex), snapshot)
            return _add_views_and_macros(db, about)
        db = _open_read_only(snapshot.database)
        if manifest.get("database") != "views":
            return _upgrade_connection(db, about)
        # The stored views have absolute paths, and the lake may have moved.
        connection.add_views(db, snapshot, "TEMP VIEW")
        add_index_files(db, snapshot, "TEMP VIEW")
        return _add_views_and_macros(db, about, is_temporary=True)
    except duckdb.Error as error:
        raise _open_error(snapshot.database, error) from None


def open_file(file: Path) -> Connection:
    """Open an `oag.duckdb` file read-only. It may be in its lake, or be a copy that is kept elsewhere."""
    snapshot = Snapshot(file.resolve().parent)
    if snapshot.manifest and file.name == snapshot.database.name:
        return open_database(snapshot)
    relations = _relations(db := _open_read_only(file))
    if missing := [name for name in ("papers", ABOUT.name) if name not in relations]:
        db.close()
        raise InputError(f"{file} has no table {missing[0]}, so it is not a snapshot")
    return _upgrade_connection(db, db.table(ABOUT.name).to_arrow_table()) if relations["papers"] == "TABLE" else db


def _upgrade_connection(db: Connection, about: pa.Table) -> Connection:
    """Give a file from oag's first release the newer tables, columns, views and macros, for this connection only."""
    relations = _relations(db)
    if relations.keys() >= set(ADDED_TABLES):
        return db
    # Each temporary view hides the stored table of its name, so it must read that table by its full, quoted name.
    ((catalog,),) = db.execute("""SELECT '"' || replace(current_database(), '"', '""') || '"'""").fetchall()
    for name in (*ADDED_TABLES, *ADDED_COLUMNS):
        query = connection.with_added_columns(db, name, f"{catalog}.main.{name}" if name in relations else None)
        db.execute(f"CREATE TEMP VIEW {name} AS {query}")
    return _add_views_and_macros(db, about, is_temporary=True)


def _open_read_only(file: Path) -> Connection:
    try:
        return duckdb.connect(file, read_only=True).execute(connection.DISABLE_DOWNLOADS)
    except duckdb.Error as error:
        raise _open_error(file, error) from None


def _open_error(file: Location, error: Exception) -> InputError:
    """Return the one-line error that tells the user why DuckDB could not open the file."""
    return InputError(f"{file} cannot be opened: {str(error).splitlines()[0]}")


def _relations(db: Connection, only_temporary: bool = False) -> dict[str, str]:
    """Map the name of each table and view to `TABLE` or `VIEW`. A temporary one hides a stored one of the same name."""
    rows = db.execute("""
        SELECT table_name, 'TABLE', temporary FROM duckdb_tables()
        UNION ALL SELECT view_name, 'VIEW', temporary FROM duckdb_views() WHERE NOT internal ORDER BY 3
    """).fetchall()
    return {name: kind for name, kind, temporary in rows if temporary or not only_temporary}


def _add_views_and_macros(db: Connection, about: pa.Table, is_temporary: bool = False) -> Connection:
    """Create the views, the macros, the tables `about` and `guide`, and the comments. Return the connection.

    An index that is not stored becomes a view. A remote snapshot without index files needs this for all its indexes,
    and a file of release 8b17508 for the newer ones.
    """
    existing, temp = _relations(db), "TEMP" if is_temporary else ""
    missing_indexes = {name: index for name, index in INDEXES.items() if name not in existing}
    for name, view in (missing_indexes | VIEWS).items():
        db.execute(f"CREATE {temp} VIEW {name} AS {view.named_sql}")
    for name, macro in MACROS.items():
        db.execute(f"CREATE {temp} MACRO {name}({macro.parameters}) AS {macro.sql}")
        kind = "MACRO TABLE" if macro.sql.startswith("TABLE") else "MACRO"
        db.execute(f"COMMENT ON {kind} {name} IS {connection.sql_literal(macro.description)}")
    for table, rows in ((ABOUT, about), (GUIDE, guide_rows())):
        db.register("arrow", rows).execute(f"CREATE {temp} TABLE {table.name} AS FROM arrow").unregister("arrow")
    _add_comments(db, _relations(db, is_temporary))
    return db


def _add_comments(db: Connection, relations: dict[str, str]) -> None:
    """Store the declared descriptions of `relations`, and of their columns, as comments."""
    comments = {name: (query.description, query.columns) for name, query in (INDEXES | VIEWS).items()}
    for table in (*SNAPSHOT_TABLES.values(), ABOUT, GUIDE):
        comments[table.name] = table.description, {column.name: column.description for column in table.columns}
    statements = []
    for name in comments.keys() & relations.keys():
        description, columns = comments[name]
        statements.append(f"COMMENT ON {relations[name]} {name} IS {connection.sql_literal(description)}")
        for column, text in columns.items():
            statements.append(f'COMMENT ON COLUMN {name}."{column}" IS {connection.sql_literal(text)}')
    db.execute("; ".join(statements))
