"""The linker's blocking in one process without Spark, for fitting on data that fits in memory."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, pairs_within_groups
from oag.etl.kernels.columns import flatten_lists
from oag.etl.link.linker import Linker
from oag.graph.spark.kernels import ROWS_PER_BATCH, rebatch_by_group


def local_blocks(linker: Linker, items: pa.Table) -> list[pa.Table]:
    """Group items by blocking key, splitting a large block into overlapping windows as the linker does.

    Each table holds whole blocks, with the added columns `block` and `row`, the position in `items`.
    """
    ids, orders = items["id"].to_pylist(), items["order"].to_pylist()
    by_key = defaultdict(set)
    # Every pair of a block is compared here, including those that the linker's pre-filter would skip.
    for row, keys in enumerate(items["keys"].to_pylist()):
        for key in keys:
            by_key[key].add(row)
    distinct, step = set(), linker.window_size // 2
    for rows in (sorted(rows, key=lambda row: (orders[row], ids[row])) for rows in by_key.values() if len(rows) > 1):
        starts = range(0, len(rows) - step, step)
        windows = [rows] if len(rows) <= linker.max_block_size else [rows[start : start + 2 * step] for start in starts]
        distinct |= {tuple(sorted(window, key=ids.__getitem__)) for window in windows}
    memberships = [(block, row) for block, rows in enumerate(sorted(distinct)) for row in rows]
    numbers, item_rows = np.array(memberships, np.int64).reshape(-1, 2).T
    table = items.drop_columns(["keys", "members"]).take(item_rows)
    table = table.append_column("block", [numbers]).append_column("row", [item_rows])
    batches = (table.slice(start, ROWS_PER_BATCH) for start in range(0, len(table), ROWS_PER_BATCH))
    return list(rebatch_by_group(batches, ["block"]))


def candidate_pairs(linker: Linker, items: pa.Table) -> tuple[Array, Array]:
    """Return the row numbers of each distinct pair that shares a block and passes the linker's pre-filter."""
    rows, keys = flatten_lists(items["keys"].combine_chunks())
    rank = np.argsort(pc.sort_indices(items, [("order", "ascending"), ("id", "ascending")]).to_numpy())
    order = np.lexsort((rank[rows], keys.to_numpy()))
    rows, key = rows[order], keys.to_numpy()[order]
    left, right = pairs_within_groups(key, linker.max_block_size)
    members = items.select(linker.prefilter_columns).take(rows).append_column("key", [key])
    passes = linker.prefilter(members, left, right)
    a, b = np.sort([rows[left[passes]], rows[right[passes]]], axis=0)
    first, second = np.divmod(np.unique((a << 32 | b)[a != b]), 1 << 32)  # Pack each pair in one integer.
    return first, second
