"""Summarise each profile, list the candidate pairs of profiles in each block, and compute their features.

A profile is identified by its *root*, the row of one of its slots. Two profiles are a candidate pair if their names
are compatible, or if they share an author id.

Facts about pairs are kept in *grids*: a square matrix for each block, with a *cell* for each ordered pair of its
profiles. All the grids are laid end to end in one flat array, as `grid_offsets` describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array
from oag.etl.link.authors.block_names import BlockNames, ProfileNames, grid_offsets
from oag.etl.link.authors.features import SOURCE_ID_BAGS, PairIndex, ProfileStats, name_features, profile_features
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.pruning import Pruner
from oag.etl.link.authors.subjects import VECTOR_LENGTH, subject_vectors, unit_rows
from oag.etl.link.authors.tokens import ALL_BAGS, DENSE_BAGS, SPARSE_BAGS, BagVectors, TokenCounts
from oag.etl.link.linker import Features
from oag.etl.normalize.names import MISMATCH

MIN_GRID_CELLS = 5_000
"""A block with this many pairs to score is *large*, and is handled by itself as a grid. The others share one list."""
SUBJECT_BATCH = 4_000
"""The subject vectors of this many pairs fit in the processor's cache."""
_IS_SOURCE_ID_BAG = np.isin(ALL_BAGS, SOURCE_ID_BAGS)


@dataclass(frozen=True)
class ProfilePairs:
    """Pairs of profiles (groups of author rows) that may be one person, with their comparison features.

    A profile is given by its root, the row that represents it.
    """

    left: Array
    right: Array
    features: Features
    shares_only_name: Array
    """Whether the pair has a common surname and nothing but the name in common, which vetoes it."""


class BlockedSlots:
    """The author rows of some blocks, sorted by block, with the names, tokens and years that no round changes."""

    def __init__(self, items: pa.Table, blocks: Array, frequencies: Frequencies) -> None:
        self.block = np.cumsum(np.append(False, blocks[1:] != blocks[:-1]))
        self.year = arrays.to_floats(items["year"])
        self.names = BlockNames(items, self.block, frequencies)
        self.tokens = TokenCounts.from_slots(items, self.block, frequencies)
        self.subjects = subject_vectors(items).astype(np.float32)
        # If a name's slots are spread over several blocks, each block sees only some of the rivals.
        block_size = np.bincount(self.block)[self.block]
        self.log_unseen = np.log(np.maximum(1, arrays.to_floats(items["bearers"]) / block_size))

    def compare(self, root: Array, rows: Array, extra_pair: tuple[int, int] | None = None) -> ProfilePairs:
        """Group the `rows` with the same `root` into one person each, and compute the candidate pairs' features."""
        return Profiles(self, root, rows).compare(extra_pair=extra_pair)


