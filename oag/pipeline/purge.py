"""Purge the subjects of takedowns from a lake, for `oag gc` and `oag rollback`.

Spark is imported and started only if there is something to purge.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from oag.errors import OagError
from oag.etl.corrections.journal import scrubbed_entries
from oag.etl.corrections.lines import Correction
from oag.etl.corrections.stored import anonymise, load_corrections, save_corrections
from oag.graph.lake.journal import Journal
from oag.graph.lake.layout import LOCK_SCOPES, MANIFEST, Lake, Snapshot
from oag.graph.lake.locations import Location, is_under, remove_tree
from oag.graph.lake.models import current_model
from oag.pipeline import remains
from oag.pipeline.gc import Garbage, is_stage_model
from oag.pipeline.large_snapshots import needs_spark
from oag.pipeline.runs import PARQUET_COMPRESSION
from oag.pipeline.settings import Settings
from oag.progress import info, step

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def find_purgeable(lake: Lake) -> list[remains.Remains]:
    """Return the parsed dumps, snapshots, decisions, labels and replaced models that `oag gc` can purge of takedowns.

    A takedown that release 8b17508 stored is left until a build has looked up what it removes.
    """
    takedowns = _resolved_takedowns(lake)
    dumps, snapshots = remains.in_parsed_dumps(lake, takedowns), remains.in_snapshots(lake, takedowns)
    curated = [*remains.in_decisions(lake, takedowns), *remains.in_labels(lake, takedowns)]
    return [*dumps, *snapshots, *curated, *_obsolete_models(lake, takedowns)]


def _obsolete_models(lake: Lake, takedowns: Sequence[Correction]) -> list[remains.Remains]:
    """Return the pipeline's models that may have been trained on taken-down data that no current model saw."""
    current = current_model(lake)
    trained_on = set(remains.takedowns_trained_on(lake, current, takedowns) if current else ())
    respected = [line for line in takedowns if line not in trained_on]
    return [model for model in remains.in_models(lake, respected) if is_stage_model(model.folder)]


def purge(lake: Lake, data: remains.Remains, settings: Settings) -> None:
    """Remove taken-down data from one folder: rewrite it, or delete it if it is a model or a partial build.

    The caller must be the lake's only writer, apart from curators, who only add to the journal.
    """
    folder, snapshot = data.folder, Snapshot(data.folder)
    lake.confirm_locks()
    if folder == lake.decisions:
        journal = Journal(folder)
        for entry, _ in scrubbed_entries(journal.entries(), data.takedowns):
            journal.replace(entry)
    elif is_under(folder, lake.labels):
        from oag.labelling import purging

        purging.purge(lake, data.takedowns)
    elif folder.parent == lake.model_pointer.parent:  # A model cannot be edited, so it is deleted.
        Garbage(folder, "replaced").remove()
    elif not (folder / MANIFEST).is_file():  # A build that has not finished, and began before the takedown.
        Garbage(folder, "unfinished").remove()
        remove_tree(lake.work(folder.name))
    elif folder.parent == lake.parsed:
        from oag.etl.purge.parsed import purge_parsed

        purge_parsed(_start_spark(lake, folder, settings), folder, _resolved_takedowns(lake), lake.scratch / "purge")
    elif snapshot.is_collected:  # Its tables are gone, but its corrections may name a person.
        save_corrections(folder, anonymise(load_corrections(folder), data.takedowns))
    else:
        from oag.pipeline.purge_snapshot import purge_snapshot

        is_large = needs_spark(settings.spark, snapshot)
        purge_snapshot(_start_spark(lake, folder, settings), lake, snapshot, data.takedowns, is_large)


def purge_for_rollback(lake: Lake, target: Snapshot, takedowns: Sequence[Correction], settings: Settings) -> None:
    """Remove taken-down data from the snapshot that a rollback will make current. The caller holds the build lock."""
    for data in (data for data in remains.in_snapshots(lake, takedowns) if data.folder == target.path):
        for writer in filter(None, map(lake.lock_holder, LOCK_SCOPES[1:])):  # Every lock but `build`.
            if f"for snapshot {target.name}" in writer:
                raise OagError(f"{target.name} must first be purged of takedowns, and is in use by {writer}")
        had_shards = lake.shards(target.name).is_dir()
        with step(f"purging later takedowns from snapshot {target.name}"):
            purge(lake, data, settings)
        if had_shards and not lake.shards(target.name).is_dir():
            info("Its shards and benchmark sets were deleted: remake them with `oag stage shards` and `benchmarks`.")


def _resolved_takedowns(lake: Lake) -> list[Correction]:
    """Return the takedowns in force for which a build has already looked up what they remove."""
    return [line for line in remains.takedowns_in_force(lake) if line.fingerprint]


def _start_spark(lake: Lake, folder: Location, settings: Settings) -> "SparkSession":
    """Start Spark with a size that suits the Parquet files in the folder."""
    from oag.graph.spark.session import start_spark

    size = PARQUET_COMPRESSION * sum(file.stat().st_size for file in folder.rglob("*.parquet"))
    return start_spark(settings.spark, lake.scratch / "spark", size)
