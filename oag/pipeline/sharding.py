"""A folder of shards: the ego networks of a snapshot or of a part of it, and the passages of full texts."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from oag.graph.lake.file_fingerprints import stamps_of
from oag.graph.lake.inventory import write_inventory
from oag.graph.lake.layout import SHARD_MANIFEST, Json, Snapshot, write_manifest
from oag.graph.lake.locations import Location, locate, matching, remove_tree
from oag.graph.lake.transfers import staged
from oag.graph.settings import ShardSettings
from oag.pipeline.versions import code_version, digest
from oag.progress import step

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from oag.graph.export.selection import Selection


def recipe_of_shards(settings: ShardSettings) -> object:
    if not settings.fulltext:
        return asdict(settings)
    from oag.etl.fulltext.passages import listed

    stamps = stamps_of(listed(locate(settings.fulltext)))
    return asdict(settings), digest(stamps), code_version("etl/fulltext")


def choose_papers(snapshot: Snapshot, selection: "Selection", scratch: Location) -> Location:
    """A folder with the ids of those that are selected. It needs no Spark, so a mistake is told at once."""
    from oag.graph.duckdb.connection import literal, over_parquet
    from oag.graph.export.selection import choose, conditions

    with over_parquet(snapshot, scratch / "duckdb") as db, staged(scratch / "chosen") as local:
        choose(db, conditions(db, selection))
        db.execute(f"COPY chosen TO {literal(local / 'ids.parquet')}")
    return scratch / "chosen"


def cut_shards(
    spark: "SparkSession",
    snapshot: Snapshot,
    folder: Location,
    settings: ShardSettings,
    scratch: Location,
    selection: "Selection | None" = None,
    chosen: Location | None = None,
) -> Json:
    from oag.etl.fulltext.passages import read_texts, write_passages
    from oag.graph.flows.files import scan
    from oag.graph.shards.ego_networks import write_shards

    texts = None
    if settings.fulltext:  # First, so that the old shards outlast a refusal.
        with step(f"splitting the full texts in {settings.fulltext} into sentences"):
            texts = read_texts(spark, locate(settings.fulltext), snapshot, scratch)
    (folder / SHARD_MANIFEST).unlink(missing_ok=True)
    for part in (*matching(folder, "split=*"), folder / "_text"):
        remove_tree(part)
    result: Json = {"snapshot": snapshot.name, "settings": asdict(settings)}
    if selection:
        result["selection"] = {name: given for name, given in asdict(selection).items() if given}
    if texts:
        result["fulltext"] = write_passages(texts, folder, settings)
    with step(f"cutting ego networks of the authors with {settings.min_papers} papers or more"):
        ids = scan(spark, None, chosen) if chosen else None
        result |= write_shards(spark, snapshot, folder, settings, scratch, ids)
    write_inventory(folder)
    write_manifest(folder / SHARD_MANIFEST, result)
    return result


def summarise_shards(result: Json) -> str:
    papers = ", ".join(f"{count:,} {split}" for split, count in result["rows"].items()) + " papers"
    if not (texts := result.get("fulltext")):
        return papers
    files = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in texts["files"].items())
    return f"{papers}; {texts['passages']:,} passages of full texts (files: {files})"
