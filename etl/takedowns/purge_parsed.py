"""Purging takedowns from parsed dumps."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import SparkSession

from etl.corrections.lines import Correction
from etl.records import RECORDS
from etl.sources.parser import ENTRIES
from etl.takedowns.accounts import removed_counts
from etl.takedowns.matcher import Matcher
from etl.takedowns.purge_marks import PURGED, marks_of
from etl.takedowns.records import COMPARED
from etl.takedowns.rejects import digests_of, without_quotes
from etl.takedowns.remaining import parsed_records
from etl.takedowns.rewriting import Kernel, rewrite_files
from etl.takedowns.search import search_once
from graph.lake import MANIFEST, read_manifest, write_manifest
from graph.locations import Location, matching, remove_tree
from graph.schema import REJECTS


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
