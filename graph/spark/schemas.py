"""Convert between Arrow and Spark schemas, and select fields of nested columns."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType


def spark_schema(schema: pa.Schema) -> StructType:
    """Convert an Arrow schema to a Spark schema in which every field is nullable."""
    return from_arrow_schema(schema).toNullable()


def arrow_schema(frame: DataFrame) -> pa.Schema:
    """Return a frame's schema in Arrow's types, with every field nullable."""
    return to_arrow_schema(frame.schema.toNullable())


def to_frame(spark: SparkSession, table: pa.Table) -> DataFrame:
    """Return a small Arrow table from the driver as a DataFrame."""
    return spark.createDataFrame(table, spark_schema(table.schema))


def empty_frame(spark: SparkSession, columns: pa.Schema | Sequence[tuple[str, pa.DataType]]) -> DataFrame:
    """Return an empty DataFrame. `limit(0)` tells the optimiser that it is empty, so a join with it costs nothing."""
    return to_frame(spark, pa.schema(columns).empty_table()).limit(0)


def conform(frame: DataFrame, schema: pa.Schema) -> DataFrame:
    """Select exactly the columns of `schema`, in its order and types. Spark casts a struct's fields by position."""
    types = {field.name: field.dataType for field in frame.schema.toNullable()}
    columns: list[Column | str] = [
        field.name if types.get(field.name) == field.dataType else frame[field.name].cast(field.dataType)
        for field in spark_schema(schema)
    ]
    return frame.select(*columns)


def prune_schema(schema: pa.Schema, paths: Sequence[str]) -> pa.Schema:
    """Keep the columns that `paths` name. `authors.name` names one field of a struct, also inside a list."""
    return pa.schema(_prune_fields(schema, paths))


def _prune_fields(fields: pa.Schema | pa.StructType, paths: Sequence[str]) -> list[pa.Field]:
    subpaths: dict[str, list[str]] = {}
    for name, _, rest in (path.partition(".") for path in paths):
        subpaths.setdefault(name, []).append(rest)
    return [pa.field(name, _prune_type(fields.field(name).type, rest)) for name, rest in subpaths.items()]


def _prune_type(data_type: pa.DataType, paths: Sequence[str]) -> pa.DataType:
    """Keep the struct fields that `paths` name, in their declared order. An empty path keeps the whole type."""
    if "" in paths:
        return data_type
    if pa.types.is_list(data_type):
        return pa.list_(_prune_type(data_type.value_type, paths))
    return pa.struct(sorted(_prune_fields(data_type, paths), key=lambda field: data_type.get_field_index(field.name)))
