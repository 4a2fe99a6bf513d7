"""A snapshot's tables in the shape of parsed records, so that one set of rules serves both."""

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from oag.etl.records import AFFILIATION, AUTHOR, RECORDS
from oag.etl.takedowns.records import COMPARED
from oag.graph.flows.files import Stored, as_flow
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import MENTIONS, PAPER_SOURCES, PAPERS
from oag.graph.spark import read, spark_schema


def published_records(spark: SparkSession, snapshot: Snapshot, scratch: Location) -> Stored:
    """Each source's record with its own byline and its paper's merged values, a `paper_id` and `author_id`s."""
    sources, papers, mentions = (
        read(spark, one, snapshot.table(one.name)) for one in (PAPER_SOURCES, PAPERS, MENTIONS)
    )
    places = F.transform(F.split("raw_affiliation", "; "), lambda text: F.struct(*_columns(AFFILIATION, printed=text)))
    given = {"position": F.col("position"), "name": F.col("raw_name"), "affiliations": places}
    author = F.struct(*_columns(AUTHOR, **given), "author_id")
    bylines = mentions.groupBy("source", "source_id").agg(F.array_sort(F.collect_list(author)).alias("authors"))
    joined = sources.drop("n_citations").join(papers, "paper_id").join(bylines, ["source", "source_id"], "left")
    compared = [RECORDS.arrow.field(name) for name in COMPARED]
    columns = _columns(pa.struct(compared), **{name: F.col(name) for name in joined.columns})
    return as_flow(joined.select("paper_id", *columns), scratch)


def _columns(fields: pa.StructType, **given: F.Column) -> list[F.Column]:
    """The fields in order. Those that are not given are null."""
    return [
        given.get(field.name, F.lit(None).cast(field.dataType)).alias(field.name)
        for field in spark_schema(pa.schema(fields))
    ]