class Profiles:
    """The candidate people of one round of clustering: the author rows `rows`, grouped by their `root`.

    Within this class, profiles are numbered from 0 in the order of `roots`. Passing the `previous` round's profiles
    saves counting the tokens again from the slots.
    """

    def __init__(self, slots: BlockedSlots, root: Array, rows: Array, previous: "Profiles | None" = None) -> None:
        self.roots = np.flatnonzero(np.bincount(root[rows]))
        count, by_slot = len(self.roots), np.full(len(root), -1)  # Each slot's profile, or -1 if it is not in `rows`.
        by_slot[self.roots] = np.arange(count)
        by_slot[rows] = profile = by_slot[root[rows]]
        self.size, self.block = np.bincount(profile), slots.block[self.roots]
        self.block_names, self.names = slots.names, slots.names.profile_names(profile, rows)
        tokens, new_profile = (previous.tokens, by_slot[previous.roots]) if previous else (slots.tokens, by_slot)
        self.tokens: TokenCounts = tokens.merge(new_profile)
        self.vectors = BagVectors(self.tokens)
        membership = sparse.csr_array((np.ones(len(rows), np.float32), (profile, rows)), shape=(count, len(root)))
        self.subjects = np.rint(VECTOR_LENGTH * unit_rows(membership @ slots.subjects))

        first_year, last_year = np.full((2, count), np.nan)
        np.fmin.at(first_year, profile, slots.year[rows])
        np.fmax.at(last_year, profile, slots.year[rows])
        names, (fullest, usual) = slots.names, self.names
        name_stats = names.commonness[usual], names.letters[usual], names.has_only_initials[fullest]
        self._own_stats = self.size, first_year, last_year, slots.log_unseen[self.roots], *name_stats
        """The first fields of `ProfileStats`, which do not depend on the other profiles."""
        self._block_sizes = np.bincount(self.block)
        self._offsets, self._cell_count = grid_offsets(self.block)

    def compare(self, pruner: Pruner | None = None, extra_pair: tuple[int, int] | None = None) -> ProfilePairs:
        """List the pairs of profiles that may be one person, plus any `extra_pair` of roots, with their features.

        With a `pruner`, pairs that cannot score 0 or more may be left out.
        """
        count = len(self.roots)
        is_active = pruner.is_active[self.roots] if pruner else np.ones(count, bool)
        is_large = np.bincount(self.block, is_active) * self._block_sizes >= MIN_GRID_CELLS
        # The non-zero dot products, each with its bag and its pair's cell. An inactive profile needs only those of its
        # author ids, which decide its candidate pairs.
        bag, first, second, products = self.vectors.sparse_dots(is_large, _IS_SOURCE_ID_BAG[:, None] | is_active)
        cells = self._offsets.take(first) + second
        shares_id = self._flag_cells(SOURCE_ID_BAGS, bag, cells)
        shares_token = self._flag_cells(pruner.unbounded_bags if pruner else (), bag, cells)
        if extra_pair:
            pair = self.roots.searchsorted(extra_pair)
            shares_id[self._offsets[pair] + pair[::-1]] = True

        # The candidate pairs. Inactive pairs are not scored, but still count as each other's rivals.
        left, right = self._small_block_pairs(np.flatnonzero(~is_large[self.block]), shares_id)
        ends, others = np.append(left, right), np.append(right, left)
        rivals = np.bincount(ends, minlength=count), np.bincount(ends, self.size[others], count).astype(float)
        stats = ProfileStats(*self._own_stats, *rivals, self.vectors.token_count, self.vectors.norm)
        active = np.flatnonzero(is_active[left] | is_active[right])
        parts = [(left[active], right[active], np.zeros((len(DENSE_BAGS), len(active))))]
        parts += self._large_block_pairs(np.flatnonzero(is_large), stats, shares_id, shares_token, pruner)
        left, right, dense_dots = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))

        # A table of dot products with a row for each bag and a column for each pair. Column 0 takes all other pairs.
        column = np.zeros(self._cell_count, np.int32)
        column[self._offsets[left] + right] = column[self._offsets[right] + left] = np.arange(1, len(left) + 1)
        dots = np.zeros((len(ALL_BAGS), len(left) + 1))
        dots[len(SPARSE_BAGS) :, 1:] = dense_dots
        dots.ravel()[bag * np.int64(dots.shape[1]) + column[cells]] = products
        dots.round(9, out=dots)
        dot = dict(zip(ALL_BAGS, dots[:, 1:], strict=True)) | {"subject": self._subject_dots(left, right)}

        names = self.block_names
        features, weaker_name = name_features(names, self.names.take(left), self.names.take(right))
        features |= profile_features(stats, PairIndex(left, right, dot))
        shares_only_name = names.is_common[weaker_name] & ~_share_more_than_name(features, names.is_long[weaker_name])
        return ProfilePairs(self.roots[left], self.roots[right], features, shares_only_name)

    def _subject_dots(self, left: Array, right: Array) -> Array:
        """Return the dot product of each pair's subject vectors."""
        dots, vectors = np.zeros(len(left)), self.subjects
        for batch in (slice(start, start + SUBJECT_BATCH) for start in range(0, len(left), SUBJECT_BATCH)):
            dots[batch] = np.einsum("ij,ij->i", vectors.take(left[batch], 0), vectors.take(right[batch], 0))
        return dots

    def _flag_cells(self, wanted_bags: Sequence[str], bag: Array, cells: Array) -> Array:
        """Return a flag for each pair of profiles in a block: whether they share a token in one of `wanted_bags`.

        `bag` and `cells` have the bag's number and the pair's flat index for each non-zero dot product, sorted by bag.
        """
        flags = np.zeros(self._cell_count, bool)
        starts = bag.searchsorted(np.arange(len(ALL_BAGS) + 1, dtype=bag.dtype))
        for number in map(ALL_BAGS.index, wanted_bags):
            flags[cells[starts[number] : starts[number + 1]]] = True
        return flags

    def _small_block_pairs(self, profiles: Array, shares_id: Array) -> tuple[Array, Array]:
        """Return (left, right) for the `profiles` of one block that have compatible names or share an author id."""
        left, right = (profiles[side] for side in arrays.pairs_within_groups(self.block[profiles]))
        names_agree = self.block_names.agreement(self.names.fullest[left], self.names.fullest[right]) < MISMATCH
        candidates = np.flatnonzero(names_agree | shares_id[self._offsets[left] + right])
        return left[candidates], right[candidates]

    def _large_block_pairs(
        self, blocks: Array, stats: ProfileStats, shares_id: Array, shares_token: Array, pruner: Pruner | None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yield (left, right, dot products in `DENSE_BAGS`) for each block's pairs that may be one person.

        Also write to `stats` how many profiles, and how many author rows, each profile is compared with.
        """
        for block in blocks.tolist():
            start, size = int(self.block.searchsorted(block)), int(self._block_sizes[block])
            members, corner = slice(start, start + size), self._offsets[start] + start
            by_id, by_token = (grids[corner:][: size**2].reshape(size, size) for grids in (shares_id, shares_token))
            # Many profiles have the same names, so compare each distinct (fullest, usual) once.
            keys, name = np.unique(self.names.fullest[members] << 32 | self.names.usual[members], return_inverse=True)
            names = ProfileNames(keys >> 32, keys & 0xFFFFFFFF)
            name_grids = name_features(self.block_names, names.take((slice(None), None)), names)[0]
            is_candidate = (~name_grids["unlike_names"])[:, name][name] | by_id
            np.fill_diagonal(is_candidate, False)
            stats.rivals[members] = is_candidate.sum(axis=1)
            stats.rival_slots[members] = np.einsum("ij,j", is_candidate, self.size[members])
            dots = {bag: self.vectors.dot_grid(bag, block, members) for bag in DENSE_BAGS}
            if pruner:
                is_active, subjects = pruner.is_active[self.roots[members]], self.subjects[members]
                all_dots = dots | {"subject": subjects @ subjects.T}
                may_match = pruner.may_match(stats.take(members), name_grids, name, all_dots)
                is_candidate &= (is_active[:, None] | is_active) & (by_token | by_token.T | may_match)
            cells = np.flatnonzero(is_candidate & ~np.tri(size, dtype=bool))
            left, right = np.divmod(cells, size)
            yield left + start, right + start, np.array([grid.take(cells) for grid in dots.values()])


def _share_more_than_name(features: Features, is_long_name: Array) -> Array:
    """Return which pairs have something in common besides a name. A DBLP name counts if its given name is long."""
    names = ("log_coauthors", "log_common_coauthors", "log_coauthor_initials", "same_institution", "shared_venues")
    shares = np.logical_or.reduce([features[name] > 0 for name in (*names, "same_person_id", "same_source_id")])
    shares |= (features["address_similarity"] > np.sqrt(0.3)) | (features["topic_similarity"] > np.sqrt(0.15))
    return np.asarray(shares | (features["same_dblp_name"] & is_long_name))
