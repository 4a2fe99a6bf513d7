"""Purge the subjects of takedowns from a lake, for `oag gc` and `oag rollback`.

Spark is imported and started only if there is something to purge.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from oag.errors import OagError
from oag.etl.corrections.lines import Correction
from oag.etl.corrections.stored import anonymise, load_corrections, save_corrections
from oag.graph.lake.layout import LOCK_SCOPES, MANIFEST, Lake, Snapshot
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.lake.models import current_model
from oag.pipeline.gc import Garbage, is_stage_model
from oag.pipeline.remains import (
    Remains,
    remains_in_models,
    remains_in_parsed,
    remains_in_snapshots,
    takedowns_in_force,
    takedowns_read_by,
)
from oag.pipeline.settings import Settings
from oag.progress import info, step

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def find_purgeable(lake: Lake) -> list[Remains]:
    """Return the folders that `oag gc` can purge.

    A takedown that release 8b17508 stored has no fingerprint, and is left until a build has resolved it.
    """
    takedowns = _resolved_takedowns(lake)
    return [
        *remains_in_parsed(lake, takedowns),
        *remains_in_snapshots(lake, takedowns),
        *_obsolete_models(lake, takedowns),
    ]


def _obsolete_models(lake: Lake, takedowns: Sequence[Correction]) -> list[Remains]:
    """Return the pipeline's models that may have been trained on a subject that the current model is free of."""
    if (current := current_model(lake)) is None:
        return []
    read = takedowns_read_by(lake, current, takedowns)
    unread = [line for line in takedowns if line not in read]
    return [remains for remains in remains_in_models(lake, unread) if is_stage_model(remains.folder)]


def purge(lake: Lake, remains: Remains, settings: Settings) -> None:
    """Purge one folder, in the way that suits its contents. The caller must be the lake's only writer."""
    folder, snapshot = remains.folder, Snapshot(remains.folder)
    lake.confirm_locks()
    if folder.parent == lake.model_pointer.parent:
        Garbage(folder, "replaced").remove()
    elif not (folder / MANIFEST).is_file():  # A build that has not finished, and began before the takedown.
        Garbage(folder, "unfinished").remove()
        remove_tree(lake.work(folder.name))
    elif folder.parent == lake.parsed:
        from oag.etl.purge.parsed import purge_parsed

        purge_parsed(_start_spark(lake, folder, settings), folder, _resolved_takedowns(lake), lake.scratch / "purge")
        remove_tree(lake.scratch / "purge")
    elif snapshot.is_collected:
        save_corrections(folder, anonymise(load_corrections(folder), remains.takedowns))
    else:
        from oag.pipeline.purge_snapshot import purge_snapshot

        purge_snapshot(_start_spark(lake, folder, settings), lake, snapshot, remains.takedowns)


def purge_for_rollback(lake: Lake, target: Snapshot, takedowns: Sequence[Correction], settings: Settings) -> None:
    """Purge the target of a rollback before it becomes current. The caller must hold the lake's build lock."""
    for remains in (each for each in remains_in_snapshots(lake, takedowns) if each.folder == target.path):
        for writer in filter(None, map(lake.lock_holder, LOCK_SCOPES[1:])):
            if f"for snapshot {target.name}" in writer:
                raise OagError(f"{target.name} must first be purged of takedowns, and is in use by {writer}")
        had_shards = lake.shards(target.name).is_dir()
        with step(f"purging later takedowns from snapshot {target.name}"):
            purge(lake, remains, settings)
        if had_shards and not lake.shards(target.name).is_dir():
            info("Its shards and benchmark sets were deleted: remake them with `oag stage shards` and `benchmarks`.")


def _resolved_takedowns(lake: Lake) -> list[Correction]:
    return [line for line in takedowns_in_force(lake) if line.fingerprint]


def _start_spark(lake: Lake, folder: Location, settings: Settings) -> "SparkSession":
    """Start Spark with a size that suits the Parquet files in the folder."""
    from oag.graph.spark import start_spark

    size = 4 * sum(file.stat().st_size for file in folder.rglob("*.parquet"))
    return start_spark(settings.spark, lake.scratch / "spark", size)
