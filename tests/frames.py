"""Literal rows as Spark frames, as flows and as Parquet. Columns and struct fields that a row leaves out are null."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.graph.flows.files import checkpoint
from oag.graph.flows.flow import flow_of
from oag.graph.spark import spark_schema


def frame(spark, table, rows):
    return spark.createDataFrame(pa.Table.from_pylist(list(rows), table.arrow), spark_schema(table.arrow))


def write_rows(folder, table, rows):
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(list(rows), table.arrow), folder / "part-0.parquet")


def read_rows(folder):
    return pq.read_table(folder).to_pylist()


def stored(spark, table, folder):
    """Store an Arrow table as a flow of three files."""
    return checkpoint(flow_of(spark, table).routed(lambda piece: np.arange(len(piece)) % 3, 3), folder)


def tuples(flow):
    return [tuple(row.values()) for row in flow.collect().to_pylist()]
