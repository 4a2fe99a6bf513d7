"""NumPy and Arrow helpers for grouping rows, finding connected components and comparing pairs of rows.

Pairs are passed as two aligned arrays of row numbers, `left` and `right`.
"""

from collections.abc import Callable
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


def pairs_within_groups(groups: Array, max_distance: int | None = None) -> tuple[Array, Array]:
    """Return the row numbers `(left, right)` of every pair of rows in the same run of equal `groups`.

    With `max_distance`, only rows that are at most that far apart are paired.
    """
    rows = np.arange(len(groups))
    group_ends = np.append(np.flatnonzero(groups[1:] != groups[:-1]) + 1, len(groups))
    # Each row is paired with the rows that follow it in its group.
    partners = np.repeat(group_ends, np.diff(group_ends, prepend=0)) - rows - 1
    if max_distance is not None:
        partners = np.minimum(partners, max_distance)
    left = np.repeat(rows, partners)
    return left, left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(partners) - partners, partners)


def expand_ranges(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """Return every position in the given ranges, as `(index of the range, position)`.

    For example, starts `[5, 9]` and sizes `[2, 1]` give `([0, 0, 1], [5, 6, 9])`.
    """
    range_index = np.repeat(np.arange(len(sizes)), sizes)
    return range_index, np.arange(len(range_index)) + (starts + sizes - np.cumsum(sizes))[range_index]


def adjacency_matrix(size: int, left: Array, right: Array) -> sparse.csr_array:
    """Return the sparse adjacency matrix of a directed graph with `size` nodes and edges from `left` to `right`."""
    return sparse.csr_array((np.ones(len(left), bool), (left, right)), shape=(size, size))


def component_labels(size: int, left: Array, right: Array) -> Array:
    """Return the label of the connected component of each of `size` nodes, given the edges."""
    return np.asarray(connected_components(adjacency_matrix(size, left, right), directed=False)[1])


def as_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one contiguous Arrow array, copying it only if it has several chunks."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(column: pa.Array | pa.ChunkedArray, null_value: int | bool) -> Array:
    """Return a column as a NumPy array, with `null_value` in place of nulls."""
    return np.asarray((column.fill_null(null_value) if column.null_count else column).to_numpy(zero_copy_only=False))


def to_floats(column: pa.ChunkedArray) -> Array:
    """Return a numeric column as floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy())


def factorize(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return an integer code for each row, which is equal for equal values, and -1 for null."""
    return to_numpy(as_array(column).dictionary_encode().indices, -1)


def to_strings(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return a text column as a NumPy array of Python strings, with an empty string for null."""
    return np.asarray(column.fill_null("").to_numpy(zero_copy_only=False), dtype=object)


def pair_similarity(scorer: Callable[..., float], left: Array, right: Array) -> Array:
    """Apply a rapidfuzz scorer to two aligned arrays of strings, and return the scores on a scale from 0 to 1."""
    if not len(left):
        return np.zeros(0)
    return np.asarray(cpdist(left, right, scorer=scorer, dtype=np.float32)) / 100


def list_lengths(column: pa.ChunkedArray) -> Array:
    """Return the length of each list, with 0 for null."""
    return to_numpy(pc.list_value_length(column), 0)


def incidence_matrices(*columns: pa.ChunkedArray) -> list[sparse.csr_array]:
    """Return a sparse 0/1 matrix for each list column, with a 1 where a row's list contains a value.

    A value has the same column number in all the matrices.
    """
    flattened = [as_array(pc.list_flatten(column)) for column in columns]
    encoded = pa.concat_arrays(flattened).dictionary_encode()
    indices = np.split(encoded.indices.to_numpy(), np.cumsum([len(values) for values in flattened])[:-1])
    matrices = []
    for column, values in zip(columns, indices, strict=True):
        shape, offsets = (len(column), max(1, len(encoded.dictionary))), np.append(0, np.cumsum(list_lengths(column)))
        matrix = sparse.csr_array((np.ones(len(values), np.float32), values.copy(), offsets.astype(np.int32)), shape)
        matrix.sum_duplicates()
        matrix.data[:] = 1
        matrices.append(matrix)
    return matrices


def row_dot_products(first: sparse.csr_array, second: sparse.csr_array, left: Array, right: Array) -> Array:
    """Return, for each pair, the dot product of row `left` of `first` with row `right` of `second`."""
    if not len(left):
        return np.zeros(0)
    return np.asarray(first[left].multiply(second[right]).sum(axis=1)).ravel()


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows of `items`, with methods that compare the two rows of every pair at once."""

    items: pa.Table
    left: Array
    right: Array

    def compare(self, column: str) -> tuple[Array, Array]:
        """Return `(same, different)`: which pairs have equal values and which unequal. A null gives neither."""
        value_codes = factorize(self.items[column])
        known, same = self.both(value_codes >= 0), value_codes[self.left] == value_codes[self.right]
        return known & same, known & ~same

    def difference(self, column: str) -> Array:
        """Return the left row's value minus the right row's, or NaN if either is null."""
        values = to_floats(self.items[column])
        return np.asarray(values[self.left] - values[self.right])

    def count_shared(self, column: str) -> Array:
        """Return how many distinct values the two rows' lists share."""
        counts, both_filled = np.zeros(len(self.left), np.float32), self.both(list_lengths(self.items[column]) > 0)
        if both_filled.any():
            (matrix,) = incidence_matrices(self.items[column])
            counts[both_filled] = row_dot_products(matrix, matrix, self.left[both_filled], self.right[both_filled])
        return counts

    def list_contains(self, list_column: str, column: str) -> tuple[Array, Array]:
        """Return two masks: whether the left row's list contains the right row's value of `column`, and the reverse."""
        listed, sizes = pc.list_flatten(self.items[list_column]), list_lengths(self.items[list_column])
        values = as_array(self.items[column]).dictionary_encode()
        value_codes = to_numpy(values.indices, -1)
        # A list item that is no row's value gets -2, so that it does not match a null's -1.
        item_codes, starts = to_numpy(pc.index_in(listed, values.dictionary), -2), np.cumsum(sizes) - sizes

        def contains(list_rows: Array, value_rows: Array) -> Array:
            """Return, for each pair, whether the list in `list_rows` contains the value in `value_rows`."""
            pair, item = expand_ranges(starts[list_rows], sizes[list_rows])
            return np.bincount(pair[item_codes[item] == value_codes[value_rows][pair]], minlength=len(list_rows)) > 0

        return contains(self.left, self.right), contains(self.right, self.left)

    def row_flags(self, column: str) -> Array:
        """Return a boolean column with one value for each row, not each pair, to pass to `either` or `both`."""
        return np.asarray(to_floats(self.items[column]) == 1)

    def row_equals(self, column: str, value: str) -> Array:
        """Return which rows, not pairs, have this value, to pass to `either` or `both`."""
        return to_numpy(pc.equal(self.items[column], value), False)

    def either(self, row_mask: Array) -> Array:
        """Return, for each pair, whether `row_mask` is true for at least one of its rows."""
        return np.asarray(row_mask[self.left] | row_mask[self.right])

    def both(self, row_mask: Array) -> Array:
        """Return, for each pair, whether `row_mask` is true for both of its rows."""
        return np.asarray(row_mask[self.left] & row_mask[self.right])


def index_edges(edges: pa.Table, *end_columns: str) -> tuple[Array, Array, Array]:
    """Number the nodes of an edge table from 0. Return `(sorted node ids, left ends, right ends as those numbers)`."""
    ids, indices = np.unique(np.stack([edges[column].to_numpy() for column in end_columns]), return_inverse=True)
    left, right = indices.reshape(2, -1)
    return ids, left, right
