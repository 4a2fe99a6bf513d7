"""Gather the items that are worth comparing into blocks of bounded size."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from graph.lake import Json


def blocks(items: DataFrame, cap: int, window: int) -> DataFrame:
    """Rows of (block, id).

    Items that share a key form a block. One larger than `cap` is sorted by `order` and cut into windows that
    overlap by half, so work grows with its size and not with the square.
    """
    step = window // 2
    by_key = Window.partitionBy("key").orderBy("order", "id")
    whole_key = by_key.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    keyed = items.select("id", "order", F.explode(F.array_distinct("keys")).alias("key"))
    ranked = keyed.select(
        "id", "key", (F.row_number().over(by_key) - 1).alias("rank"), F.count("*").over(whole_key).alias("size")
    )
    size, strip = F.col("size"), F.floor(F.col("rank") / step)
    capped = size > cap
    last_window = F.greatest(F.floor((size - 1) / step) - 1, F.lit(0))
    windows = F.array_distinct(F.array(F.greatest(strip - 1, F.lit(0)), F.least(strip, last_window)))
    placed = ranked.where(size > 1).select(
        "id", "key", F.explode(F.when(capped, windows).otherwise(F.array(F.lit(0)))).alias("window")
    )
    members = placed.groupBy("key", "window").agg(F.sort_array(F.collect_list("id")).alias("ids"))
    # The records of one paper share most of their keys, so most blocks are the same set of items.
    return members.select("ids").distinct().select(F.xxhash64("ids").alias("block"), F.explode("ids").alias("id"))


def left_out(items: DataFrame, cap: int, window: int) -> Json:
    """What cutting blocks into windows leaves uncompared. A pair is counted once for each key that it shares."""
    step = window // 2
    sizes = items.select(F.explode(F.array_distinct("keys")).alias("key")).groupBy("key").count()
    size = F.col("count")
    capped, strips = size > cap, F.floor(size / step)
    # An item meets the earlier ones of its own strip and of the strip before.
    unmet = step * step * F.floor((strips - 1) * (strips - 2) / 2) + size % step * step * (strips - 1)
    totals = sizes.agg(
        F.count_if(capped).alias("capped_blocks"),
        F.coalesce(F.max(size), F.lit(0)).alias("largest_block"),
        F.coalesce(F.sum(F.when(capped, unmet)), F.lit(0)).alias("uncompared_pairs"),
    )
    return totals.collect()[0].asDict()
