"""Turn the bags of profiles into sparse vectors of weighted tokens, and compute their dot products."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from oag.etl.kernels.arrays import Array
from oag.etl.kernels.columns import flatten_lists, is_run_start, unpack_tokens
from oag.etl.link.authors.bags import BAGS
from oag.etl.link.authors.frequencies import Frequencies

IDF_BAGS = ("address", "venues", "topics")
"""The bags whose tokens are weighted by their inverse document frequency."""
ID_BAGS = ("person_ids", "name_ids", "other_ids", "earlier_ids")
"""The bags of author ids, which `identifiers.attach_ids` adds to the slots."""
DENSE_BAGS = (*IDF_BAGS, "id_sources")
"""The bags in which unrelated people often share a token, so that most dot products are not 0."""
SPARSE_BAGS = (*ID_BAGS, *(bag for bag in BAGS if bag not in DENSE_BAGS))
ALL_BAGS = (*SPARSE_BAGS, *DENSE_BAGS)
TF_BAGS = ("institutions", "address", "topics")
"""The bags in which a token's weight grows with the number of the profile's slots that have it."""
_IS_TF_BAG = np.isin(ALL_BAGS, TF_BAGS)


@dataclass(frozen=True)
class TokenCounts:
    """How often each token (a hashed co-author, venue, word or id) occurs in each profile (a candidate person).

    A token gets a separate row in each block, so that profiles of different blocks have nothing in common. The rows
    are sorted by bag and then by block, and `bag`, `block` and `rarity` have a value for each.
    """

    counts: sparse.csr_array
    """A matrix of tokens by profiles."""
    bag: Array
    """An index into `ALL_BAGS`."""
    block: Array
    rarity: Array
    """The token's weight before any term frequency is applied."""
    unshared: Array | None = None
    """The `_bag_totals` of the tokens that only one profile has. They affect no dot product, so `merge` drops them."""

    @classmethod
    def from_slots(cls, items: pa.Table, block: Array, frequencies: Frequencies) -> "TokenCounts":
        """Count the tokens of the author rows, with each row as a separate person, as before any clustering."""
        parts, row_bits = [], len(items).bit_length()
        for number, bag in enumerate(ALL_BAGS):
            rows, values = _encode_bag(items[bag])
            vocabulary_size = max(1, len(values.dictionary))
            # Sort by block, token and row, with the three packed into one integer.
            entries = np.sort((block[rows] * vocabulary_size + values.indices.to_numpy()) << row_bits | rows)
            starts = np.flatnonzero(is_run_start(entries >> row_bits))
            blocks, token = np.divmod(entries[starts] >> row_bits, vocabulary_size)
            rarity = _rarity(frequencies, bag, values.dictionary)[token]
            rows, sizes = entries & (1 << row_bits) - 1, np.diff(starts, append=len(entries))
            parts.append((rows.astype(np.int32), sizes, np.full(len(starts), number, np.int8), blocks, rarity))
        rows, sizes, bags, blocks, rarity = map(np.concatenate, zip(*parts, strict=True))
        counts = sparse.csr_array((np.ones(len(rows)), rows, _indptr(sizes)), shape=(len(sizes), len(items)))
        return cls(counts, bags, blocks, rarity)

    def merge(self, new_profile: Array) -> "TokenCounts":
        """Return the counts after each profile becomes part of its `new_profile`, or is dropped if that is -1."""
        is_kept = new_profile >= 0
        indptr, shape = _indptr(is_kept), (len(new_profile), new_profile.max() + 1)
        old_to_new = sparse.csr_array((np.ones(indptr[-1]), new_profile[is_kept].astype(np.int32), indptr), shape=shape)
        counts = self.counts @ old_to_new
        profile_count = np.diff(counts.indptr)
        single, shared = np.flatnonzero(profile_count == 1), np.flatnonzero(profile_count > 1)
        entry = counts.indptr[single]
        weights = _weights(counts.data[entry], _IS_TF_BAG[self.bag[single]], self.rarity[single])
        unshared = _bag_totals(self.bag[single], counts.indices[entry], weights, shape[1])
        if self.unshared is not None:
            unshared += old_to_new.T @ self.unshared
        return TokenCounts(counts[shared], self.bag[shared], self.block[shared], self.rarity[shared], unshared)


