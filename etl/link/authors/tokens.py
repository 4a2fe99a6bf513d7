"""What profiles hold in their bags, and the dot products of each two of them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.columns import begins, flat, unpacked
from oag.etl.link.authors.bags import BAGS
from oag.etl.link.authors.frequencies import Frequencies

WEIGHED = ("address", "venues", "topics")
ID_BAGS = ("person_ids", "name_ids", "other_ids", "earlier_ids")
BROAD = (*WEIGHED, "id_sources")
"""Bags in which strangers often have a token in common."""
NARROW = (*ID_BAGS, *(bag for bag in BAGS if bag not in BROAD))
EVERY_BAG = (*NARROW, *BROAD)
COUNTED = ("institutions", "address", "topics")
"""Bags in which a token weighs more the more slots of a profile have it."""
_IS_COUNTED = np.isin(EVERY_BAG, COUNTED)


@dataclass(frozen=True)
class Tokens:
    """Tokens by profiles. A token belongs to one bag and one block, and they are sorted so."""

    counts: sparse.csr_array
    bag: Array
    """Each token's, as a place in `EVERY_BAG`."""
    block: Array
    rarity: Array
    lone: Array | None = None
    """The `_totals` of the tokens that are left out of `counts`, as only one profile has them."""

    @classmethod
    def of(cls, items: pa.Table, block: Array, frequencies: Frequencies) -> "Tokens":
        """With each slot as a profile."""
        parts, bits = [], len(items).bit_length()
        for number, bag in enumerate(EVERY_BAG):
            rows, values = _flat_tokens(items[bag])
            width = max(1, len(values.dictionary))
            entries = np.sort((block[rows] * width + values.indices.to_numpy()) << bits | rows)
            starts = np.flatnonzero(begins(entries >> bits))
            blocks, token = np.divmod(entries[starts] >> bits, width)
            rarity = _rarity(frequencies, bag, values.dictionary)[token]
            rows, holders = entries & (1 << bits) - 1, np.diff(starts, append=len(entries))
            parts.append((rows.astype(np.int32), holders, np.full(len(starts), number, np.int8), blocks, rarity))
        rows, holders, bags, blocks, rarity = map(np.concatenate, zip(*parts, strict=True))
        counts = sparse.csr_array((np.ones(len(rows)), rows, _starts(holders)), shape=(len(holders), len(items)))
        return cls(counts, bags, blocks, rarity)

    def merged(self, member: Array) -> "Tokens":
        """For larger profiles: the one that each of these is a `member` of, or -1 to drop it."""
        stays = member >= 0
        starts = _starts(stays)
        shape = len(member), member.max() + 1
        into = sparse.csr_array((np.ones(starts[-1]), member[stays].astype(np.int32), starts), shape=shape)
        counts = self.counts @ into
        holders = np.diff(counts.indptr)
        alone, kept = np.flatnonzero(holders == 1), np.flatnonzero(holders > 1)
        entry = counts.indptr[alone]
        weights = _weights(counts.data[entry], _IS_COUNTED[self.bag[alone]], self.rarity[alone])
        lone = _totals(self.bag[alone], counts.indices[entry], weights, shape[1])
        if self.lone is not None:
            lone += into.T @ self.lone
        return Tokens(counts[kept], self.bag[kept], self.block[kept], self.rarity[kept], lone)


class Vectors:
    """Each profile's weighed tokens, as one vector in each bag."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens, counts = tokens, tokens.counts
        self._holders, size = np.diff(counts.indptr), counts.shape[1]
        is_counted, rarity = _IS_COUNTED[tokens.bag].repeat(self._holders), tokens.rarity.repeat(self._holders)
        self._weights = _weights(counts.data, is_counted, rarity)
        self._bag = tokens.bag.astype(np.int32).repeat(self._holders)
        self._place = tokens.bag.astype(int) << 32 | tokens.block
        totals = _totals(self._bag, counts.indices, self._weights, size) + (0 if tokens.lone is None else tokens.lone)
        held, squares = np.split(totals.T.copy(), 2)
        self.held = dict(zip(EVERY_BAG, held, strict=True))
        self.length = dict(zip(EVERY_BAG, np.sqrt(squares), strict=True))

    def overlaps(self, is_large: Array, is_asked: Array) -> tuple[Array, Array, Array, Array]:
        """The bag, the two profiles and the value of each dot product but 0, in the order of the bags.

        Only of the vectors, by bag and profile, for which it `is_asked`. Those of `BROAD` bags in a block that
        `is_large` are left to `square`.
        """
        counts, size = self._tokens.counts, self._tokens.counts.shape[1]
        is_wanted = (self._tokens.bag < len(NARROW)) | ~is_large[self._tokens.block]
        entries = np.flatnonzero(is_wanted.repeat(self._holders))
        starts = _starts(self._holders[is_wanted])
        weights, height = self._weights[entries], len(starts) - 1
        profile = counts.indices[entries]
        vector = self._bag[entries] * size + profile
        vectors = sparse.csc_array((weights, vector, starts), shape=(is_asked.size, height)).tocsr()
        asked = np.flatnonzero(is_asked)
        vectors = vectors if len(asked) == is_asked.size else vectors[asked]
        product = vectors @ sparse.csr_array((weights, profile, starts), shape=(height, size))
        bag, left = (part.astype(np.int32).repeat(np.diff(product.indptr)) for part in np.divmod(asked, size))
        return bag, left, product.indices, product.data

    def square(self, bag: str, block: int, profiles: slice) -> Array:
        """All the dot products of a block's profiles in one bag."""
        counts, place = self._tokens.counts, EVERY_BAG.index(bag) << 32 | block
        first, last = self._place.searchsorted([place, place + 1])
        starts = counts.indptr[first : last + 1]
        entries, shape = slice(starts[0], starts[-1]), (profiles.stop - profiles.start, last - first)
        held = self._weights[entries], counts.indices[entries] - profiles.start, starts - starts[0]
        vectors = sparse.csc_array(held, shape=shape)
        return np.asarray(vectors @ vectors.toarray(order="F").T)


def _starts(sizes: Array) -> Array:
    return np.append(0, np.cumsum(sizes)).astype(np.int32)


def _flat_tokens(column: pa.ChunkedArray) -> tuple[Array, pa.DictionaryArray]:
    if column.type == pa.binary():
        rows, numbers = unpacked(column)
        return rows, pa.array(numbers).dictionary_encode()
    rows, values = flat(column)
    return rows, values.dictionary_encode()


def _rarity(frequencies: Frequencies, bag: str, tokens: pa.Array) -> Array:
    if bag == "id_sources":
        return np.sqrt(-np.log(np.array([frequencies.split_rates.get(one, 1.0) for one in tokens.to_pylist()])))
    rarity = frequencies.rarity(bag, tokens.to_numpy()) if bag in WEIGHED else np.ones(len(tokens))
    return rarity**2 if bag in COUNTED else rarity


def _weights(counts: Array, is_counted: Array, rarity: Array) -> Array:
    return np.asarray(np.where(is_counted, np.log1p(counts), 1) * rarity)


def _totals(bag: Array, profile: Array, weights: Array, size: int) -> Array:
    """A row for each profile: its number of weights in each bag, and then the sum of their squares in each."""
    vector, cells = profile * len(EVERY_BAG) + bag, size * len(EVERY_BAG)
    parts = [np.bincount(vector, each, cells).reshape(size, -1) for each in (None, weights**2)]
    return np.hstack(parts, dtype=float)
