"""A table in pieces, each of which one task holds as an Arrow table."""

import gc
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from zipimport import zipimporter

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import SparkSession

from oag.graph.arrow_sql import join_tables, query, with_columns
from oag.graph.flows.exchange import ByHash, Router, concatenated, exchange
from oag.graph.spark.session import BYTES_PER_PARTITION, PARTITIONS_KEY

LOOKUP_BYTES = 128 * 2**20
"""The largest table that is handed to every task."""
SALTS = 16
"""The number of salt values for each partition, so that the partitions have similar sizes."""
LEEWAY = 3
"""A cogroup keeps the partitions of a stored flow if their number is within this factor of the one it would choose."""
OBJECTS_WATCHED = 4_000
Tables = dict[str, pa.Table]
Names = str | Sequence[str]


@dataclass(frozen=True)
class Flow:
    """It is computed each time that it is used, from its files or from its last shuffle."""

    spark: SparkSession
    parts: tuple["RDD[pa.Table]", ...]
    schema: pa.Schema
    rows: int
    size: int
    """The rows and bytes of what it was made from. They only decide the number of partitions."""
    shuffled: ByHash | None = None
    """How its last shuffle placed the rows. A kernel may have changed their keys since."""
    partition: Callable[[int], pa.Table] | None = None
    """Set where the rows are known to lie as `shuffled` says: it reads those of one partition."""

    def map(self, kernel: Callable[[pa.Table], pa.Table], schema: pa.Schema | None = None) -> "Flow":
        """Of each piece. Without a `schema`, the kernel shows it on a piece with no rows."""
        schema = schema or kernel(self.schema.empty_table()).schema
        apply = partial(_on_piece, kernel, schema)
        parts = tuple(part.flatMap(apply) for part in self.parts)
        return Flow(self.spark, parts, schema, self.rows, self.size, self.shuffled)

    def sql(self, text: str, /, **small: pa.Table) -> "Flow":
        """A query of each `piece` by itself: only after `repartition` does a piece hold all the rows of a group."""
        return self.map(lambda piece: query(text, piece=piece, **small))

    def with_columns(self, **expressions: str) -> "Flow":
        return self.map(partial(with_columns, **expressions))

    def where(self, condition: str) -> "Flow":
        return self.map(lambda piece: piece.filter(query(f"SELECT {condition} FROM piece", piece=piece).column(0)))

    def select(self, *columns: str) -> "Flow":
        return self.map(lambda piece: piece.select(columns))

    def drop(self, *columns: str) -> "Flow":
        return self.select(*(name for name in self.schema.names if name not in columns))

    def conformed(self, schema: pa.Schema) -> "Flow":
        """Exactly these columns, in their order and types."""
        return self.map(lambda piece: piece.select(schema.names), schema)

    def __add__(self, other: "Flow") -> "Flow":
        parts = self.parts + other.conformed(self.schema).parts
        return Flow(self.spark, parts, self.schema, self.rows + other.rows, self.size + other.size)

    def repartition(self, *key: str) -> "Flow":
        """Rows with the same key in the same piece."""
        return cogroup(key, piece=self).map(lambda piece: piece)

    def routed(self, router: Router, partitions: int) -> "Flow":
        return _meeting({"piece": self}, router, partitions).map(lambda piece: piece)

    def in_one_task(self) -> "Flow":
        return self.routed(lambda piece: np.zeros(len(piece), int), 1)

    def joined(self, other: "Flow", on: str, outer: bool = False) -> "Flow":
        """With the columns of `other`, which has one row at most for each value of `on`."""
        found = cogroup(on, left=self, right=other).map(partial(join_tables, on=on, outer=outer))
        return replace(found, rows=self.rows, size=self.size + self.rows * other.size // max(1, other.rows))

    def broadcast_join(self, other: "Flow", on: str, outer: bool = False) -> "Flow":
        """Join like `joined`, but safely when most rows have a null or one of a few values in `on`.

        A small `other` is sent to every task. With a large one, this flow's rows are spread by a hash of their integer
        columns, so the rows must differ in at least one of those.
        """
        if other.size <= LOOKUP_BYTES:
            return self.map(partial(join_tables, right=other.collect(), on=on, outer=outer))
        # Salt the rows, so that a frequent key cannot overload a task. Each salt fetches only the matches it needs.
        numbers = ", ".join(f'"{one.name}"' for one in self.schema if pa.types.is_integer(one.type))
        salted = self.with_columns(_salt=f"key_of(row({numbers})) % {SALTS * partitions_for(self.spark, self.size)}")
        wanted = (
            salted.select("_salt", on)
            .repartition("_salt")
            .sql(f'SELECT DISTINCT * FROM piece WHERE "{on}" IS NOT NULL')
        )
        grouped = cogroup("_salt", left=salted, right=wanted.joined(other, on))
        return grouped.map(
            lambda left, right: join_tables(left.drop_columns("_salt"), right.drop_columns("_salt"), on, outer)
        )

    def collect(self) -> pa.Table:
        """On the driver, so only for what is small however large the data."""
        return concatenated(self.spark.sparkContext.union(list(self.parts)).collect(), self.schema)

    def totals(self, *groups: str) -> list[tuple[Any, ...]]:
        """For each value of `groups`, those and the sums of the other columns."""
        sums = (f'coalesce(sum("{name}"), 0)::BIGINT AS "{name}"' for name in self.schema.names if name not in groups)
        text = f"SELECT {', '.join((*groups, *sums))} FROM piece GROUP BY ALL ORDER BY ALL"
        return [tuple(row.values()) for row in query(text, piece=self.sql(text).collect()).to_pylist()]


@dataclass(frozen=True)
class Cogroup:
    """Several flows in the same partitions. What is asked of it a second time is not shuffled again."""

    spark: SparkSession
    partitions: "RDD[Tables]"
    schemas: dict[str, pa.Schema]
    rows: int
    size: int
    shuffled: ByHash | None

    def map(self, kernel: Callable[..., pa.Table], schema: pa.Schema | None = None) -> Flow:
        """The kernel takes a table for each flow, by its name."""
        schema = schema or kernel(**{name: one.empty_table() for name, one in self.schemas.items()}).schema
        made = self.partitions.flatMap(partial(_on_tables, kernel, schema))
        return Flow(self.spark, (made,), schema, self.rows, self.size, self.shuffled)

    def sql(self, text: str, /, **small: pa.Table) -> Flow:
        return self.map(partial(query, text, **small))


def cogroup(key: Names, /, **flows: Flow) -> Cogroup:
    """Bring together the rows of all the flows that have the same key. One that is stored so does not move."""
    key = (key,) if isinstance(key, str) else tuple(key)
    first, *others = flows.values()
    assert all(one.schema.field(name).type == first.schema.field(name).type for one in others for name in key)
    count = partitions_for(first.spark, sum(one.size for one in flows.values()))
    largest = max(flows.values(), key=lambda one: one.size)
    stored = largest.shuffled if largest.partition else None
    fits = stored and stored.key == key and count / LEEWAY <= stored.partitions <= count * LEEWAY
    router = stored if stored and fits else ByHash(key, count)
    return _meeting(flows, router, router.partitions)


def flow_of(spark: SparkSession, table: pa.Table) -> Flow:
    """Of a table that the driver has."""
    return Flow(spark, (spark.sparkContext.parallelize([table], 1),), table.schema, len(table), table.nbytes)


def partitions_for(spark: SparkSession, size: int) -> int:
    """Whole rounds of the cores, since the last round takes as long however few tasks it has."""
    cores, needed = spark.sparkContext.defaultParallelism, 1 + size // BYTES_PER_PARTITION
    stated = int(spark.conf.get(PARTITIONS_KEY, "0") or 0)
    return max(stated, needed) if stated else cores * math.ceil(needed / cores)


def _meeting(flows: dict[str, Flow], router: Router, partitions: int) -> Cogroup:
    every, schemas = list(flows.values()), {name: one.schema for name, one in flows.items()}
    spark, rows, size = every[0].spark, max(one.rows for one in every), sum(one.size for one in every)
    still = {name: one.partition for name, one in flows.items() if one.partition and one.shuffled == router}
    moving = {name: (one.parts, one.schema) for name, one in flows.items() if name not in still}
    met = (
        exchange(moving, router, partitions)
        if moving
        else spark.sparkContext.parallelize([{}] * partitions, partitions)
    )
    whole = met.mapPartitionsWithIndex(partial(_with_stored, still))
    return Cogroup(spark, whole, schemas, rows, size, router if isinstance(router, ByHash) else None)


def _with_stored(still: dict[str, Callable[[int], pa.Table]], number: int, moved: Iterable[Tables]) -> Iterator[Tables]:
    for tables in moved:
        tables.update({name: read(number) for name, read in still.items()})
        yield tables


def _on_piece(kernel: Callable[[pa.Table], pa.Table], schema: pa.Schema, piece: pa.Table) -> Iterator[pa.Table]:
    if len(piece):
        yield _as_declared(kernel(piece), schema)
    release_memory()


def _on_tables(kernel: Callable[..., pa.Table], schema: pa.Schema, tables: Tables) -> Iterator[pa.Table]:
    if any(map(len, tables.values())):
        made = _as_declared(kernel(**tables), schema)
        tables.clear()
        yield made
    release_memory()


def _as_declared(table: pa.Table, schema: pa.Schema) -> pa.Table:
    return table if table.schema == schema else table.cast(schema)


def release_memory() -> None:
    """Between tasks a worker collects garbage among all its modules, and lists the zip files on its path again."""
    if len(gc.get_objects()) > OBJECTS_WATCHED:
        gc.collect()
        gc.freeze()
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
