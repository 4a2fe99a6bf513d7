"""Profiles: groups of slots taken to be one person, and the pairs of them that are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array
from oag.etl.kernels.columns import places
from oag.etl.link.authors.features import NAMING_IDS, Sides, Traits, has_tie, of_names, of_profiles
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.link.authors.namesakes import Named, Namesakes
from oag.etl.link.authors.screen import Screen
from oag.etl.link.authors.subjects import SCALE, subject_vectors, unit_rows
from oag.etl.link.authors.tokens import BROAD, EVERY_BAG, NARROW, Tokens, Vectors
from oag.etl.normalize.names import UNLIKE

LARGE = 5_000
"""A block with this many cells to score is compared by itself, as a grid. The others are compared as one list."""
PAIRS_IN_CACHE = 4_000
NAME_ALONE = "they share only a common name"
_IS_NAMING = np.isin(EVERY_BAG, NAMING_IDS)


@dataclass(frozen=True)
class Comparison:
    """Pairs of profiles, each named by one of its slots' rows."""

    left: Array
    right: Array
    features: dict[str, Array]
    name_alone: Array


class Slots:
    """Slots that are sorted by block, with what no round changes."""

    def __init__(self, items: pa.Table, blocks: Array, frequencies: Frequencies) -> None:
        self.block = np.cumsum(np.append(False, blocks[1:] != blocks[:-1]))
        self.year = arrays.numbers(items["year"])
        self.names = Namesakes(items, self.block, frequencies)
        self.tokens = Tokens.of(items, self.block, frequencies)
        self.subjects = subject_vectors(items).astype(np.float32)
        # Where a name's slots are spread over several blocks, each block sees only some of its bearers.
        self.unseen = np.log(np.maximum(1, arrays.numbers(items["bearers"]) / np.bincount(self.block)[self.block]))

    def compare(self, root: Array, rows: Array, also: tuple[int, int] | None = None) -> Comparison:
        """Compare the profiles that `root` makes of `rows`: those whose names or ids allow it, and `also` one pair."""
        return Profiles(self, root, rows).compare(also=also)


