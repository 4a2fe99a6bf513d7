"""Blocking: group the items that share a blocking key into blocks of bounded size, within which pairs are compared."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.arrays import component_labels, pairs_within_groups
from oag.etl.kernels.columns import hash_rows, is_run_start
from oag.etl.link.linker import Linker
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG
from oag.graph.spark.files import checkpoint
from oag.graph.spark.kernels import map_groups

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
    members = map_groups(groups, "group", partial(_assign_blocks, linker), BLOCK_MEMBER)
    return checkpoint(members.distinct(), scratch / "blocks"), counts


def _assign_blocks(linker: Linker, rows: pa.Table) -> pa.Table:
    """Turn each `group` of rows into a block, as `BLOCK_MEMBER`. The rows are sorted by group.

    If the linker has a prefilter, a group is split into the connected components of the pairs that pass it. An item
    that is left alone gets no block.
    """
    block = np.cumsum(is_run_start(rows["group"].to_numpy())) - 1
    if linker.prefilter_columns:
        left, right = pairs_within_groups(block)
        passes = linker.prefilter(rows, left, right)
        block = component_labels(len(rows), left[passes], right[passes])
    block_ids = np.zeros(len(rows), np.int64)
    np.add.at(block_ids, block, hash_rows(rows["content"].to_numpy()))
    has_partner = np.bincount(block)[block] > 1
    return pa.table([block_ids[block[has_partner]], rows["id"].to_numpy()[has_partner]], BLOCK_MEMBER)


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

    Spark divides the sorted rows into ranges. A row's index is that within its range, plus the sizes of those before.
    """
    ranges = rows.repartitionByRange("key", "order", "id").withColumn("range", F.spark_partition_id())
    ranges = checkpoint(ranges, scratch / "ranges")
    sizes = ranges.groupBy("key", "range").count()
    starts = sizes.selectExpr("key", "range", "sum(count) OVER (PARTITION BY key ORDER BY range) - count AS start")
    index = "start + row_number() OVER (PARTITION BY key, range ORDER BY `order`, id) - 1"
    return ranges.join(starts, ["key", "range"]).withColumn("index", F.expr(index))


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
