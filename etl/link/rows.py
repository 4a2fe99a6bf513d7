"""Running Python kernels over a flow's rows, a batch at a time."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from oag.etl.kernels.arrays import ROWS_PER_BATCH, whole_groups
from oag.graph.flows.exchange import concatenated
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import in_order

Row = dict[str, Any]


def map_batches(rows: Flow, kernel: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema) -> Flow:
    def apply(piece: pa.Table) -> pa.Table:
        return pa.Table.from_batches(map(kernel, piece.combine_chunks().to_batches(ROWS_PER_BATCH)), schema)

    return rows.map(apply, schema)


def map_rows(rows: Flow, describe: Callable[[list[Row]], Iterable[Row]], schema: pa.Schema) -> Flow:
    """For reading distinct venues and addresses, which no native expression can do."""
    return map_batches(
        rows, lambda batch: pa.RecordBatch.from_pylist(list(describe(batch.to_pylist())), schema), schema
    )


def map_groups(rows: Flow, group: str, order: str, kernel: Callable[[pa.Table], pa.Table], schema: pa.Schema) -> Flow:
    """Apply a kernel to tables of many whole groups at a time, each group sorted by `order`."""
    return within_groups(rows.by(group), group, order, kernel, schema)


def within_groups(
    rows: Flow, group: str, order: str, kernel: Callable[[pa.Table], pa.Table], schema: pa.Schema
) -> Flow:
    """As `map_groups`, where each piece holds whole groups already."""

    def apply(piece: pa.Table) -> pa.Table:
        batches = in_order(piece, group, order).to_batches()
        return concatenated([kernel(table) for table in whole_groups(batches, group)], schema)

    return rows.map(apply, schema)
