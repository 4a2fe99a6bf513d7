"""Build and update the structs and lists that are nested in a record."""

from collections.abc import Callable, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.graph.spark.schemas import spark_schema


def struct_column(struct_type: pa.StructType, /, **values: Column | str) -> Column:
    """Return a Spark struct of the given type, from columns or column names. The other fields are null."""
    fields = spark_schema(pa.schema(list(struct_type)))
    columns = {name: F.col(value) if isinstance(value, str) else value for name, value in values.items()}
    return F.struct(*(columns.get(field.name, F.lit(None)).cast(field.dataType).alias(field.name) for field in fields))


def update_list_items(
    rows: DataFrame, column: str, key: Sequence[str], update: Callable[[DataFrame], DataFrame]
) -> DataFrame:
    """Update the elements of a list column with a DataFrame transformation, such as a join.

    The list is exploded into one row for each `item`, with its record's `key`. `update` takes and returns such rows,
    and the list is then rebuilt in its original order.
    """
    # Two records can share a line and an id, so a hash of the list is part of the key.
    content, index = f"{column}_content", f"{column}_index"
    rows = rows.withColumn(content, F.xxhash64(column))
    items = update(rows.select(*key, content, F.posexplode(column).alias(index, "item")))
    lists = items.groupBy(*key, content).agg(F.sort_array(F.collect_set(F.struct(index, "item")))["item"].alias(column))
    return rows.drop(column).join(lists, [*key, content], "left").drop(content)
