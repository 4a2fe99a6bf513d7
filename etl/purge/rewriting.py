"""Rewrite Parquet files in place. File names and row order are kept, and a file without a change is not written."""

from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from oag.graph.lake.locations import Location, open_input, replace_bytes

Transform = Callable[[pa.Table], pa.Table]
TransformOfFile = Callable[[Location], Transform]


def rewrite_files(spark: SparkSession, files: Sequence[Location], transform_of: TransformOfFile) -> None:
    """Replace each file's rows by a function of them, in parallel. `transform_of` returns that function for a file."""
    if files:
        tasks = min(len(files), 4 * spark.sparkContext.defaultParallelism)
        spark.sparkContext.parallelize(files, tasks).foreach(partial(_rewrite, transform_of))


def write_file(table: pa.Table, file: Location, group_rows: int | None = None) -> None:
    """Write a Parquet file atomically, and flush it to disk, because a published file has no other copy."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=group_rows, compression="zstd", store_schema=False)
    replace_bytes(file, sink.getvalue())


def _rewrite(transform_of: TransformOfFile, file: Location) -> None:
    """Transform one Parquet file's rows, and replace the file only if they changed."""
    with open_input(file) as content, pq.ParquetFile(content) as parquet:
        old_rows, groups = parquet.read(use_threads=False), parquet.num_row_groups
    if len(old_rows) and not (new_rows := transform_of(file)(old_rows).cast(old_rows.schema)).equals(old_rows):
        write_file(new_rows, file, 1 + len(new_rows) // groups)