class BagVectors:
    """For each candidate person, a vector of weighted tokens in each bag: co-authors, venues, topics and so on.

    `token_count` and `norm` have, by bag, each person's number of distinct tokens and the length of the vector.
    """

    def __init__(self, tokens: TokenCounts) -> None:
        self._tokens, counts = tokens, tokens.counts
        self._row_sizes = sizes = np.diff(counts.indptr)
        self._row_keys = tokens.bag.astype(int) << 32 | tokens.block
        # These two have a value for each stored entry of `counts`.
        self._weights = _weights(counts.data, _IS_TF_BAG[tokens.bag].repeat(sizes), tokens.rarity.repeat(sizes))
        self._bag = tokens.bag.astype(np.int32).repeat(sizes)
        totals = _bag_totals(self._bag, counts.indices, self._weights, counts.shape[1])
        token_count, squares = np.split((totals + (0 if tokens.unshared is None else tokens.unshared)).T.copy(), 2)
        self.token_count = dict(zip(ALL_BAGS, token_count, strict=True))
        self.norm = dict(zip(ALL_BAGS, np.sqrt(squares), strict=True))

    def sparse_dots(self, is_large: Array, is_wanted: Array) -> tuple[Array, Array, Array, Array]:
        """Return the bag, the two profiles and the value of each non-zero dot product, sorted by bag.

        `is_wanted` is a matrix of bags by profiles, which selects the first vector of each product. `is_large` has a
        flag for each block. In a large block, the products in `DENSE_BAGS` are left to `dot_grid`.
        """
        counts, size = self._tokens.counts, self._tokens.counts.shape[1]
        is_used = (self._tokens.bag < len(SPARSE_BAGS)) | ~is_large[self._tokens.block]
        entries, indptr = np.flatnonzero(is_used.repeat(self._row_sizes)), _indptr(self._row_sizes[is_used])
        weights, profile, token_count = self._weights[entries], counts.indices[entries], len(indptr) - 1
        # Multiply a matrix of (bag, profile) by tokens with one of tokens by profiles.
        vector = self._bag[entries] * size + profile
        vectors = sparse.csc_array((weights, vector, indptr), shape=(is_wanted.size, token_count)).tocsr()
        wanted = np.flatnonzero(is_wanted)
        vectors = vectors if len(wanted) == is_wanted.size else vectors[wanted]
        product = vectors @ sparse.csr_array((weights, profile, indptr), shape=(token_count, size))
        bag, left = (part.astype(np.int32).repeat(np.diff(product.indptr)) for part in np.divmod(wanted, size))
        return bag, left, product.indices, product.data

    def dot_grid(self, bag: str, block: int, profiles: slice) -> Array:
        """Return the square matrix of dot products in one bag, between all the `profiles` of one block."""
        counts, key = self._tokens.counts, ALL_BAGS.index(bag) << 32 | block
        first, last = self._row_keys.searchsorted([key, key + 1])
        indptr = counts.indptr[first : last + 1]
        entries, shape = slice(indptr[0], indptr[-1]), (profiles.stop - profiles.start, last - first)
        data = self._weights[entries], counts.indices[entries] - profiles.start, indptr - indptr[0]
        vectors = sparse.csc_array(data, shape=shape)
        return np.asarray(vectors @ vectors.toarray(order="F").T)


def _indptr(row_sizes: Array) -> Array:
    """Return the row offsets of a compressed sparse matrix whose rows have these numbers of entries."""
    return np.append(0, np.cumsum(row_sizes)).astype(np.int32)


def _encode_bag(column: pa.ChunkedArray) -> tuple[Array, pa.DictionaryArray]:
    """Return the row and the dictionary-encoded value of each token in a column of lists or of packed bytes."""
    if column.type == pa.binary():
        rows, numbers = unpack_tokens(column)
        return rows, pa.array(numbers).dictionary_encode()
    rows, values = flatten_lists(column)
    return rows, values.dictionary_encode()


def _rarity(frequencies: Frequencies, bag: str, tokens: pa.Array) -> Array:
    """Return a weight for each token of one kind (`bag`), based on its IDF for address words, venues and topics.

    A source in `id_sources` weighs more if it seldom gives one name several ids. All other tokens weigh 1.
    """
    if bag == "id_sources":
        # The dot product is then -log(split rate): two ids say more if their source seldom splits a person.
        return np.sqrt(-np.log(np.array([frequencies.split_rates.get(source, 1.0) for source in tokens.to_pylist()])))
    rarity = frequencies.idf(bag, tokens.to_numpy()) if bag in IDF_BAGS else np.ones(len(tokens))
    return rarity**2 if bag in TF_BAGS else rarity


def _weights(counts: Array, uses_frequency: Array, rarity: Array) -> Array:
    """Return the weight of each token in a profile: its rarity, times log(1 + count) in one of the `TF_BAGS`."""
    return np.asarray(np.where(uses_frequency, np.log1p(counts), 1) * rarity)


def _bag_totals(bag: Array, profile: Array, weights: Array, profile_count: int) -> Array:
    """Return a row for each profile: its number of tokens in each bag, and then its sum of squared weights in each."""
    vector, cells = profile * len(ALL_BAGS) + bag, profile_count * len(ALL_BAGS)
    parts = [np.bincount(vector, values, cells).reshape(profile_count, -1) for values in (None, weights**2)]
    return np.hstack(parts, dtype=float)
