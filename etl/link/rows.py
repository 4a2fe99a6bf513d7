"""Running Python kernels over a frame's rows, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from etl.link.arrays import whole_groups
from graph.spark import spark_schema

Row = dict[str, Any]


def map_batches(rows: DataFrame, describe: Callable[[list[Row]], Iterable[Row]], schema: pa.Schema) -> DataFrame:
    """For reading distinct venues and addresses, which no native expression can do."""

    def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_pylist(list(describe(batch.to_pylist())), schema)

    return rows.mapInArrow(apply, spark_schema(schema))


def map_groups(
    rows: DataFrame, group: str, order: str, kernel: Callable[[pa.Table], pa.Table], schema: pa.Schema
) -> DataFrame:
    """Apply a kernel to tables of many whole groups at a time, each group sorted by `order`."""

    def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches, group):
            yield from kernel(table).to_batches()

    return spread(rows, group).sortWithinPartitions(group, order).mapInArrow(apply, spark_schema(schema))


def spread(rows: DataFrame, *columns: str) -> DataFrame:
    """With a stated count Spark keeps the partitions, however few their bytes: the cost ahead is in Python."""
    return rows.repartition(int(rows.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1), *columns)
