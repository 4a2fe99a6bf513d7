"""Run a Python function on the executors for each item of a list that the driver has, such as a list of files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession

from oag.graph.spark.kernels import to_batches
from oag.graph.spark.schemas import empty_frame, spark_schema, to_frame

T = TypeVar("T")
R = TypeVar("R")
_PICKLED = pa.schema([("index", pa.int32()), ("value", pa.binary())])


def map_tasks(
    spark: SparkSession, items: Sequence[T], produce: Callable[[T], Iterable[pa.Table]], schema: pa.Schema
) -> DataFrame:
    """Return a frame of the tables that `produce(item)` yields, with one Spark task for each item."""
    if not items:
        return empty_frame(spark, schema)

    def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        own_items = (cloudpickle.loads(value) for batch in batches for value in batch["value"].to_pylist())
        yield from to_batches((table for item in own_items for table in produce(item)), schema)

    rows = to_frame(spark, pa.table([range(len(items)), list(map(cloudpickle.dumps, items))], _PICKLED))
    return rows.repartitionById(len(items), "index").mapInArrow(apply, spark_schema(schema))


def run_tasks(spark: SparkSession, items: Sequence[T], function: Callable[[T], R]) -> list[R]:
    """Return `function(item)` for each item, computed in one Spark task each. The results must be small.

    Spark may run a task twice, even at the same time. A function that writes a file must be safe for that.
    """

    def produce(numbered: tuple[int, T]) -> Iterator[pa.Table]:
        yield pa.table([[numbered[0]], [cloudpickle.dumps(function(numbered[1]))]], _PICKLED)

    rows = map_tasks(spark, list(enumerate(items)), produce, _PICKLED).collect() if items else []
    return [cloudpickle.loads(value) for _, value in sorted(rows)]
