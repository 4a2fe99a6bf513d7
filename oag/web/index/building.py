"""Build a snapshot's index, or find the one that an earlier server built."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from oag.errors import OagError, one_line
from oag.graph.duckdb.connection import open_parquet, sql_literal
from oag.graph.duckdb.file import SORT_MB_PER_THREAD
from oag.graph.lake.layout import Lake, Snapshot
from oag.graph.lake.locations import is_locally_writable, remove_tree
from oag.graph.lake.locks import try_lock
from oag.graph.lake.transfers import process_temp_folder
from oag.pipeline.parsed import parsed_dumps
from oag.pipeline.remains import purge_plan_folder
from oag.pipeline.versions import code_version, digest
from oag.progress import step, track
from oag.web.index.graph_tables import GRAPH_TABLES, STAGING
from oag.web.index.review_cases import find_review_cases
from oag.web.index.source_tables import SOURCE_TABLES, add_source_views

ROW_GROUP_SIZE = 8192
"""A lookup reads at least one row group. DuckDB's default is fifteen times as large."""
UNCOMPRESSED = ("summaries",)
"""A list reads one row each from many row groups of these tables, and would have to decompress them all."""


def index_version(snapshot: Snapshot) -> str:
    """Return a digest of all that an index depends on. A purge changes the snapshot's manifest, and so the digest."""
    return digest(snapshot.manifest, code_version("web/index"), duckdb.__version__)


def ensure_index(lake: Lake, snapshot: Snapshot, stopping: threading.Event) -> Path:
    """Return the file of the snapshot's index, after building it if need be. Setting `stopping` abandons the build.

    The index is kept in the lake. If that is remote or read-only, it is kept in a temporary folder of this process.
    """
    version, folder = index_version(snapshot), lake.web_index(snapshot.name)
    if isinstance(folder, Path) and (folder / f"{version}.duckdb").is_file():
        return folder / f"{version}.duckdb"
    if not isinstance(folder, Path) or not is_locally_writable(folder):
        folder = process_temp_folder() / "web"
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{version}.duckdb"
    with (folder / ".lock").open("a") as lock:
        while not try_lock(lock):  # Another server is building it.
            if stopping.wait(0.5):
                raise OagError("the server is stopping")
        if not file.is_file():
            for old in folder.glob("[!.]*"):
                remove_tree(old) if old.is_dir() else old.unlink()
            with step(f"indexing snapshot {snapshot.name}"), TemporaryDirectory(dir=folder, prefix="draft-") as work:
                _write_index(lake, snapshot, draft := Path(work, "index.duckdb"), stopping)
                if purge_plan_folder(snapshot).is_dir() or index_version(snapshot) != version:
                    raise OagError(f"snapshot {snapshot.name} is being purged: wait for `oag gc` to finish it")
                draft.replace(file)
    return file


def _write_index(lake: Lake, snapshot: Snapshot, file: Path, stopping: threading.Event) -> None:
    """Write each table of the index, sorted by its first column."""
    ingest = (snapshot.manifest or {}).get("ingest")
    parsed = list(filter(None, parsed_dumps(lake, ingest))) if ingest else []
    try:
        with open_parquet(snapshot, file.parent / "spill") as db, _interrupted_by(stopping, db):
            ((threads,),) = db.execute("SELECT current_setting('threads')").fetchall()
            db.execute(f"SET memory_limit = '{max(threads, 4) * SORT_MB_PER_THREAD}MiB'")
            db.execute(f"ATTACH {sql_literal(file)} AS web (ROW_GROUP_SIZE {ROW_GROUP_SIZE})")
            for name, query in STAGING.items():
                db.execute(f"CREATE TEMP TABLE {name} AS {query}")
            add_source_views(db, snapshot, parsed)
            tables = GRAPH_TABLES | SOURCE_TABLES
            for name, query in track(tables.items(), "tables of the index", len(tables)):
                db.execute(f"SET force_compression = '{'uncompressed' if name in UNCOMPRESSED else 'auto'}'")
                db.execute(f"CREATE TABLE web.{name} AS FROM ({query}) ORDER BY 1; CHECKPOINT web")
            db.register("cases_", find_review_cases(db))
            db.execute("CREATE TABLE web.review_cases AS FROM cases_; DETACH web")
    except duckdb.Error as error:
        raise OagError(f"snapshot {snapshot.name} could not be indexed: {one_line(error)}") from None


@contextmanager
def _interrupted_by(stopping: threading.Event, db: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Interrupt the connection's queries once `stopping` is set."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.1):
            if stopping.is_set():
                db.interrupt()

    (thread := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
