"""Write a folder of shards: the ego networks of a snapshot or of a subset, and any passages of full texts."""

from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

from oag.graph.duckdb.dispatch import task_runner
from oag.graph.lake.file_fingerprints import file_fingerprints
from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import SHARD_MANIFEST, Json, Snapshot, write_manifest
from oag.graph.lake.locations import Location, locate, remove_tree, sorted_glob
from oag.graph.lake.transfers import staging_folder
from oag.graph.settings import ShardSettings
from oag.pipeline.versions import code_version, digest
from oag.progress import step

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from oag.graph.export.selection import Selection


class Subset(NamedTuple):
    """Some of a snapshot's papers: the conditions that selected them, and the folder of their ids."""

    selection: "Selection"
    ids: Location


def shard_inputs(settings: ShardSettings) -> object:
    """Return what the shards depend on, apart from the snapshot: the settings, and any full texts and their parser."""
    if not settings.fulltext:
        return asdict(settings)
    from oag.etl.fulltext.passages import list_text_files

    fingerprints = file_fingerprints(list_text_files(locate(settings.fulltext)))
    return asdict(settings), digest(fingerprints), code_version("etl/fulltext")


def write_subset(snapshot: Snapshot, selection: "Selection", scratch: Location) -> Subset:
    """Write the ids of the selected papers. DuckDB does this, so that a bad condition fails before Spark starts."""
    from oag.graph.duckdb.connection import open_parquet, sql_literal
    from oag.graph.export.selection import select_papers, selection_sql

    with open_parquet(snapshot, scratch / "duckdb") as db, staging_folder(scratch / "chosen") as local:
        select_papers(db, selection_sql(db, selection))
        db.execute(f"COPY chosen TO {sql_literal(local / 'ids.parquet')}")
    return Subset(selection, scratch / "chosen")


def write_shard_folder(
    spark: "SparkSession",
    snapshot: Snapshot,
    folder: Location,
    settings: ShardSettings,
    scratch: Location,
    subset: Subset | None = None,
) -> Json:
    """Replace the shards in `folder` by those of the snapshot or of a subset of it, and return their manifest."""
    from oag.etl.fulltext.passages import read_texts, write_passages
    from oag.graph.shards.ego_networks import write_ego_networks
    from oag.graph.spark.files import read_parquet

    texts = None
    if settings.fulltext:  # This comes first, so that the old shards are kept if the texts are refused.
        with step(f"splitting the full texts in {settings.fulltext} into sentences"):
            texts = read_texts(spark, locate(settings.fulltext), snapshot, scratch)
    (folder / SHARD_MANIFEST).unlink(missing_ok=True)
    for part in (*sorted_glob(folder, "split=*"), folder / "_text"):
        remove_tree(part)
    result: Json = {"snapshot": snapshot.name, "settings": asdict(settings)}
    if subset:
        result["selection"] = subset.selection.to_json()
    if texts:
        result["fulltext"] = write_passages(texts, folder, settings)
    with step(f"writing ego networks, with the authors who have at least {settings.min_papers} papers"):
        ids = read_parquet(spark, subset.ids) if subset else None
        result |= write_ego_networks(spark, snapshot, folder, settings, scratch, ids)
    write_inventory(folder, run_tasks=task_runner(spark))
    write_manifest(folder / SHARD_MANIFEST, result)
    return result


def summarise_shards(result: Json) -> str:
    """Describe a folder of shards in one line, from its manifest."""
    papers = ", ".join(f"{count:,} {split}" for split, count in result["rows"].items()) + " papers"
    if not (texts := result.get("fulltext")):
        return papers
    files = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in texts["files"].items())
    return f"{papers}; {texts['passages']:,} passages of full texts (files: {files})"
