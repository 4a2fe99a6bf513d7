"""Present a snapshot's tables in the shape of parsed records, so that the same matching rules serve both."""

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.records import AFFILIATION, AUTHOR, RECORDS
from oag.etl.takedowns.records import COMPARED_COLUMNS
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import MENTIONS, PAPER_SOURCES, PAPERS
from oag.graph.spark.files import checkpoint, read_table
from oag.graph.spark.schemas import spark_schema


def published_records(spark: SparkSession, snapshot: Snapshot, scratch: Location) -> DataFrame:
    """Return each record with its own author list and its paper's merged values.

    Unlike a parsed record, it has a `paper_id`, and each of its authors has an `author_id`.
    """
    tables = (PAPER_SOURCES, PAPERS, MENTIONS)
    sources, papers, mentions = (read_table(spark, table, snapshot.table(table.name)) for table in tables)
    texts = F.split("raw_affiliation", "; ")
    affiliations = F.transform(texts, lambda text: F.struct(*_all_fields(AFFILIATION, printed=text)))
    values = {"position": F.col("position"), "name": F.col("raw_name"), "affiliations": affiliations}
    author = F.struct(*_all_fields(AUTHOR, **values), "author_id")
    bylines = mentions.groupBy("source", "source_id").agg(F.array_sort(F.collect_list(author)).alias("authors"))
    joined = sources.drop("n_citations").join(papers, "paper_id").join(bylines, ["source", "source_id"], "left")
    compared = [RECORDS.arrow.field(name) for name in COMPARED_COLUMNS]
    columns = _all_fields(pa.struct(compared), **{name: F.col(name) for name in joined.columns})
    return checkpoint(joined.select("paper_id", *columns), scratch)


def _all_fields(fields: pa.StructType, **values: F.Column) -> list[F.Column]:
    """Return a column for each field, in order. It is null unless `values` has it."""
    return [
        values.get(field.name, F.lit(None).cast(field.dataType)).alias(field.name)
        for field in spark_schema(pa.schema(fields))
    ]
