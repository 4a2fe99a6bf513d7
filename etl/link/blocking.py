"""Blocking: group the items that share a blocking key into blocks of bounded size, within which pairs are compared."""

from functools import partial

import numpy as np
import pyarrow as pa

from oag.etl.kernels.arrays import component_labels, pairs_within_groups
from oag.etl.kernels.columns import hash_rows, index_in_run, is_run_start
from oag.etl.link.linker import Linker
from oag.etl.link.rows import map_groups, map_local_groups
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import sort_table
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG

BLOCK_MEMBER = pa.schema([("block", LONG), ("id", LONG), ("oversized", LONG)])
"""An item in a block. `oversized` is null unless the block is too large. It is then the size, and `block` the key."""


def build_blocks(linker: Linker, items: Flow, scratch: Location) -> tuple[Stored, Json]:
    """Return a row (block, id) for each item of each block, and the counts of what is left uncompared.

    A block above the linker's maximum size is sorted by `order` and cut into windows that overlap by half, so the
    work grows linearly with its size. A block's id is the sum of the hashes of its items' `content`. The same items
    therefore make one block, however many keys they share. `pipeline.link` adds the `content` column.
    """
    columns, strip_size = ["id", "content", *linker.prefilter_columns], linker.window_size // 2
    keyed = items.select(*columns, "keys").sql("SELECT * EXCLUDE (keys), unnest(keys) AS key FROM piece")
    by_key = map_groups(keyed, "key", "id", partial(_assign_blocks, linker, "key"), BLOCK_MEMBER)
    assigned = checkpoint(by_key.sql("SELECT DISTINCT * FROM piece"), scratch / "blocks")
    oversized = assigned.sql("SELECT block AS key, id, oversized FROM piece WHERE oversized IS NOT NULL")
    counts = _count_uncompared(oversized, strip_size)
    members = assigned.where("oversized IS NULL")
    if counts["capped_blocks"]:
        with_order = oversized.joined(items.select(*columns, "order"), "id")
        windows = with_order.repartition("key").map(partial(_cut_windows, strip_size))
        members += map_local_groups(windows, "window", "id", partial(_assign_blocks, linker, "window"), BLOCK_MEMBER)
    distinct = members.select("block", "id").repartition("id").sql("SELECT DISTINCT * FROM piece")
    return checkpoint(distinct, scratch / "placed"), counts


def _assign_blocks(linker: Linker, group_column: str, rows: pa.Table) -> pa.Table:
    """Turn each group of rows into a block, as `BLOCK_MEMBER`. The rows are sorted by `group_column` and `id`.

    If the linker has a prefilter, a group is split into the connected components of the pairs that pass it. An item
    that is left alone gets no block.
    """
    group, ids = rows[group_column].to_numpy(), rows["id"].to_numpy()
    is_distinct = is_run_start(group) | is_run_start(ids)  # An item may list the same key twice.
    group_number = np.cumsum(is_run_start(group)) - 1
    size = np.bincount(group_number, is_distinct).astype(int)[group_number]
    is_oversized = is_distinct & (size > linker.max_block_size)
    compared = np.flatnonzero(is_distinct & (size > 1) & ~is_oversized)
    block = group_number[compared]
    if linker.prefilter_columns:
        left, right = pairs_within_groups(block)
        passes = linker.prefilter(rows, compared[left], compared[right])
        block = component_labels(len(compared), left[passes], right[passes])
    block_ids = np.zeros(len(rows), np.int64)
    np.add.at(block_ids, block, hash_rows(rows["content"].to_numpy()[compared]))
    has_partner = np.bincount(block, minlength=1)[block] > 1
    regular = [block_ids[block[has_partner]], ids[compared[has_partner]], pa.nulls(has_partner.sum(), LONG)]
    oversized = [group[is_oversized], ids[is_oversized], size[is_oversized]]
    return pa.concat_tables([pa.table(regular, BLOCK_MEMBER), pa.table(oversized, BLOCK_MEMBER)])


def _cut_windows(strip_size: int, oversized: pa.Table) -> pa.Table:
    """Cut oversized blocks into overlapping windows. Return each row once for each `window` that it lies in.

    A sorted block is cut into strips of `strip_size` items, and window n consists of strips n and n + 1.
    """
    rows = sort_table(oversized, "key", "order", "id").drop_columns("order")
    key = rows["key"].to_numpy()
    strip = index_in_run(key) // strip_size
    last_window = np.maximum((rows["oversized"].to_numpy() - 1) // strip_size - 1, 0)
    first_window, second_window = np.maximum(strip - 1, 0), np.minimum(strip, last_window)
    in_two = np.flatnonzero(first_window != second_window)
    repeated, window = np.append(np.arange(len(rows)), in_two), np.append(first_window, second_window[in_two])
    return rows.take(repeated).append_column("window", [hash_rows(key[repeated], window)])


def _count_uncompared(oversized: Flow, strip_size: int) -> Json:
    """Count the oversized blocks and the pairs that their windows miss. A pair counts once for each key it shares."""
    # The rows of one key were written together, but may be read by different tasks.
    keys = oversized.sql("SELECT DISTINCT key, oversized FROM piece").repartition("key")
    sizes = keys.sql("SELECT oversized, count(DISTINCT key) AS n FROM piece GROUP BY ALL").totals("oversized")

    def missed_pairs(size: int) -> int:
        """Count the pairs whose items are in neither the same strip nor adjacent strips."""
        strips, rest = divmod(size, strip_size)
        return strip_size**2 * (strips - 1) * (strips - 2) // 2 + rest * strip_size * (strips - 1)

    return {
        "capped_blocks": sum(count for _, count in sizes),
        "largest_block": max((size for size, _ in sizes), default=0),
        "uncompared_pairs": sum(missed_pairs(size) * count for size, count in sizes),
    }
