"""Purging takedowns from parsed dumps."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.purge.rewriting import Kernel, rewrite_files
from oag.etl.records import RECORDS
from oag.etl.sources.common.parser import ENTRIES
from oag.etl.takedowns.accounts import removed_counts
from oag.etl.takedowns.matcher import Matcher
from oag.etl.takedowns.purge_marks import PURGED, marks_of
from oag.etl.takedowns.records import COMPARED
from oag.etl.takedowns.rejects import digests_of, without_quotes
from oag.etl.takedowns.remaining import parsed_records
from oag.etl.takedowns.search import search_once
from oag.graph.lake.layout import MANIFEST, read_manifest, write_manifest
from oag.graph.lake.locations import Location, matching, remove_tree
from oag.graph.schema.tables import REJECTS


def purge_parsed(spark: SparkSession, folder: Location, takedowns: Sequence[Correction], scratch: Location) -> None:
    """Rewrite the records and rejects, and delete the entries, which hold superseded versions and people's profiles.

    The folder has no manifest meanwhile, so that after a crash the dump is read again.
    """
    account = read_manifest(folder / MANIFEST) or {}
    _, matches = search_once(parsed_records(spark, [folder]).select(*COMPARED), takedowns, scratch)
    counts = removed_counts([folder], takedowns, matches)
    (folder / MANIFEST).unlink()
    remove_tree(folder / ENTRIES)
    kernels: dict[str, Kernel] = {
        RECORDS.name: Matcher(takedowns).without,
        REJECTS.name: partial(without_quotes, digests_of(takedowns)),
    }
    files = [file for name in kernels for file in matching(folder / name, "*.parquet")]
    rewrite_files(spark, files, lambda file: kernels[file.parent.name])
    write_manifest(folder / MANIFEST, account | {PURGED: {"takedowns": marks_of(takedowns), "counts": counts}})
