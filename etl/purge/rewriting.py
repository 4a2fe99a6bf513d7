"""Rewriting Parquet files in place, so that their names, their order and the files without a change stay."""

from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from oag.graph.lake.locations import Location, reader, replace_bytes

Kernel = Callable[[pa.Table], pa.Table]


def rewrite_files(spark: SparkSession, files: Sequence[Location], kernel: Callable[[Location], Kernel]) -> None:
    """`kernel` returns the function to apply to a given file. Each file is replaced atomically."""
    if files:
        spark.sparkContext.parallelize(files, min(len(files), 4 * spark.sparkContext.defaultParallelism)).foreach(
            partial(_rewrite, kernel)
        )


def write_file(table: pa.Table, file: Location, group_rows: int | None = None) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=group_rows, compression="zstd", store_schema=False)
    replace_bytes(file, sink.getvalue())


def _rewrite(kernel: Callable[[Location], Kernel], file: Location) -> None:
    with reader(file) as content, pq.ParquetFile(content) as parquet:
        before, groups = parquet.read(use_threads=False), parquet.num_row_groups
    if len(before) and not (after := kernel(file)(before).cast(before.schema)).equals(before):
        write_file(after, file, 1 + len(after) // groups)
