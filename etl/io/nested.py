"""Building and changing the structs and lists inside a record."""

from collections.abc import Callable, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from oag.graph.spark import spark_schema


def struct_of(kind: pa.StructType, /, **given: Column | str) -> Column:
    """A struct of the declared type. Fields that are not given are null."""
    fields = spark_schema(pa.schema(list(kind)))
    found = {name: F.col(value) if isinstance(value, str) else value for name, value in given.items()}
    return F.struct(*(found.get(one.name, F.lit(None)).cast(one.dataType).alias(one.name) for one in fields))


def struct_array(kind: pa.StructType, given: pa.Table, without: str | None = None) -> pa.StructArray:
    """As `struct_of`, from the columns of a table. It is null where the column `without` is."""
    fields = [
        given[one.name].combine_chunks().cast(one.type)
        if one.name in given.column_names
        else pa.nulls(len(given), one.type)
        for one in kind
    ]
    mask = given[without].is_null().combine_chunks() if without else None
    return pa.StructArray.from_arrays(fields, fields=list(kind), mask=mask)


def with_items(rows: DataFrame, column: str, key: Sequence[str], change: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """Rewrite a list through joins. `change` takes and returns a row for each `item`, with its row's `key`."""
    # Two records can share a line and an id, so the list itself is part of the key.
    content, index = f"{column}_content", f"{column}_index"
    rows = rows.withColumn(content, F.xxhash64(column))
    items = change(rows.select(*key, content, F.posexplode(column).alias(index, "item")))
    lists = items.groupBy(*key, content).agg(F.sort_array(F.collect_set(F.struct(index, "item")))["item"].alias(column))
    return rows.drop(column).join(lists, [*key, content], "left").drop(content)
