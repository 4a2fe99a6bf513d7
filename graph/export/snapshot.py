"""Export a snapshot: select the papers, extract their subgraph, write it in one format, and add a manifest."""

import os
from pathlib import Path

import duckdb

from oag.errors import OagError, one_line
from oag.graph.duckdb.connection import fetch_count, open_parquet
from oag.graph.export.arrays import write_arrays
from oag.graph.export.flat import write_csv, write_parquet
from oag.graph.export.folder import export_folder
from oag.graph.export.oag_lines import write_oag
from oag.graph.export.selection import Selection, select_papers, selection_sql
from oag.graph.export.subgraph import create_full_views, create_subset_tables
from oag.graph.lake.layout import MANIFEST, Json, Snapshot, write_manifest
from oag.graph.schema.entities import CORE_TABLES
from oag.progress import step

FORMAT = 1
"""The version of an export's files and manifest, for all formats."""
WRITERS = {"parquet": write_parquet, "csv": write_csv, "oag": write_oag, "pyg": write_arrays}

MB_PER_THREAD = 500
"""The memory that each DuckDB thread needs for buffers that it cannot spill."""


def export_snapshot(snapshot: Snapshot, selection: Selection, format_name: str, out: Path, memory_mb: int) -> Json:
    """Write the selected part of the snapshot to `out`, in one of the formats of `WRITERS`. Return the manifest."""
    threads = max(1, min(os.cpu_count() or 1, memory_mb // MB_PER_THREAD))
    try:
        with export_folder(out) as (folder, scratch), open_parquet(snapshot, scratch) as db:
            db.execute(f"SET memory_limit = '{memory_mb}MiB'; SET threads = {threads}")
            if by_flag := selection_sql(db, selection):
                select_papers(db, by_flag)
                with step("extracting the subset"):
                    create_subset_tables(db)
            else:
                create_full_views(db)
            manifest = {
                "format": FORMAT,
                "export": format_name,
                "snapshot": snapshot.name,
                "selection": selection.to_json(),
                "rows": {name: fetch_count(db, f"SELECT count(*) FROM kept_{name}") for name in CORE_TABLES},
                **WRITERS[format_name](db, folder),
            }
            write_manifest(folder / MANIFEST, manifest)
    except duckdb.OutOfMemoryException as error:
        cause = str(error).splitlines()[0]
        raise OagError(f"nothing was written: raise --memory, or free some disk at {out} ({cause})") from None
    except duckdb.Error as error:
        raise OagError(f"nothing was written: {one_line(error)}") from None
    return manifest
