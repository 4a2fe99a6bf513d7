"""Vectorised pieces that the pair kernels share. Nothing here needs Spark."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz.process import cpdist
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Array = NDArray[Any]
ROWS_PER_BATCH = 10_000


def whole_groups(batches: Iterable[pa.RecordBatch], column: str) -> Iterator[pa.Table]:
    """Re-cut batches that are sorted by `column` into tables of a handy size that never split a group."""
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        for start in range(0, batch.num_rows, ROWS_PER_BATCH):
            piece = batch.slice(start, ROWS_PER_BATCH)
            groups = piece[column].to_numpy()
            last_begins = int(np.argmax(groups == groups[-1]))
            if last_begins:
                yield pa.Table.from_batches([*pending, piece.slice(0, last_begins)]).combine_chunks()
                pending = []
            pending.append(piece.slice(last_begins))
    if pending:
        yield pa.Table.from_batches(pending).combine_chunks()


def pairs_within(groups: Array, reach: int | None = None) -> tuple[Array, Array]:
    """Row numbers of every pair in each run of equal `groups`, or of those at most `reach` rows apart."""
    rows = np.arange(len(groups))
    ends = np.append(np.flatnonzero(groups[1:] != groups[:-1]) + 1, len(groups))
    later = np.repeat(ends, np.diff(ends, prepend=0)) - rows - 1
    if reach is not None:
        later = np.minimum(later, reach)
    left = np.repeat(rows, later)
    return left, left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)


def spans(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """For each place in some stretches, which stretch it is in, and the place."""
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (starts + sizes - np.cumsum(sizes))[which]


def adjacency(size: int, left: Array, right: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(left), bool), (left, right)), shape=(size, size))


def connected(size: int, left: Array, right: Array) -> Array:
    """For each of `size` nodes, the number of its connected component."""
    return np.asarray(connected_components(adjacency(size, left, right), directed=False)[1])


def joined(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """In one piece, which is not copied if it already is."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def filled(column: pa.Array | pa.ChunkedArray, missing: int | bool) -> Array:
    """With `missing` for null."""
    return np.asarray((column.fill_null(missing) if column.null_count else column).to_numpy(zero_copy_only=False))


def numbers(column: pa.ChunkedArray) -> Array:
    """A numeric column as floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy())


def codes(column: pa.Array | pa.ChunkedArray) -> Array:
    """An integer for each distinct value, and -1 for null."""
    return filled(joined(column).dictionary_encode().indices, -1)


def texts(column: pa.Array | pa.ChunkedArray) -> Array:
    return np.asarray(column.fill_null("").to_numpy(zero_copy_only=False), dtype=object)


def similarity(scorer: Callable[..., float], left: Array, right: Array) -> Array:
    """A rapidfuzz scorer over aligned texts, from 0 to 1."""
    if not len(left):
        return np.zeros(0)
    return np.asarray(cpdist(left, right, scorer=scorer, dtype=np.float32)) / 100


def lengths(column: pa.ChunkedArray) -> Array:
    return filled(pc.list_value_length(column), 0)


def incidence(*columns: pa.ChunkedArray) -> list[sparse.csr_array]:
    """For each list column, a 0/1 matrix of rows by values. The matrices share their value numbering."""
    flat = [joined(pc.list_flatten(column)) for column in columns]
    encoded = pa.concat_arrays(flat).dictionary_encode()
    indices = np.split(encoded.indices.to_numpy(), np.cumsum([len(values) for values in flat])[:-1])
    matrices = []
    for column, values in zip(columns, indices, strict=True):
        shape, offsets = (len(column), max(1, len(encoded.dictionary))), np.append(0, np.cumsum(lengths(column)))
        matrix = sparse.csr_array((np.ones(len(values), np.float32), values.copy(), offsets.astype(np.int32)), shape)
        matrix.sum_duplicates()
        matrix.data[:] = 1
        matrices.append(matrix)
    return matrices


def shared(first: sparse.csr_array, second: sparse.csr_array, left: Array, right: Array) -> Array:
    """The dot product of row `left` of one matrix with row `right` of the other, for each pair."""
    if not len(left):
        return np.zeros(0)
    return np.asarray(first[left].multiply(second[right]).sum(axis=1)).ravel()


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows of `items`. Every method gives an array, or two, with a value for each pair."""

    items: pa.Table
    left: Array
    right: Array

    def agreement(self, column: str) -> tuple[Array, Array]:
        """Which pairs have the same value, and which have different ones. A null gives neither."""
        coded = codes(self.items[column])
        known, same = self.both(coded >= 0), coded[self.left] == coded[self.right]
        return known & same, known & ~same

    def difference(self, column: str) -> Array:
        values = numbers(self.items[column])
        return np.asarray(values[self.left] - values[self.right])

    def common(self, column: str) -> Array:
        """How many values the two lists share."""
        counts, have = np.zeros(len(self.left), np.float32), self.both(lengths(self.items[column]) > 0)
        if have.any():
            (matrix,) = incidence(self.items[column])
            counts[have] = shared(matrix, matrix, self.left[have], self.right[have])
        return counts

    def lists(self, list_column: str, column: str) -> tuple[Array, Array]:
        """Whether the left row's list holds the right row's value, and the other way round."""
        listed, sizes = pc.list_flatten(self.items[list_column]), lengths(self.items[list_column])
        values = joined(self.items[column]).dictionary_encode()
        own = filled(values.indices, -1)
        held, starts = filled(pc.index_in(listed, values.dictionary), -2), np.cumsum(sizes) - sizes

        def holds(lister: Array, other: Array) -> Array:
            pair, at = spans(starts[lister], sizes[lister])
            return np.bincount(pair[held[at] == own[other][pair]], minlength=len(lister)) > 0

        return holds(self.left, self.right), holds(self.right, self.left)

    def flag(self, column: str) -> Array:
        """A boolean column, by row and not by pair, for `either` and `both`."""
        return np.asarray(numbers(self.items[column]) == 1)

    def equals(self, column: str, value: str) -> Array:
        """By row, as `flag` is."""
        return filled(pc.equal(self.items[column], value), False)

    def either(self, holds: Array) -> Array:
        return np.asarray(holds[self.left] | holds[self.right])

    def both(self, holds: Array) -> Array:
        return np.asarray(holds[self.left] & holds[self.right])


def numbered_edges(edges: pa.Table, *ends: str) -> tuple[Array, Array, Array]:
    """The distinct ids in two columns, and each column as places among them."""
    ids, places = np.unique(np.stack([edges[end].to_numpy() for end in ends]), return_inverse=True)
    left, right = places.reshape(2, -1)
    return ids, left, right
