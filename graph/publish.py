"""The publish stage, which makes a built and checked snapshot the current one."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from oag.errors import OagError
from oag.graph.duckdb.dispatch import task_runner
from oag.graph.duckdb.file import write_database
from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import MANIFEST, Json, Lake, Snapshot, now, write_manifest
from oag.graph.lake.locations import Location
from oag.graph.settings import PublishSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def publish(
    lake: Lake,
    snapshot: Snapshot,
    parent: str | None,
    content: Json,
    settings: PublishSettings,
    scratch: Location | None = None,
    spark: "SparkSession | None" = None,
) -> Json:
    """Write the snapshot's `oag.duckdb`, then its manifest (with `content` in it), and last the lake's `CURRENT` file.

    The manifest makes the snapshot immutable, so a second attempt after that point only sets `CURRENT`. With a
    session, Spark computes the indexes and the checksums.
    """
    _check_parent_is_current(lake, snapshot, parent)
    if snapshot.manifest is None:
        copy_tables = snapshot.table_bytes < settings.copy_below_mb * 2**20
        manifest = {"snapshot": snapshot.name, "parent": parent, "database": "tables" if copy_tables else "views"}
        manifest |= {"published": now(), "oag_version": version("oag")} | content
        write_database(snapshot, manifest, scratch, spark)
        write_inventory(snapshot.path, run_tasks=task_runner(spark))
        _check_parent_is_current(lake, snapshot, parent)
        write_manifest(snapshot.path / MANIFEST, manifest)
    lake.set_current(snapshot.name)
    return {"database": str(snapshot.database)}


def _check_parent_is_current(lake: Lake, snapshot: Snapshot, parent: str | None) -> None:
    """Fail if this process has lost its write lock, or if another snapshot became current during the build."""
    lake.confirm_locks()
    if lake.current() not in (parent, snapshot.name):
        raise OagError(
            f"{snapshot.name} was built on {parent or 'an empty lake'}, but {lake.current()} is now current: "
            "run it again, so that it keeps that snapshot's ids"
        )
