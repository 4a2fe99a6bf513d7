"""Gather the items that are worth comparing into blocks of bounded size."""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from etl.link.arrays import connected, pairs_within
from etl.link.columns import begins, hashed
from etl.link.linker import Linker
from etl.link.rows import map_groups
from graph.lake import Json
from graph.locations import Location
from graph.schema import LONG
from graph.spark import keep

PLACED = pa.schema([("block", LONG), ("id", LONG), ("oversized", LONG)])
"""An item in a block. If that is too large, `block` is its key and `oversized` its size."""


def blocks(
    linker: Linker, items: DataFrame, scratch: Location, keys: DataFrame | None = None
) -> tuple[DataFrame, Json]:
    """Rows of (block, id), for all keys or for the given ones, and the count of what is left uncompared.

    Items that share a key form a block. One larger than the linker's cap is sorted by `order` and cut into windows
    that overlap by half, so work grows with its size and not with the square. A block is named by the sum of its
    items' `content`, so the same items make one block, however many keys they share.
    """
    narrow = ["id", "content", *linker.screened]
    kernel = partial(place, linker)
    keyed = items.select(*narrow, F.explode("keys").alias("key")).withColumn("group", F.col("key"))
    keyed = keyed if keys is None else keyed.join(keys, "key", "semi")
    placed = keep(map_groups(keyed, "group", "id", kernel, PLACED), scratch / "blocks")
    oversized = placed.where("oversized IS NOT NULL").withColumnRenamed("block", "key")
    left_out = _left_out(oversized, linker.window // 2)
    found = placed.where("oversized IS NULL")
    if left_out["capped_blocks"]:
        windows = _windows(oversized.join(items.select(*narrow, "order"), "id"), linker.window // 2)
        found = found.union(map_groups(windows.select(*narrow, "key", "group"), "group", "id", kernel, PLACED))
    return found.select("block", "id").repartition("id").distinct(), left_out


def place(linker: Linker, rows: pa.Table) -> pa.Table:
    """As `PLACED`, from rows sorted by `group` and `id`. A block falls into the parts that the screen leaves."""
    group, ids = rows["group"].to_numpy(), rows["id"].to_numpy()
    is_new = begins(group) | begins(ids)
    number = np.cumsum(begins(group)) - 1
    size = np.bincount(number, is_new).astype(int)[number]
    large = is_new & (size > linker.block_cap)
    within = np.flatnonzero(is_new & (size > 1) & ~large)
    part = number[within]
    if linker.screened:
        left, right = pairs_within(part)
        worth = linker.screen(rows, within[left], within[right])
        part = connected(len(within), left[worth], right[worth])
    names = np.zeros(len(rows), np.int64)
    np.add.at(names, part, hashed(rows["content"].to_numpy()[within]))
    has_company = np.bincount(part, minlength=1)[part] > 1
    small = [names[part[has_company]], ids[within[has_company]], pa.nulls(has_company.sum(), LONG)]
    return pa.concat_tables([pa.table(small, PLACED), pa.table([group[large], ids[large], size[large]], PLACED)])


def _windows(oversized: DataFrame, step: int) -> DataFrame:
    strip = F.floor((F.row_number().over(Window.partitionBy("key").orderBy("order", "id")) - 1) / step)
    last = F.greatest(F.floor((F.col("oversized") - 1) / step) - 1, F.lit(0))
    windows = F.array_distinct(F.array(F.greatest(F.col("strip") - 1, F.lit(0)), F.least("strip", last)))
    placed = oversized.withColumn("strip", strip).withColumn("window", F.explode(windows))
    return placed.withColumn("group", F.xxhash64("key", "window"))


def _left_out(oversized: DataFrame, step: int) -> Json:
    """What cutting blocks into windows leaves uncompared. A pair is counted once for each key that it shares."""
    size = F.col("oversized")
    strips = F.floor(size / step)
    # An item meets the earlier ones of its own strip and of the strip before.
    unmet = step * step * F.floor((strips - 1) * (strips - 2) / 2) + size % step * step * (strips - 1)
    totals = (
        oversized.select("key", size)
        .distinct()
        .agg(
            F.count("*").alias("capped_blocks"),
            F.coalesce(F.max(size), F.lit(0)).alias("largest_block"),
            F.coalesce(F.sum(unmet), F.lit(0)).alias("uncompared_pairs"),
        )
    )
    return totals.collect()[0].asDict()
