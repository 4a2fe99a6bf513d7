"""Provide the parsed records without the subjects of takedowns.

The parsed dumps are not copied. Only the keys of the records that a takedown *touches* are stored, together with the
*rewritten* form of those that are not removed entirely.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.records import RECORDS, Records
from oag.etl.takedowns.matcher import Matcher
from oag.etl.takedowns.records import COMPARED_COLUMNS
from oag.etl.takedowns.search import find_subjects
from oag.graph.flows.files import Stored, as_flow, as_frame, scan, write
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.spark.files import read_parquet, read_table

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
    parsed: Stored, takedowns: Sequence[Correction], folder: Location, scratch: Location
) -> tuple[list[Correction], Stored | None]:
    """Find what the takedowns remove, and write to `folder` the keys of the affected records and what is left of them.

    Return the takedowns with what the search added to their fingerprints, and their `MATCHES`.
    """
    remove_tree((folder / REWRITTEN).parent)
    if not takedowns:
        return [], None
    takedowns, matches = find_subjects(parsed.select(*COMPARED_COLUMNS), takedowns, scratch)
    removed = as_frame(matches).where("is_removed")
    keys = as_frame(parsed).join(removed, ["source", "source_id"], "left_semi").select("record")
    touched = as_flow(keys.withColumn("touched", F.lit(True)), folder / TOUCHED)
    originals = parsed.broadcast_join(touched, "record").drop("touched")
    write(originals.map(Matcher(takedowns).remove_subjects, RECORDS.arrow), RECORDS, folder / REWRITTEN)
    return takedowns, matches


def remaining_records(spark: SparkSession, parsed: Sequence[Location], folder: Location) -> Records:
    """Return the records without the subjects of takedowns, from the `folder` that `write_remaining` wrote."""
    return _RemainingRecords(spark, parsed, folder if (folder / REWRITTEN).is_dir() else None)


def remaining_frame(spark: SparkSession, parsed: Sequence[Location], folder: Location) -> DataFrame:
    """Return the same records as `remaining_records`, as a DataFrame."""
    records = read_table(spark, RECORDS, *(dump / RECORDS.name for dump in parsed))
    if not (folder / REWRITTEN).is_dir():
        return records
    untouched = records.join(as_frame(scan(spark, None, folder / TOUCHED)), "record", "left_anti")
    return untouched.unionByName(read_table(spark, RECORDS, folder / REWRITTEN))


def parsed_records(spark: SparkSession, parsed: Sequence[Location]) -> Stored:
    """Return all the records of the parsed dumps, including the subjects of takedowns."""
    return scan(spark, RECORDS, *(dump / RECORDS.name for dump in parsed))
