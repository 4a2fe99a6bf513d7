"""Read a folder of Parquet files as an endless shuffled sequence of rows, starting at any position."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oag.errors import InputError
from oag.graph.lake.layout import PASSAGES
from oag.graph.lake.locations import Location, open_input, sorted_glob
from oag.training.model.papers import KEYS

ROWS_PER_READ = 1024
Row = dict[str, Any]


@contextmanager
def _open_shard(path: Location, columns: Sequence[str]) -> Iterator[pq.ParquetFile]:
    """Open a shard, and report a missing column or a damaged file as an `InputError`."""
    try:
        with open_input(path) as content, pq.ParquetFile(content) as file:
            if missing := [key for key in columns if key not in file.schema_arrow.names]:
                raise InputError(f"{path} is not a shard: it has no column {missing[0]}")
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


class RowStream:
    """An endless sequence of the rows in a folder, with one row group in memory at a time.

    Each epoch shuffles the row groups, and the rows within each group. The row at a position depends only on the files
    and the seed. So ranks divide positions among them, not files, and uneven files cannot leave a rank short.
    """

    def __init__(self, folder: Location, columns: Sequence[str], seed: int) -> None:
        self._columns, self._seed = list(columns), seed
        self._groups: list[tuple[Location, int]] = []
        sizes = []
        for path in sorted_glob(folder, "[!._]*.parquet"):
            with _open_shard(path, columns) as file:
                for group in range(file.num_row_groups):
                    self._groups.append((path, group))
                    sizes.append(file.metadata.row_group(group).num_rows)
        self._sizes = np.array(sizes, dtype=np.int64)
        self.size = sum(sizes)
        self._loaded = range(0)
        """The positions of the row group that is in memory."""
        self._table = pa.table({})
        self._row_order = np.arange(0)

    def read(self, positions: range) -> Iterator[Row]:
        """Yield the rows at these positions. Positions from `size` onwards belong to later epochs."""
        position = positions.start
        while position < positions.stop:
            if position not in self._loaded:
                self._load_group(position)
            stop = min(positions.stop, self._loaded.stop, position + ROWS_PER_READ)
            rows = self._row_order[position - self._loaded.start : stop - self._loaded.start]
            yield from self._table.take(rows).to_pylist()
            position = stop

    def _load_group(self, position: int) -> None:
        """Load and shuffle the row group that contains `position`."""
        epoch, offset = divmod(position, self.size)
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._groups))
        ends = np.cumsum(self._sizes[order])
        index = int(np.searchsorted(ends, offset, side="right"))
        path, group = self._groups[order[index]]
        with _open_shard(path, self._columns) as file:
            self._table = file.read_row_group(group, columns=self._columns)
        self._row_order = np.random.default_rng([self._seed, epoch, index + 1]).permutation(len(self._table))
        end = epoch * self.size + int(ends[index])
        self._loaded = range(end - len(self._table), end)

    def sample(self, count: int) -> Iterator[Row]:
        """Return up to `count` distinct rows, from the start of the first epoch."""
        return self.read(range(min(self.size, count)))


def paper_stream(shards: Location, split: str, seed: int) -> RowStream:
    """Return the stream of the papers in one split of the shards."""
    return RowStream(shards / f"split={split}", KEYS, seed)


def passage_stream(shards: Location, seed: int) -> RowStream:
    """Return the stream of the passages of full texts. It is empty if the shards have none."""
    return RowStream(shards / PASSAGES, ("title", "authors", "sentences"), seed)
