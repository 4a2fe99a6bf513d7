"""Export only what changed since another snapshot, as ids whose rows to delete and the rows to insert in their place.

Each row belongs to one id, in its table's `owner_column`. If any of an id's rows differ, all of them are replaced. So
nothing but ids is taken from the other snapshot, and the keys of deleted rows cannot reveal what was taken down.
"""

from pathlib import Path

import duckdb

from oag.errors import InputError
from oag.graph.duckdb.connection import parquet_sql, with_added_columns
from oag.graph.export.flat import copy_to_file, write_parquet
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.changes import PURGED_IDS, owner_column
from oag.graph.schema.declaration import Table
from oag.graph.schema.metrics import METRIC_TABLES
from oag.progress import step

DELETE_FOLDER, SCRIPT = "delete", "apply.sql"


def create_changed_views(db: duckdb.DuckDBPyConnection, since: Snapshot) -> None:
    """Create for each table a table `stale_TABLE` of the ids whose rows differ, and a view `kept_TABLE` of their rows.

    A table whose rows belong to no id is kept whole.
    """
    was_purged = _add_purged_ids(db, since)
    for name in SNAPSHOT_TABLES:
        source = parquet_sql(since.table(name)) if since.table(name).is_dir() else None
        db.execute(f"CREATE VIEW earlier_{name} AS {with_added_columns(db, name, source)}")
    for name, table in SNAPSHOT_TABLES.items():
        if not (owner := owner_column(table)):
            db.execute(f"CREATE VIEW kept_{name} AS FROM {name}")
            continue
        ids = [_differing_ids_sql(table, owner.name)]
        if was_purged and name in METRIC_TABLES:  # A purge recomputes them, so any row may have had other values.
            entities = owner.references or name
            ids += [f"SELECT {owner.name} FROM {side}" for side in (entities, f"earlier_{entities}")]
            ids += [f"SELECT id FROM {PURGED_IDS.name} WHERE table_name = '{entities}'"]
        elif was_purged:
            ids += [f"SELECT id FROM {PURGED_IDS.name} WHERE table_name = '{name}'"]
        with step(f"comparing {name}"):
            db.execute(f"CREATE TABLE stale_{name} AS {' UNION '.join(ids)}")
        db.execute(f"CREATE VIEW kept_{name} AS FROM {name} SEMI JOIN stale_{name} USING ({owner.name})")


def _add_purged_ids(db: duckdb.DuckDBPyConnection, since: Snapshot) -> bool:
    """Add a view of the ids whose rows a purge changed in the snapshot, and return whether there are any.

    A copy that was exported before the purge differs from the snapshot in those rows, so they are always replaced.
    """
    is_stored = since.purged_ids.is_dir()
    purges = (since.manifest or {}).get("purges", {}).values()
    if any(purge["held"] and not (purge.get("ids_recorded") and is_stored) for purge in purges):
        raise InputError(f"--since {since.name}: it was purged, and has no record of the rows that changed: export all")
    if is_stored:
        db.execute(f"CREATE VIEW {PURGED_IDS.name} AS FROM {parquet_sql(since.purged_ids)}")
    return is_stored


def _differing_ids_sql(table: Table, owner: str) -> str:
    """Return a query for the ids that own a row which only one of the snapshots has. Rows are compared by digest."""
    content = f"md5_number(to_json(struct_pack({', '.join(table.names)}))::TEXT)"
    both = " UNION ALL ".join(
        f"SELECT {owner}, {content} AS content, {sign} AS sign FROM {side}"
        for side, sign in ((f"earlier_{table.name}", -1), (table.name, 1))
    )
    return f"SELECT DISTINCT {owner} FROM ({both}) GROUP BY {owner}, content HAVING sum(sign) != 0"


def write_incremental(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    """Write the rows to insert, the ids to delete and the script that applies both. Return the counts of each file."""
    files, statements = write_parquet(db, folder)["files"], []
    (folder / DELETE_FOLDER).mkdir()
    for name, table in SNAPSHOT_TABLES.items():
        condition = ""
        if owner := owner_column(table):
            file = f"{DELETE_FOLDER}/{name}.parquet"
            files[file] = copy_to_file(db, f"FROM stale_{name} ORDER BY 1", folder / file)
            condition = f" WHERE {owner.name} IN (SELECT {owner.name} FROM '{file}')"
        statements += [f"DELETE FROM {name}{condition};", f"INSERT INTO {name} BY NAME SELECT * FROM '{name}.parquet';"]
    (folder / SCRIPT).write_text("\n".join(["BEGIN;", *statements, "COMMIT;", ""]), encoding="utf-8")
    return {"files": files}
