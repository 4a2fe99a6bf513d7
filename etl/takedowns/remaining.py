"""The parsed records, less all that is taken down. Only those that a takedown touches are written again."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.records import RECORDS, Records
from oag.etl.takedowns.matcher import Matcher
from oag.etl.takedowns.records import COMPARED
from oag.etl.takedowns.search import search
from oag.graph.flows.files import Stored, as_flow, as_frame, scan, write
from oag.graph.flows.flow import Flow
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.spark import read

TOUCHED, REWRITTEN = "takedowns/touched", "takedowns/rewritten"


@dataclass(frozen=True)
class _Remaining:
    parsed: Stored
    touched: Flow
    rewritten: Stored

    def select(self, *columns: str) -> Flow:
        every = self.parsed.select("record", *columns).looked_up(self.touched, "record", outer=True)
        untouched = every.where("touched IS NULL").select(*dict.fromkeys(name.partition(".")[0] for name in columns))
        return untouched + self.rewritten.select(*columns)


def write_remaining(
    parsed: Stored, takedowns: Sequence[Correction], folder: Location, scratch: Location
) -> tuple[list[Correction], Stored | None]:
    """Returns the takedowns with all that the search has added to their fingerprints, and their matches."""
    remove_tree((folder / REWRITTEN).parent)
    if not takedowns:
        return [], None
    takedowns, matches = search(parsed.select(*COMPARED), takedowns, scratch)
    names = as_frame(matches).where("is_removed")
    keys = as_frame(parsed).join(names, ["source", "source_id"], "left_semi").select("record")
    touched = as_flow(keys.withColumn("touched", F.lit(True)), folder / TOUCHED)
    rewritten = parsed.looked_up(touched, "record").drop("touched").map(Matcher(takedowns).without, RECORDS.arrow)
    write(rewritten, RECORDS, folder / REWRITTEN)
    return takedowns, matches


def remaining(spark: SparkSession, parsed: Sequence[Location], folder: Location) -> Records:
    """`folder` is that of `write_remaining`."""
    records = parsed_records(spark, parsed)
    if not (folder / REWRITTEN).is_dir():
        return records
    return _Remaining(records, scan(spark, None, folder / TOUCHED), scan(spark, RECORDS, folder / REWRITTEN))


def remaining_frame(spark: SparkSession, parsed: Sequence[Location], folder: Location) -> DataFrame:
    """As `remaining`, for Spark's own SQL."""
    records = read(spark, RECORDS, *(one / RECORDS.name for one in parsed))
    if not (folder / REWRITTEN).is_dir():
        return records
    untouched = records.join(as_frame(scan(spark, None, folder / TOUCHED)), "record", "left_anti")
    return untouched.unionByName(read(spark, RECORDS, folder / REWRITTEN))


def parsed_records(spark: SparkSession, parsed: Sequence[Location]) -> Stored:
    return scan(spark, RECORDS, *(one / RECORDS.name for one in parsed))
