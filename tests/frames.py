"""Literal rows as Spark frames and as Parquet. Columns and struct fields that a row leaves out are null."""

import pyarrow as pa
import pyarrow.parquet as pq

from graph.spark import spark_schema


def frame(spark, table, rows):
    return spark.createDataFrame(pa.Table.from_pylist(list(rows), table.arrow), spark_schema(table.arrow))


def write_rows(folder, table, rows):
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(list(rows), table.arrow), folder / "part-0.parquet")


def read_rows(folder):
    return pq.read_table(folder).to_pylist()
