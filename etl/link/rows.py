"""Rows as Python dicts, for the kernels that parse venues and addresses one at a time."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

Row = dict[str, Any]
Columns = dict[str, pa.Array]


def on_rows(function: Callable[[list[Row]], Iterable[Row]], schema: pa.Schema) -> Callable[[pa.Table], pa.Table]:
    """Turn a function over dicts into a kernel. This is slow, so use it on distinct values only."""
    return lambda table: pa.Table.from_pylist(list(function(table.to_pylist())), schema)
