"""Writing a table in the order of its key, so that a lookup skips most row groups, and in a large table most files."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark import StorageLevel

from oag.graph.arrow_sql import sort_table
from oag.graph.flows.files import Stored, write
from oag.graph.flows.flow import Flow, partitions_for
from oag.graph.lake.locations import Location
from oag.graph.schema.declaration import Table

FEW_FILES = 8
SAMPLED_ONE_IN = 2_000
PREFIX = 48
"""Texts that begin with this many equal bytes go to one file."""


def write_sorted(flow: Flow, table: Table, folder: Location, across_files: bool = True) -> Stored:
    """Across files, the key must begin with a number, or with two texts."""
    flow, key = flow.conformed(table.arrow), table.key
    sort = partial(_sorted, key or tuple(table.names))
    if not (across_files and key) or partitions_for(flow.spark, flow.size) <= FEW_FILES:
        return write(flow.map(sort), table, folder)
    held = replace(flow, parts=tuple(part.persist(StorageLevel.DISK_ONLY) for part in flow.parts))
    try:
        seen = flow.spark.sparkContext.union([part.map(partial(_sampled, key)) for part in held.parts]).collect()
        if len(seen) <= FEW_FILES:
            return write(held.map(sort), table, folder)
        sizes, samples = zip(*seen, strict=True)
        files, sample = partitions_for(flow.spark, sum(sizes)), np.sort(np.hstack(samples))
        bounds = sample[np.arange(1, files) * len(sample) // files]
        return write(held.routed(partial(_between, key, bounds), files).map(sort), table, folder)
    finally:
        for part in held.parts:
            part.unpersist()


def _sorted(order: tuple[str, ...], piece: pa.Table) -> pa.Table:
    return sort_table(piece, *order)


def _sampled(key: tuple[str, ...], piece: pa.Table) -> tuple[int, NDArray[Any]]:
    return piece.nbytes, _ranks(key, piece.select(key).take(np.arange(0, len(piece), SAMPLED_ONE_IN)))


def _between(key: tuple[str, ...], bounds: NDArray[Any], piece: pa.Table) -> NDArray[Any]:
    return np.searchsorted(bounds, _ranks(key, piece), "right")


def _ranks(key: tuple[str, ...], piece: pa.Table) -> NDArray[Any]:
    """Values that never fall as the key rises."""
    if pa.types.is_integer(piece[key[0]].type):
        return np.asarray(piece[key[0]].to_numpy())
    first, second = (piece[name].cast(pa.binary()) for name in key[:2])
    padded = pc.binary_join_element_wise(first, second, bytes(PREFIX), b"\0")
    fixed = pc.binary_slice(padded, 0, PREFIX).cast(pa.binary(PREFIX)).combine_chunks()
    return np.frombuffer(fixed.buffers()[1] or b"", f"S{PREFIX}", len(fixed))
