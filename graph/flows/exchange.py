"""Spark's shuffle, carrying pieces of Arrow tables whole, so that the JVM never sees a row."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import RDD

from oag.errors import OagError
from oag.graph.arrow_sql import query

Router = Callable[[pa.Table], NDArray[Any]]
"""The partition of each row."""
Parcel = tuple[int, tuple[str, bytes]]
"""A partition, and some rows of a named table."""
PARCEL_BYTES = 8 * 2**20
"""A parcel must fit a task's share of the JVM's memory."""
FAN_OUT = 128
"""With more partitions, parcels would hold few rows each. Rows then go by way of a group of this many partitions."""


@dataclass(frozen=True)
class ByHash:
    """A router."""

    key: tuple[str, ...]
    partitions: int
    version: str = duckdb.__version__

    def __call__(self, piece: pa.Table) -> NDArray[Any]:
        if self.version != duckdb.__version__:
            raise OagError(f"an executor has DuckDB {duckdb.__version__}, and needs the driver's {self.version}")
        columns = ", ".join(f'"{name}"' for name in self.key)
        # By the high bits: DuckDB's own hash tables go by the low ones.
        text = f"SELECT ((hash({columns}) >> 24) % {self.partitions})::INT FROM piece"
        return np.asarray(query(text, piece=piece.select(self.key)).column(0).to_numpy())


def exchange(
    sides: Mapping[str, tuple[Sequence["RDD[pa.Table]"], pa.Schema]], router: Router, partitions: int
) -> "RDD[dict[str, pa.Table]]":
    """For each partition, all its rows of each side, in no order."""
    sent = []
    for name, (parts, schema) in sides.items():
        for part in parts:
            if partitions > FAN_OUT:
                relayed = _sent(part, partial(_relay, router, partitions, FAN_OUT), name, partitions)
                part = relayed.mapPartitions(partial(_opened, {name: schema})).flatMap(dict.values)
            sent.append(_sent(part, partial(_direct, router), name, partitions))
    together = sent[0].context.union(sent)  # Spark keeps the partitions of a union that all its parts share.
    assert together.getNumPartitions() == partitions
    return together.mapPartitions(partial(_opened, {name: schema for name, (_, schema) in sides.items()}))


def _direct(router: Router, sender: int, piece: pa.Table) -> NDArray[Any]:
    return router(piece)


def _relay(router: Router, partitions: int, fan_out: int, sender: int, piece: pa.Table) -> NDArray[Any]:
    first = router(piece) // fan_out * fan_out
    return np.asarray(first + sender % np.minimum(fan_out, partitions - first))


def _sent(part: "RDD[pa.Table]", route: Callable[..., NDArray[Any]], name: str, partitions: int) -> "RDD[Parcel]":
    def parcels(sender: int, pieces: Iterable[pa.Table]) -> Iterator[Parcel]:
        for piece in filter(len, pieces):
            to = route(sender, piece).astype(np.min_scalar_type(partitions))
            ordered, sizes = piece.take(np.argsort(to, kind="stable")), np.bincount(to)
            most = 1 + len(piece) * PARCEL_BYTES // max(1, ordered.get_total_buffer_size())
            for partition, (first, end) in enumerate(pairwise([0, *np.cumsum(sizes).tolist()])):
                for start in range(first, end, most):
                    yield partition, (name, _packed(ordered[start : min(start + most, end)]))

    return part.mapPartitionsWithIndex(parcels).partitionBy(partitions, int)


def _packed(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    ) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def _opened(schemas: dict[str, pa.Schema], parcels: Iterable[Parcel]) -> Iterator[dict[str, pa.Table]]:
    found = defaultdict(list)
    for _, (name, content) in parcels:
        found[name].append(pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all())
    yield {name: concatenated(found.pop(name, []), schema) for name, schema in schemas.items()}


def concatenated(tables: Sequence[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables(tables).combine_chunks() if tables else schema.empty_table()
