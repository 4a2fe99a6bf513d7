"""The `Engine` that runs portable SQL on Spark."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from oag.graph import arrow_sql
from oag.graph.duckdb.engine import Engine
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.catalogue import ADDED_COLUMNS, ADDED_TABLES, SNAPSHOT_TABLES
from oag.graph.spark.files import FOR_LOOKUPS, checkpoint, read_parquet, write_parquet
from oag.graph.spark.kernels import map_batches
from oag.graph.spark.schemas import empty_frame, spark_schema, to_frame

SPARK_FUNCTIONS = {
    "unnest": "explode",
    "len": "array_size",
    "list_sort": "sort_array",
    "regexp_matches": "regexp_like",
    "string_split": "split",
}
"""Spark's names for the functions of portable SQL that DuckDB names differently."""


class SparkEngine(Engine):
    """Runs the queries on Spark. It stores tables under `scratch`, which the executors must be able to reach."""

    read_errors = (AnalysisException, pa.ArrowInvalid)

    def __init__(self, spark: SparkSession, scratch: Location) -> None:
        self.spark, self.scratch = spark, scratch
        self.frames: dict[str, DataFrame] = {}
        self._prefix = f"oag_{uuid4().hex}_"  # All the users of a session share its temporary views.

    def _add(self, name: str, frame: DataFrame) -> None:
        frame.createOrReplaceTempView(self._prefix + name)
        self.frames[name] = frame

    def _run(self, query: str) -> DataFrame:
        return self.spark.sql(self.translate(query))

    def close(self) -> None:
        """Drop the engine's views from the session."""
        for name in self.frames:
            self.spark.catalog.dropTempView(self._prefix + name)

    def add_snapshot(self, snapshot: Snapshot) -> None:
        for name, table in SNAPSHOT_TABLES.items():
            if snapshot.table(name).is_dir():
                frame = read_parquet(self.spark, snapshot.table(name))
                for column in ADDED_COLUMNS.get(name, ()):
                    if column not in frame.columns:
                        frame = frame.withColumn(column, F.lit(None).cast(spark_schema(table.arrow)[column].dataType))
                self._add(name, frame)
            elif name in ADDED_TABLES:
                self._add(name, empty_frame(self.spark, table.arrow))

    def add_parquet(self, name: str, folder: Location) -> None:
        self._add(name, read_parquet(self.spark, folder))

    def add_rows(self, name: str, rows: pa.Table) -> None:
        self._add(name, to_frame(self.spark, rows))

    def add_view(self, name: str, query: str) -> None:
        self._add(name, self._run(query))

    def add_table(self, name: str, query: str) -> None:
        self._add(name, checkpoint(self._run(query), self.scratch / f"{self._prefix}{name}"))

    def add_step(self, name: str, query: str) -> None:
        self.add_view(name, query)

    def add_computed(self, name: str, query: str, kernel: str) -> None:
        self._add(name, map_batches(self._run(query), lambda batch: arrow_sql.query(kernel, batch=batch)))

    def columns(self, name: str) -> list[str]:
        return self.frames[name].columns

    def row_hash(self, name: str, columns: Sequence[str]) -> str:
        lists = {field.name for field in self.frames[name].schema if isinstance(field.dataType, ArrayType)}
        values = (f"IF(len({column}) > 0, {column}, NULL)" if column in lists else column for column in columns)
        # `xxhash64` skips nulls, so on the bare columns it would miss a value that has moved to the next column.
        return f"xxhash64(to_json(struct({', '.join(values)})))"

    def translate(self, query: str) -> str:
        """Rename the query's functions, and put a WITH clause before it that defines each view that it may name."""
        query = re.sub(r"\b\w+(?=\()", lambda call: SPARK_FUNCTIONS.get(call[0], call[0]), query.strip())
        names = sorted(self.frames.keys() & re.findall(r"\w+", query))
        views = ", ".join(f"{name} AS (SELECT * FROM {self._prefix}{name})" for name in names)
        if not views:
            return query
        return f"WITH {views}, {query.removeprefix('WITH')}" if query.startswith("WITH") else f"WITH {views} {query}"

    def fetch_dicts(self, query: str) -> list[Json]:
        return [row.asDict() for row in self._run(query).collect()]

    def fetch(self, query: str) -> list[Any]:
        return list(map(tuple, self._run(query).collect()))

    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        return map(tuple, self._run(query).toLocalIterator())

    def write_sorted(self, query: str, columns: Sequence[str], folder: Location) -> None:
        write_parquet(self._run(query).toDF(*columns).sort(*map(F.asc_nulls_last, columns)), folder, FOR_LOOKUPS)
