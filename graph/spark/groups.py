"""Aggregations that several jobs use. As everywhere in Spark, a null is lower than any value."""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def union_all(frames: Sequence[DataFrame]) -> DataFrame:
    """Concatenate frames that have the same columns, in any order."""
    return reduce(lambda first, second: first.unionByName(second), frames)


def first_in_group(frame: DataFrame, key: str, order: str) -> DataFrame:
    """Keep the first row of each group. `key` and `order` are the SQL that follows PARTITION BY and ORDER BY.

    Spark drops the other rows before the shuffle too, so a group may have any size.
    """
    rank = F.expr(f"row_number() OVER (PARTITION BY {key} ORDER BY {order})")
    return frame.withColumn("_rank", rank).where("_rank = 1").drop("_rank")


def commonest(frame: DataFrame, key: str, column: str, weight: str = "1") -> DataFrame:
    """Return each `key` with the non-null value of `column` that it has most often, or the lowest of those."""
    totals = frame.where(f"{column} IS NOT NULL").groupBy(key, column).agg(F.expr(f"sum({weight}) AS _total"))
    return first_in_group(totals, key, f"_total DESC, {column}").drop("_total")
