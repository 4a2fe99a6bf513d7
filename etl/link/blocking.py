"""Blocking: group the items that share a blocking key into blocks of bounded size, within which pairs are compared."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse

from oag.etl.kernels.arrays import component_labels, factorize, pairs_within_groups
from oag.etl.kernels.columns import build_lists, flatten_lists, hash_rows, is_run_start
from oag.etl.link.linker import Linker
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG
from oag.graph.spark.files import checkpoint
from oag.graph.spark.kernels import map_groups

BLOCK = pa.schema([("block", LONG), ("lowest_id", LONG), ("ids", pa.list_(LONG))])
BLOCK_MEMBER = pa.schema([("block", LONG), ("id", LONG)])


def build_blocks(linker: Linker, items: DataFrame, scratch: Location) -> tuple[DataFrame, Json]:
    """Return a row (block, id) for each item of each block, and the counts of what is left uncompared.

    A block above the linker's maximum size is sorted by `order` and cut into windows that overlap by half, so the
    work grows linearly with its size. A block's id is the sum of the hashes of its items' `content`. The same items
    therefore make one block, however many keys they share. `pipeline.link` adds the `content` column.
    """
    columns, strip_size = ["id", "content", *linker.prefilter_columns], linker.window_size // 2
    keyed = items.select(*columns, "order", F.explode(F.array_distinct("keys")).alias("key"))
    sizes = keyed.groupBy("key").agg(F.count("*").alias("size"))
    oversized = checkpoint(sizes.where(f"size > {linker.max_block_size}"), scratch / "oversized")
    counts = _count_uncompared(oversized.groupBy("size").count().collect(), strip_size)

    groups = keyed.select(*columns, "key", F.col("key").alias("group"))
    if counts["capped_blocks"]:
        windows = _cut_windows(keyed.join(oversized, "key"), strip_size, scratch)
        groups = groups.join(oversized, "key", "left_anti").unionByName(windows.select(groups.columns))
    blocks = map_groups(groups, "group", partial(_assign_blocks, linker), BLOCK)
    members = map_groups(blocks, "lowest_id", partial(_drop_redundant_blocks, linker), BLOCK_MEMBER)
    return checkpoint(members, scratch / "blocks"), counts


def _assign_blocks(linker: Linker, rows: pa.Table) -> pa.Table:
    """Turn each `group` of rows into a `BLOCK`. The rows are sorted by group.

    If the linker has a prefilter, a group is split into the connected components of the pairs that pass it. An item
    that is left alone gets no block.
    """
    block = np.cumsum(is_run_start(rows["group"].to_numpy())) - 1
    if linker.prefilter_columns:
        left, right = pairs_within_groups(block)
        passes = linker.prefilter(rows, left, right)
        block = component_labels(len(rows), left[passes], right[passes])
    members = np.flatnonzero(np.bincount(block)[block] > 1)
    members = members[np.argsort(block[members], kind="stable")]
    is_first, ids = is_run_start(block[members]), rows["id"].to_numpy()[members]
    starts = np.flatnonzero(is_first)
    block_ids = np.add.reduceat(hash_rows(rows["content"].to_numpy()[members]), starts)
    id_lists = build_lists(np.cumsum(is_first) - 1, ids, len(starts))
    return pa.table([block_ids, np.minimum.reduceat(ids, starts), id_lists], BLOCK)


def _drop_redundant_blocks(linker: Linker, blocks: pa.Table) -> pa.Table:
    """Keep one copy of each `BLOCK`, and return its members as `BLOCK_MEMBER`.

    If pairs are scored on their own, a block adds nothing to a larger one that contains it. Most such blocks have the
    same `lowest_id` as the larger one, and only those are found.
    """
    blocks = blocks.take(np.unique(blocks["block"].to_numpy(), return_index=True)[1])
    rows, ids = flatten_lists(blocks["ids"])
    is_needed = np.ones(len(blocks), bool)
    if linker.scores_pairs_alone:
        columns = factorize(blocks["lowest_id"]).astype(np.int64)[rows] << 32 | factorize(ids)
        membership = sparse.csr_array((np.ones(len(rows), np.int32), (rows, factorize(pa.array(columns)))))
        shared, sizes = (membership @ membership.T).tocoo(), np.bincount(rows)
        is_needed[shared.row[(shared.data == sizes[shared.row]) & (shared.data < sizes[shared.col])]] = False
    return pa.table([blocks["block"].take(rows), ids], BLOCK_MEMBER).filter(is_needed[rows])


def _cut_windows(rows: DataFrame, strip_size: int, scratch: Location) -> DataFrame:
    """Cut oversized blocks into overlapping windows. Return each row once for each window (`group`) that it lies in.

    A sorted block is cut into strips of `strip_size` items, and window n consists of strips n and n + 1.
    """
    strip, last_window = f"index DIV {strip_size}", f"greatest((size - 1) DIV {strip_size} - 1, 0)"
    windows = F.expr(f"explode(array_distinct(array(greatest({strip} - 1, 0), least({strip}, {last_window}))))")
    numbered = _index_within_key(rows, scratch)
    return numbered.withColumn("window", windows).withColumn("group", F.xxhash64("key", "window"))


def _index_within_key(rows: DataFrame, scratch: Location) -> DataFrame:
    """Add each row's `index` among the rows of its `key`, by `order` and `id`, without giving a key to one task.

    Spark sorts the rows in ranges, and numbers each range's rows consecutively. The index then follows from the first
    number and the count of each key in each range.
    """
    in_order = rows.repartitionByRange("key", "order", "id").sortWithinPartitions("key", "order", "id").drop("order")
    numbered = in_order.selectExpr("*", "spark_partition_id() AS range", "monotonically_increasing_id() AS number")
    numbered = checkpoint(numbered, scratch / "ranges")
    parts = numbered.groupBy("key", "range").agg(F.min("number").alias("first"), F.count("*").alias("n"))
    offsets = parts.selectExpr("key", "range", "sum(n) OVER (PARTITION BY key ORDER BY range) - n - first AS offset")
    return numbered.join(offsets, ["key", "range"]).withColumn("index", F.expr("number + offset"))


def _count_uncompared(sizes: Sequence[tuple[int, ...]], strip_size: int) -> Json:
    """Count the oversized blocks and the pairs that their windows miss. A pair counts once for each key it shares.

    `sizes` has each size of an oversized block, with the number of such blocks.
    """

    def missed_pairs(size: int) -> int:
        """Count the pairs whose items are in neither the same strip nor adjacent strips."""
        strips, rest = divmod(size, strip_size)
        return strip_size**2 * (strips - 1) * (strips - 2) // 2 + rest * strip_size * (strips - 1)

    return {
        "capped_blocks": sum(count for _, count in sizes),
        "largest_block": max((size for size, _ in sizes), default=0),
        "uncompared_pairs": sum(missed_pairs(size) * count for size, count in sizes),
    }
