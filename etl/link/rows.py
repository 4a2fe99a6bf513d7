"""Apply a *kernel*, a Python function from Arrow data to Arrow data, to the rows of a flow, one batch at a time."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from oag.etl.kernels.arrays import ROWS_PER_BATCH, rebatch_by_group
from oag.graph.flows.exchange import concatenated
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import sort_table

Row = dict[str, Any]
Columns = dict[str, pa.Array]
Kernel = Callable[[pa.Table], pa.Table]


def map_batches(rows: Flow, kernel: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema) -> Flow:
    """Apply a kernel to batches of at most `ROWS_PER_BATCH` rows."""

    def apply(piece: pa.Table) -> pa.Table:
        return pa.Table.from_batches(map(kernel, piece.combine_chunks().to_batches(ROWS_PER_BATCH)), schema)

    return rows.map(apply, schema)


def map_rows(rows: Flow, kernel: Callable[[list[Row]], Iterable[Row]], schema: pa.Schema) -> Flow:
    """Apply a function to batches of rows as dicts. This is slow, and is for parsing distinct venues and addresses."""
    return map_batches(rows, lambda batch: pa.RecordBatch.from_pylist(list(kernel(batch.to_pylist())), schema), schema)


def map_groups(rows: Flow, group: str, order: str, kernel: Kernel, schema: pa.Schema) -> Flow:
    """Repartition by `group`, and apply a kernel to tables of many whole groups, each group sorted by `order`."""
    return map_local_groups(rows.repartition(group), group, order, kernel, schema)


def map_local_groups(rows: Flow, group: str, order: str, kernel: Kernel, schema: pa.Schema) -> Flow:
    """Do what `map_groups` does, without the shuffle, for a flow in which no group spans two partitions."""

    def apply(piece: pa.Table) -> pa.Table:
        batches = sort_table(piece, group, order).to_batches()
        return concatenated([kernel(table) for table in rebatch_by_group(batches, group)], schema)

    return rows.map(apply, schema)
