"""Export a snapshot: select the papers, extract their subgraph, write it in one format, and add a manifest."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb

from oag.errors import OagError, one_line
from oag.graph.duckdb.connection import fetch_count, open_parquet
from oag.graph.export.arrays import write_arrays
from oag.graph.export.flat import write_csv, write_parquet
from oag.graph.export.folder import export_folder
from oag.graph.export.incremental import create_changed_views, write_incremental
from oag.graph.export.neo4j import write_neo4j
from oag.graph.export.oag_lines import write_oag
from oag.graph.export.selection import Selection, select_papers, selection_sql
from oag.graph.export.subgraph import create_full_views, create_subset_tables
from oag.graph.lake.layout import MANIFEST, Json, Snapshot, write_manifest
from oag.graph.schema.entities import CORE_TABLES
from oag.progress import step

FORMAT = 1
"""The version of an export's files and manifest, for all formats."""
WRITERS = {"parquet": write_parquet, "csv": write_csv, "oag": write_oag, "pyg": write_arrays, "neo4j": write_neo4j}
"""The formats that need no optional package."""
Writer = Callable[[duckdb.DuckDBPyConnection, Path], Json]

MB_PER_THREAD = 500
"""The memory that each DuckDB thread needs for buffers that it cannot spill."""


def export_snapshot(
    snapshot: Snapshot, selection: Selection, format_name: str, out: Path, memory_mb: int, location: str | None = None
) -> Json:
    """Write the selected part of the snapshot to `out` in one format, and return the manifest.

    `location` is the URI at which Iceberg tables will be read, if that is not `out`.
    """
    write = _iceberg_writer(location or f"file://{out}") if format_name == "iceberg" else WRITERS[format_name]
    with _open_export(snapshot, out, memory_mb) as (db, folder):
        if by_flag := selection_sql(db, selection):
            select_papers(db, by_flag)
            with step("extracting the subset"):
                create_subset_tables(db)
        else:
            create_full_views(db)
        description = {"export": format_name, "snapshot": snapshot.name, "selection": selection.to_json()}
        return _write_files(db, folder, write, description)


def export_changes(snapshot: Snapshot, since: Snapshot, out: Path, memory_mb: int) -> Json:
    """Write to `out` what turns the tables of `since` into those of the snapshot, and return the manifest."""
    with _open_export(snapshot, out, memory_mb) as (db, folder):
        create_changed_views(db, since)
        description: Json = {"export": "incremental", "snapshot": snapshot.name, "since": since.name, "selection": {}}
        return _write_files(db, folder, write_incremental, description)


def _iceberg_writer(location: str) -> Writer:
    from oag.graph.export.iceberg import write_iceberg  # It needs an optional package.

    return partial(write_iceberg, location=location)


def _write_files(db: duckdb.DuckDBPyConnection, folder: Path, write: Writer, description: Json) -> Json:
    """Write the rows of the `kept_TABLE` relations, and then the manifest, which is returned."""
    rows = {name: fetch_count(db, f"SELECT count(*) FROM kept_{name}") for name in CORE_TABLES}
    manifest = {"format": FORMAT, **description, "rows": rows, **write(db, folder)}
    write_manifest(folder / MANIFEST, manifest)
    return manifest


@contextmanager
def _open_export(snapshot: Snapshot, out: Path, memory_mb: int) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """Yield a connection to the snapshot, and the folder to write in. An error of DuckDB is reported in one line."""
    threads = max(1, min(os.cpu_count() or 1, memory_mb // MB_PER_THREAD))
    try:
        with export_folder(out) as (folder, scratch), open_parquet(snapshot, scratch) as db:
            db.execute(f"SET memory_limit = '{memory_mb}MiB'; SET threads = {threads}")
            yield db, folder
    except duckdb.OutOfMemoryException as error:
        cause = str(error).splitlines()[0]
        raise OagError(f"nothing was written: raise --memory, or free some disk at {out} ({cause})") from None
    except duckdb.Error as error:
        raise OagError(f"nothing was written: {one_line(error)}") from None
