"""Describing items in Python, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from graph.spark import spark_schema

Row = dict[str, Any]


def map_batches(rows: DataFrame, describe: Callable[[list[Row]], Iterable[Row]], schema: pa.Schema) -> DataFrame:
    """For reading names, titles and addresses, which no native expression can do."""

    def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_pylist(list(describe(batch.to_pylist())), schema)

    return rows.mapInArrow(apply, spark_schema(schema))


def spread(rows: DataFrame, *columns: str) -> DataFrame:
    """With a stated count Spark keeps the partitions, however few their bytes: the cost ahead is in Python."""
    return rows.repartition(int(rows.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1), *columns)
