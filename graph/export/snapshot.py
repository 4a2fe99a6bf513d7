"""Exporting a snapshot: choose the papers, cut out their graph, write it, and last say what it holds."""

import os
from dataclasses import asdict
from pathlib import Path

import duckdb

from oag.errors import OagError, one_line
from oag.graph.duckdb.connection import over_parquet
from oag.graph.export.arrays import write_arrays
from oag.graph.export.flat import write_csv, write_parquet
from oag.graph.export.folder import filling
from oag.graph.export.oag_lines import write_oag
from oag.graph.export.selection import Selection, choose, conditions
from oag.graph.export.subgraph import keep_all, keep_chosen
from oag.graph.lake.layout import MANIFEST, Json, Snapshot, write_manifest
from oag.graph.schema.entities import CORE
from oag.progress import step

FORMAT = 1
"""Version of the files and the manifest of an export, whichever writer made them."""
WRITERS = {"parquet": write_parquet, "csv": write_csv, "oag": write_oag, "pyg": write_arrays}

THREAD_MB = 500
"""Each of DuckDB's threads has buffers that it cannot spill."""


def export(snapshot: Snapshot, selection: Selection, form: str, out: Path, memory_mb: int) -> Json:
    """Write the export and return its manifest."""
    threads = max(1, min(os.cpu_count() or 1, memory_mb // THREAD_MB))
    try:
        with filling(out) as (folder, scratch), over_parquet(snapshot, scratch) as db:
            db.execute(f"SET memory_limit = '{memory_mb}MiB'; SET threads = {threads}")
            if wanted := conditions(db, selection):
                choose(db, wanted)
                with step("cutting out the subset"):
                    keep_chosen(db)
            else:
                keep_all(db)
            manifest = {
                "format": FORMAT,
                "export": form,
                "snapshot": snapshot.name,
                "selection": {name: given for name, given in asdict(selection).items() if given},
                "rows": {name: db.execute(f"SELECT count(*) FROM kept_{name}").fetchall()[0][0] for name in CORE},
                **WRITERS[form](db, folder),
            }
            write_manifest(folder / MANIFEST, manifest)
    except duckdb.OutOfMemoryException as error:
        cause = str(error).splitlines()[0]
        raise OagError(f"nothing was written: raise --memory, or free some disk at {out} ({cause})") from None
    except duckdb.Error as error:
        raise OagError(f"nothing was written: {one_line(error)}") from None
    return manifest
