"""Provide the parsed records without the subjects of takedowns.

The parsed dumps are not copied. Only the keys of the records that a takedown *touches* are stored, together with the
*rewritten* form of those that are not removed entirely.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.records import RECORDS, Records
from oag.etl.takedowns.matcher import Matcher
from oag.etl.takedowns.records import COMPARED_COLUMNS
from oag.etl.takedowns.search import find_subjects
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.spark.files import FOR_SCANS, read_parquet, read_table, write_parquet, write_table
from oag.graph.spark.kernels import map_batches

TOUCHED, REWRITTEN = "takedowns/touched", "takedowns/rewritten"


@dataclass(frozen=True)
class _RemainingRecords:
    """The parsed records with takedowns applied: those that no takedown touches, then the rewritten ones."""

    spark: SparkSession
    parsed: Sequence[Location]
    folder: Location | None
    """The folder that `write_remaining` wrote, or None if there are no takedowns."""

    def select(self, *columns: str) -> DataFrame:
        """Read only these columns of the records, with everything that was taken down left out."""
        folders = [dump / RECORDS.name for dump in self.parsed]
        if not self.folder:
            return read_table(self.spark, RECORDS, *folders, columns=columns)
        records = read_table(self.spark, RECORDS, *folders, columns=(*columns, "record"))
        untouched = records.join(read_parquet(self.spark, self.folder / TOUCHED), "record", "left_anti")
        rewritten = read_table(self.spark, RECORDS, self.folder / REWRITTEN, columns=columns)
        return untouched.select(rewritten.columns).unionByName(rewritten)


def write_remaining(
    parsed: Records, takedowns: Sequence[Correction], folder: Location, scratch: Location
) -> tuple[list[Correction], DataFrame | None]:
    """Find what the takedowns remove, and write to `folder` the keys of the affected records and what is left of them.

    Return the takedowns with what the search added to their fingerprints, and their `MATCHES`.
    """
    remove_tree((folder / REWRITTEN).parent)
    if not takedowns:
        return [], None
    takedowns, matches = find_subjects(parsed.select(*COMPARED_COLUMNS), takedowns, scratch)
    keys = parsed.select("record", "source", "source_id")
    keys = keys.join(matches.where("is_removed"), ["source", "source_id"], "left_semi")
    touched = write_parquet(keys.select("record"), folder / TOUCHED)
    originals = parsed.select(*RECORDS.names).join(touched, "record", "left_semi")
    rewritten = map_batches(originals, Matcher(takedowns).remove_subjects, RECORDS.arrow)
    write_table(rewritten, RECORDS, folder / REWRITTEN, FOR_SCANS)
    return takedowns, matches


def remaining_records(spark: SparkSession, parsed: Sequence[Location], folder: Location) -> Records:
    """Return the records without the subjects of takedowns, from the `folder` that `write_remaining` wrote."""
    return _RemainingRecords(spark, parsed, folder if (folder / REWRITTEN).is_dir() else None)


def parsed_records(spark: SparkSession, parsed: Sequence[Location]) -> Records:
    """Return all the records of the parsed dumps, including the subjects of takedowns."""
    return _RemainingRecords(spark, parsed, None)
