"""Literal rows as Spark frames and as Parquet. Columns and struct fields that a row leaves out are null."""

from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from oag.graph.spark.files import write_parquet
from oag.graph.spark.schemas import to_frame
from oag.graph.spark.sizing import SINGLE_TASK_EDGES_KEY


def frame(spark, table, rows):
    return to_frame(spark, pa.Table.from_pylist(list(rows), table.arrow))


def write_rows(folder, table, rows):
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(list(rows), table.arrow), folder / "part-0.parquet")


def read_rows(folder):
    return pq.read_table(folder).to_pylist()


def stored(spark, table, folder):
    """Store an Arrow table in three files, and return it as a frame."""
    return write_parquet(to_frame(spark, table).repartition(3), folder)


def tuples(rows):
    return [tuple(row.values()) for row in rows.toArrow().to_pylist()]


@contextmanager
def spark_setting(spark, key, value):
    """Change a setting of the running session."""
    before = spark.conf.get(key)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.set(key, before)


def single_task_edges(spark, limit):
    return spark_setting(spark, SINGLE_TASK_EDGES_KEY, limit)
