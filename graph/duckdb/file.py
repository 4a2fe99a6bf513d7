"""Writing `oag.duckdb`, and opening it."""

from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa

from oag.errors import InputError
from oag.graph.duckdb.about import ABOUT, about
from oag.graph.duckdb.connection import OFFLINE, add_views, connect, literal, over_parquet, with_added_columns
from oag.graph.duckdb.guide import GUIDE, guide
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.duckdb.macros import MACROS
from oag.graph.duckdb.queries import Query
from oag.graph.duckdb.views import UNMEASURED_FAMILIES, VIEWS
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, Remote
from oag.graph.lake.transfers import staged
from oag.graph.schema.metrics import FAMILIES, MEASURES
from oag.graph.schema.tables import ADDED_COLUMNS, ADDED_TABLES, TABLES

OLDEST_READER = "v1.0.0"
SORT_MB_PER_THREAD = 750
Connection = duckdb.DuckDBPyConnection


def write_database(snapshot: Snapshot, manifest: Json, scratch: Location | None = None) -> None:
    """The indexes are always stored in the file. Sorting them spills to `scratch`."""
    with staged(snapshot.path) as folder:
        draft = (folder / snapshot.database.name).with_suffix(".draft")
        for leftover in (draft, draft.with_suffix(".draft.wal")):
            leftover.unlink(missing_ok=True)
        with connect(snapshot.path, scratch) as db:
            ((threads,),) = db.execute("SELECT current_setting('threads')").fetchall()
            db.execute(f"SET memory_limit = '{max(threads, 2) * SORT_MB_PER_THREAD}MiB'")
            db.execute(f"ATTACH {literal(draft)} AS oag (TYPE duckdb, STORAGE_VERSION '{OLDEST_READER}'); USE oag")
            add_views(db, snapshot, "TABLE" if manifest["database"] == "tables" else "VIEW")
            for name, index in INDEXES.items():
                db.execute(f"CREATE TABLE {name} AS {_named(index)} ORDER BY ALL")
            _furnish(db, about(snapshot.name, manifest))
        draft.replace(folder / snapshot.database.name)


def open_database(snapshot: Snapshot) -> Connection:
    """Read-only, so that any number of readers can share it. In a store, a query fetches only the Parquet it needs."""
    manifest = snapshot.manifest or {}
    try:
        if isinstance(snapshot.database, Remote):
            return _furnish(over_parquet(snapshot, snapshot.path / uuid4().hex), about(snapshot.name, manifest))
        db = _read_only(snapshot.database)
        if manifest.get("database") != "views":
            return _up_to_date(db, about(snapshot.name, manifest))
        add_views(db, snapshot, "TEMP VIEW")  # The stored views name the place where the lake then was.
        return _furnish(db, about(snapshot.name, manifest), is_temporary=True)
    except duckdb.Error as error:
        raise _unopened(snapshot.database, error) from None


def open_file(file: Path) -> Connection:
    """One that may have been carried away from its lake."""
    if Snapshot(file.resolve().parent).manifest and file.name == Snapshot(file.parent).database.name:
        return open_database(Snapshot(file.resolve().parent))
    kinds = _kinds(db := _read_only(file))
    if "papers" not in kinds:
        db.close()
        raise InputError(f"{file} has no table papers, so it is not a snapshot")
    account = db.table(ABOUT.name).to_arrow_table() if ABOUT.name in kinds else ABOUT.arrow.empty_table()
    return _up_to_date(db, account) if kinds["papers"] == "TABLE" else db


def _up_to_date(db: Connection, account: pa.Table) -> Connection:
    """Give a file of an earlier release the newer tables, columns, views and macros, for this connection only."""
    kinds = _kinds(db)
    if kinds.keys() >= set(ADDED_TABLES):
        return db
    ((catalog,),) = db.execute("""SELECT '"' || replace(current_database(), '"', '""') || '"'""").fetchall()
    for name in (*ADDED_TABLES, *ADDED_COLUMNS):
        rows = with_added_columns(db, name, f"{catalog}.main.{name}" if name in kinds else None)
        db.execute(f"CREATE TEMP VIEW {name} AS {rows}")
    return _furnish(db, account, is_temporary=True)


def _read_only(file: Path) -> Connection:
    try:
        return duckdb.connect(file, read_only=True).execute(OFFLINE)
    except duckdb.Error as error:
        raise _unopened(file, error) from None


def _unopened(file: Location, error: Exception) -> InputError:
    return InputError(f"{file} cannot be opened: {str(error).splitlines()[0]}")


def _kinds(db: Connection, only_temporary: bool = False) -> dict[str, str]:
    found = db.execute("""
        SELECT table_name, 'TABLE', temporary FROM duckdb_tables()
        UNION ALL SELECT view_name, 'VIEW', temporary FROM duckdb_views() WHERE NOT internal ORDER BY 3
    """).fetchall()
    return {name: kind for name, kind, temporary in found if temporary or not only_temporary}


def _named(query: Query) -> str:
    return f"FROM ({query.sql}) AS named({', '.join(query.columns)})"


def _furnish(db: Connection, account: pa.Table, is_temporary: bool = False) -> Connection:
    """A view stands in for an index that is not there, and for `families` in a snapshot without measures."""
    there, lasting = _kinds(db), "TEMP" * is_temporary
    stand_ins = {FAMILIES.name: UNMEASURED_FAMILIES} | {name: _named(index) for name, index in INDEXES.items()}
    views = {name: sql for name, sql in stand_ins.items() if name not in there}
    for name, sql in (views | {name: _named(view) for name, view in VIEWS.items()}).items():
        db.execute(f"CREATE {lasting} VIEW {name} AS {sql}")
    for name, macro in MACROS.items():
        db.execute(f"CREATE {lasting} MACRO {name}({macro.parameters}) AS {macro.sql}")
        kind = "MACRO TABLE" if macro.sql.startswith("TABLE") else "MACRO"
        db.execute(f"COMMENT ON {kind} {name} IS {literal(macro.description)}")
    for table, rows in ((ABOUT, account), (GUIDE, guide())):
        db.register("given", rows).execute(f"CREATE {lasting} TABLE {table.name} AS FROM given").unregister("given")
    _add_comments(db, _kinds(db, is_temporary))
    return db


def _add_comments(db: Connection, kinds: dict[str, str]) -> None:
    """On what is there, since an older snapshot may lack a table or a column."""
    there = set(db.execute("SELECT table_name, column_name FROM duckdb_columns()").fetchall())
    tables = (*TABLES.values(), *MEASURES.values(), ABOUT, GUIDE)
    comments = {
        one.name: (one.description, {column.name: column.description for column in one.columns}) for one in tables
    }
    comments |= {name: (one.description, one.columns) for name, one in (INDEXES | VIEWS).items()}
    statements = []
    for name in comments.keys() & kinds.keys():
        description, columns = comments[name]
        statements.append(f"COMMENT ON {kinds[name]} {name} IS {literal(description)}")
        statements += [
            f'COMMENT ON COLUMN {name}."{column}" IS {literal(text)}'
            for column, text in columns.items()
            if (name, column) in there
        ]
    db.execute("; ".join(statements))