class Profiles:
    """What `root` makes of `rows`. It is quicker to make them of the `earlier` ones that they have grown from."""

    def __init__(self, slots: Slots, root: Array, rows: Array, earlier: "Profiles | None" = None) -> None:
        self.roots = np.flatnonzero(np.bincount(root[rows]))
        of_slot = np.full(len(root), -1)
        of_slot[self.roots] = np.arange(len(self.roots))
        of_slot[rows] = member = of_slot[root[rows]]
        self.tokens: Tokens = earlier.tokens.merged(of_slot[earlier.roots]) if earlier else slots.tokens.merged(of_slot)
        self.names, self.name = slots.names, slots.names.named(member, rows)
        first, last = np.full((2, len(self.roots)), np.nan)
        np.fmin.at(first, member, slots.year[rows])
        np.fmax.at(last, member, slots.year[rows])
        names, (fullest, usual) = self.names, self.name
        of_name = names.crowding[usual], names.letters[usual], names.is_bare[fullest]
        self._own = np.bincount(member), first, last, slots.unseen[self.roots], *of_name
        self.size, self.block = self._own[0], slots.block[self.roots]
        self.vectors = Vectors(self.tokens)
        members = sparse.csr_array((np.ones(len(rows), np.float32), (member, rows)), shape=(len(self.roots), len(root)))
        self.subjects = np.rint(SCALE * unit_rows(members @ slots.subjects))
        # The blocks' squares of pairs lie end to end, and a pair's cell is at `_row[left] + right`.
        self._widths = np.bincount(self.block)
        width = self._widths[self.block]
        self._row = np.cumsum(width) - width - (np.arange(len(width)) - places(self.block))
        self._cells = int(width.sum())

    def compare(self, screen: Screen | None = None, also: tuple[int, int] | None = None) -> Comparison:
        """With a `screen`, pairs that cannot score 0 or more may be left out."""
        awake = screen.awake[self.roots] if screen else np.ones(len(self.roots), bool)
        is_large = np.bincount(self.block, awake) * self._widths >= LARGE
        bag, first, second, products = self.vectors.overlaps(is_large, _IS_NAMING[:, None] | awake)
        cells = self._row.take(first) + second
        is_named, is_tied = (self._sharing(bags, bag, cells) for bags in (NAMING_IDS, screen.telling if screen else ()))
        if also:
            pair = self.roots.searchsorted(also)
            is_named[self._row[pair] + pair[::-1]] = True

        left, right = self._small_pairs(np.flatnonzero(~is_large[self.block]), is_named)
        ends, others = np.append(left, right), np.append(right, left)
        rivals = np.bincount(ends, minlength=len(self.roots))
        rival_slots = np.bincount(ends, self.size[others], len(self.roots)).astype(float)
        traits = Traits(*self._own, rivals, rival_slots, self.vectors.held, self.vectors.length)
        wanted = np.flatnonzero(awake[left] | awake[right])
        parts = [(left[wanted], right[wanted], np.zeros((len(BROAD), len(wanted))))]
        parts += self._large_pairs(np.flatnonzero(is_large), traits, is_named, is_tied, screen)
        left, right, broad = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))

        place = np.zeros(self._cells, np.int32)
        place[self._row[left] + right] = place[self._row[right] + left] = np.arange(1, len(left) + 1)
        dots = np.zeros((len(EVERY_BAG), len(left) + 1))  # The first column takes the pairs that are left out.
        dots[len(NARROW) :, 1:] = broad
        dots.ravel()[bag * np.int64(dots.shape[1]) + place[cells]] = products
        dots.round(9, out=dots)
        dot = dict(zip(EVERY_BAG, dots[:, 1:], strict=True)) | {"subject": self._subject_dots(left, right)}
        features, barer = of_names(self.names, self.name.of(left), self.name.of(right))
        features |= of_profiles(traits, Sides(left, right, dot))
        name_alone = self.names.is_common[barer] & ~has_tie(features, self.names.is_long[barer])
        return Comparison(self.roots[left], self.roots[right], features, name_alone)

    def _subject_dots(self, left: Array, right: Array) -> Array:
        found = np.zeros(len(left))
        for start in range(0, len(left), PAIRS_IN_CACHE):
            some = slice(start, start + PAIRS_IN_CACHE)
            found[some] = np.einsum("ij,ij->i", self.subjects.take(left[some], 0), self.subjects.take(right[some], 0))
        return found

    def _sharing(self, bags: Sequence[str], bag: Array, cells: Array) -> Array:
        """For every cell, whether it is among the `cells` of any of `bags`."""
        flags, starts = np.zeros(self._cells, bool), bag.searchsorted(np.arange(len(EVERY_BAG) + 1, dtype=bag.dtype))
        for number in map(EVERY_BAG.index, bags):
            flags[cells[starts[number] : starts[number + 1]]] = True
        return flags

    def _small_pairs(self, small: Array, is_named: Array) -> tuple[Array, Array]:
        left, right = (small[side] for side in arrays.pairs_within(self.block[small]))
        agree = self.names.agreement(self.name.fullest[left], self.name.fullest[right]) < UNLIKE
        allowed = np.flatnonzero(agree | is_named[self._row[left] + right])
        return left[allowed], right[allowed]

    def _large_pairs(
        self, blocks: Array, traits: Traits, is_named: Array, is_tied: Array, screen: Screen | None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Each large block's pairs, with their dot products in `BROAD`. Its rivals are entered in `traits`."""
        for block in blocks.tolist():
            start, width = int(self.block.searchsorted(block)), int(self._widths[block])
            own, corner = slice(start, start + width), self._row[start] + start
            named, tied = (cells[corner : corner + width**2].reshape(width, width) for cells in (is_named, is_tied))
            both, name = np.unique(self.name.fullest[own] << 32 | self.name.usual[own], return_inverse=True)
            names = Named(both >> 32, both & 0xFFFFFFFF)
            by_name = of_names(self.names, names.of((slice(None), None)), names)[0]
            allowed = (~by_name["unlike_names"])[:, name][name] | named
            np.fill_diagonal(allowed, False)
            traits.rivals[own] = allowed.sum(axis=1)
            traits.rival_slots[own] = np.einsum("ij,j", allowed, self.size[own])
            dots = {bag: self.vectors.square(bag, block, own) for bag in BROAD}
            if screen:
                awake = screen.awake[self.roots[own]]
                subjects = {"subject": self.subjects[own] @ self.subjects[own].T}
                allowed &= awake[:, None] | awake
                allowed &= tied | tied.T | screen.may_join(traits.of(own), by_name, name, dots | subjects)
            cells = np.flatnonzero(allowed & ~np.tri(width, dtype=bool))
            left, right = np.divmod(cells, width)
            yield left + start, right + start, np.array([square.take(cells) for square in dots.values()])
