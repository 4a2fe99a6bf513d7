"""Apply *kernels* to the rows of a DataFrame. A kernel is a function from an Arrow table to an Arrow table.

Spark shuffles and sorts the rows, and streams them to the kernel in batches. So a task needs memory for one batch, or
for one group if that is larger, and never for its whole partition.
"""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from zipimport import zipimporter

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from oag.graph.arrow_sql import sort_table
from oag.graph.spark.schemas import arrow_schema, spark_schema

Kernel = Callable[[pa.Table], pa.Table]
ROWS_PER_BATCH = 10_000
BYTES_PER_BATCH = 32 * 2**20
MAX_TRACKED_OBJECTS = 4_000


def map_batches(frame: DataFrame, kernel: Kernel, schema: pa.Schema | None = None) -> DataFrame:
    """Apply a kernel to batches of rows, none of them empty. Select only the columns that it needs first.

    The kernel's result is cast to `schema`. Without one, the kernel is first called on an empty table to find it.
    """
    return _map_tables(frame, lambda tables: tables, kernel, schema)


def map_groups(
    frame: DataFrame,
    key: str | Sequence[str],
    kernel: Kernel,
    schema: pa.Schema | None = None,
    order: Sequence[str] = (),
) -> DataFrame:
    """Do what `map_batches` does, with batches that consist of whole groups, sorted by `key` and then by `order`.

    Use it only for groups of bounded size, such as blocks. It is much faster than a call for each group.
    """
    keys = [key] if isinstance(key, str) else list(key)

    def in_order(table: pa.Table) -> pa.Table:
        return sort_table(table, *keys, *order) if order else table

    # Spark sorts by a single number much faster than by several columns, so `order` is applied to each batch instead.
    grouped = frame.repartition(*keys).sortWithinPartitions(*keys)
    return _map_tables(grouped, lambda tables: map(in_order, rebatch_by_group(tables, keys)), kernel, schema)


def map_in_one_task(frame: DataFrame, kernel: Kernel, schema: pa.Schema) -> DataFrame:
    """Apply a kernel to all the rows at once, if there are any. The frame must be small, and cheap to compute."""

    def concatenate(tables: Iterator[pa.Table]) -> list[pa.Table]:
        return [pa.concat_tables(parts).combine_chunks()] if (parts := list(tables)) else []

    return _map_tables(frame.coalesce(1), concatenate, kernel, schema)


def _map_tables(
    frame: DataFrame,
    rebatch: Callable[[Iterator[pa.Table]], Iterable[pa.Table]],
    kernel: Kernel,
    schema: pa.Schema | None,
) -> DataFrame:
    input_schema = arrow_schema(frame)
    output_schema = schema or kernel(input_schema.empty_table()).schema

    def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tables = (_cast(table, input_schema) for table in _resize(batches))
        yield from to_batches(map(kernel, rebatch(tables)), output_schema)

    return frame.mapInArrow(apply, spark_schema(output_schema))


def _resize(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Turn Spark's batches into tables that reach `ROWS_PER_BATCH` or `BYTES_PER_BATCH`, and one with the rest."""
    pending: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in filter(len, batches):
        row_bytes = 1 + batch.get_total_buffer_size() // len(batch)
        for start in range(0, len(batch), step := 1 + BYTES_PER_BATCH // row_bytes):
            pending.append(part := batch.slice(start, step))
            rows, size = rows + len(part), size + len(part) * row_bytes
            if rows >= ROWS_PER_BATCH or size >= BYTES_PER_BATCH:
                yield pa.Table.from_batches(pending).combine_chunks()
                pending, rows, size = [], 0, 0
    if pending:
        yield pa.Table.from_batches(pending).combine_chunks()


def to_batches(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Turn all that a task has computed into the batches that it returns to Spark."""
    for table in tables:
        yield from filter(len, _cast(table, schema).to_batches(ROWS_PER_BATCH))
    _shorten_pause_between_tasks()


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    return table if table.schema == schema else table.select(schema.names).cast(schema)


def rebatch_by_group(tables: Iterable[pa.Table], keys: Sequence[str]) -> Iterator[pa.Table]:
    """Move the boundaries between non-empty tables that are sorted by `keys`, so that no group spans two tables."""
    pending: list[pa.Table] = []
    for table in tables:
        last_group = table.select(keys).slice(len(table) - 1)
        last_group_start = pc.index(_equals_row(table, last_group), True).as_py()
        if last_group_start or (pending and not _equals_row(pending[-1], last_group)[-1].as_py()):
            yield pa.concat_tables([*pending, table.slice(0, last_group_start)]).combine_chunks()
            pending = []
        pending.append(table.slice(last_group_start))
    if pending:
        yield pa.concat_tables(pending).combine_chunks()


def _equals_row(table: pa.Table, row: pa.Table) -> pa.ChunkedArray:
    """Return whether each row of `table` has the values of the single `row` in its columns. A null equals a null."""
    return reduce(pc.and_, (pc.is_in(table[name], row[name].combine_chunks()) for name in row.column_names))


def _shorten_pause_between_tasks() -> None:
    """After each task, a Python worker collects garbage among all its modules and lists the zip files on its path.

    That takes longer than a small task does, so hide the modules from the collector and forget the listings.
    """
    if len(gc.get_objects()) > MAX_TRACKED_OBJECTS:
        gc.collect()
        gc.freeze()
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
