"""A folder of Parquet files, as an endless shuffled sequence of rows that can be read from any position."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError
from oag.graph.lake.locations import Location, matching, reader
from oag.training.model.papers import KEYS

ROWS_AT_ONCE = 1024
Row = dict[str, Any]


@contextmanager
def _opened(path: Location, columns: Sequence[str]) -> Iterator[pq.ParquetFile]:
    try:
        with reader(path) as content, pq.ParquetFile(content) as file:
            if absent := [key for key in columns if key not in file.schema_arrow.names]:
                raise InputError(f"{path} is not a shard: it has no column {absent[0]}")
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


class RowStream:
    """Each epoch visits the row groups in a new order, and the rows of each in a new order. One group is in memory.

    The row at a position depends on the files and the seed alone. So ranks share out positions, not files, and
    uneven files cannot leave one of them short.
    """

    def __init__(self, folder: Location, columns: Sequence[str], seed: int) -> None:
        self._columns, self._seed = list(columns), seed
        self._groups: list[tuple[Location, int]] = []
        sizes = []
        for path in matching(folder, "[!._]*.parquet"):
            with _opened(path, columns) as file:
                for group in range(file.num_row_groups):
                    self._groups.append((path, group))
                    sizes.append(file.metadata.row_group(group).num_rows)
        self._sizes = np.array(sizes, dtype=np.int64)
        self.size = sum(sizes)
        self._held = range(0)
        self._table = pa.table({})
        self._row_order = np.arange(0)

    def read(self, positions: range) -> Iterator[Row]:
        position = positions.start
        while position < positions.stop:
            if position not in self._held:
                self._hold(position)
            stop = min(positions.stop, self._held.stop, position + ROWS_AT_ONCE)
            rows = self._row_order[position - self._held.start : stop - self._held.start]
            yield from self._table.take(rows).to_pylist()
            position = stop

    def _hold(self, position: int) -> None:
        epoch, offset = divmod(position, self.size)
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._groups))
        ends = np.cumsum(self._sizes[order])
        turn = int(np.searchsorted(ends, offset, side="right"))
        path, group = self._groups[order[turn]]
        with _opened(path, self._columns) as file:
            self._table = file.read_row_group(group, columns=self._columns)
        self._row_order = np.random.default_rng([self._seed, epoch, turn + 1]).permutation(len(self._table))
        end = epoch * self.size + int(ends[turn])
        self._held = range(end - len(self._table), end)

    def sample(self, count: int) -> Iterator[Row]:
        return self.read(range(min(self.size, count)))


def paper_stream(shards: Location, split: str, seed: int) -> RowStream:
    return RowStream(shards / f"split={split}", KEYS, seed)
