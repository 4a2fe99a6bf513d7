"""Purge the subjects of takedowns from a parsed dump."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.purge.rewriting import Transform, remove_leftovers, rewrite_files
from oag.etl.records import RECORDS
from oag.etl.sources.common.parser import ENTRIES
from oag.etl.takedowns.matcher import Matcher
from oag.etl.takedowns.purge_marks import PURGED, takedown_marks
from oag.etl.takedowns.records import COMPARED_COLUMNS
from oag.etl.takedowns.rejects import redact_rejects, takedown_digests
from oag.etl.takedowns.remaining import parsed_records
from oag.etl.takedowns.search import search_once
from oag.etl.takedowns.summary import removed_counts
from oag.graph.lake.inventory import UNFINISHED
from oag.graph.lake.layout import MANIFEST, read_manifest, write_manifest
from oag.graph.lake.locations import Location, remove_tree, sorted_glob
from oag.graph.schema.tables import REJECTS


def purge_parsed(spark: SparkSession, folder: Location, takedowns: Sequence[Correction], scratch: Location) -> None:
    """Remove what was taken down from a parsed dump's records and rejects in place, and delete its `ENTRIES` cache.

    The entries contain superseded versions of records and people's profiles. The folder has no manifest while it is
    being changed, so after a crash the dump is parsed again.
    """
    manifest = read_manifest(folder / MANIFEST) or {}
    _, matches = search_once(parsed_records(spark, [folder]).select(*COMPARED_COLUMNS), takedowns, scratch)
    counts = removed_counts([folder], matches)
    remove_tree(scratch)  # The matches quote the subjects.
    (folder / MANIFEST).unlink()
    remove_tree(folder / ENTRIES)
    remove_leftovers(folder)
    transforms: dict[str, Transform] = {
        RECORDS.name: Matcher(takedowns).remove_subjects,
        REJECTS.name: partial(redact_rejects, takedown_digests(takedowns)),
    }
    files = [file for name in transforms for file in sorted_glob(folder / name, "*.parquet")]
    rewrite_files(spark, files, lambda file: transforms[file.parent.name], folder / UNFINISHED)
    write_manifest(folder / MANIFEST, manifest | {PURGED: {"takedowns": takedown_marks(takedowns), "counts": counts}})
