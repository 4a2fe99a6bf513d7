"""Profiles: groups of slots taken to be one person, and the pairs of them that are compared."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from etl.link import arrays
from etl.link.arrays import Array
from etl.link.authors.features import NAMING_IDS, Sides, Traits, has_tie, of_names, of_profiles
from etl.link.authors.frequencies import Frequencies
from etl.link.authors.namesakes import Namesakes
from etl.link.authors.screen import may_join, telling_bags
from etl.link.authors.tokens import BROAD, EVERY_BAG, ID_BAGS, NARROW, WEIGHED, Tokens, Vectors
from etl.link.columns import places
from etl.link.model import Model
from etl.link.names import UNLIKE

__all__ = ["ID_BAGS", "NAME_ALONE", "WEIGHED", "Comparison", "Profiles", "Slots"]

LARGE = 80
"""A block of this many profiles is compared by itself, as a grid. Smaller ones are compared together, as a list."""
NAME_ALONE = "they share only a common name"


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
        # Where a name's slots are spread over several blocks, each block sees only some of its bearers.
        self.unseen = np.log(np.maximum(1, arrays.numbers(items["bearers"]) / np.bincount(self.block)[self.block]))

    def compare(self, root: Array, rows: Array, also: tuple[int, int] | None = None) -> Comparison:
        """Compare the profiles that `root` makes of `rows`: those whose names or ids allow it, and `also` one pair."""
        return Profiles(self, root, rows).compare(also=also)


class Profiles:
    """What `root` makes of `rows`. It is quicker to make them of the `earlier` ones that they have grown from."""

    def __init__(self, slots: Slots, root: Array, rows: Array, earlier: "Profiles | None" = None) -> None:
        self.roots = np.flatnonzero(np.bincount(root[rows]))
        number = np.full(len(root), -1)
        number[self.roots] = np.arange(len(self.roots))
        member, of_slot = number[root[rows]], np.full(len(root), -1)
        of_slot[rows] = member
        self.tokens: Tokens = earlier.tokens.merged(of_slot[earlier.roots]) if earlier else slots.tokens.merged(of_slot)
        self.names, self.name = slots.names, np.zeros(len(self.roots), int)
        np.maximum.at(self.name, member, slots.names.of_slot[rows])
        first, last = np.full((2, len(self.roots)), np.nan)
        np.fmin.at(first, member, slots.year[rows])
        np.fmax.at(last, member, slots.year[rows])
        self._own = np.bincount(member), first, last, slots.unseen[self.roots]
        self.size, self.block = self._own[0], slots.block[self.roots]
        self.vectors = Vectors(self.tokens)
        # The blocks' squares of pairs lie end to end, and a pair's cell is at `_row[left] + right`.
        self._widths = np.bincount(self.block)
        width = self._widths[self.block]
        self._row = np.cumsum(width) - width - (np.arange(len(width)) - places(self.block))
        self._cells = int(width.sum())

    def compare(self, screen: Model | None = None, also: tuple[int, int] | None = None) -> Comparison:
        """With a model to `screen` by, pairs that it cannot score at 0 or more may be left out."""
        bag, first, second, products = self.vectors.overlaps(self._widths >= LARGE)
        cells = self._row[first] + second
        is_tied, is_named = np.zeros((2, self._cells), bool)
        by_bag = dict(zip(EVERY_BAG, np.split(cells, bag.searchsorted(np.arange(1, len(EVERY_BAG)))), strict=True))
        for flags, bags in ((is_named, NAMING_IDS), (is_tied, telling_bags(screen) if screen else ())):
            for one in bags:
                flags[by_bag[one]] = True
        if also and also[0] != also[1]:
            low, high = self.roots.searchsorted(sorted(also))
            is_tied[self._row[low] + high] = is_named[self._row[low] + high] = True

        left, right = self._small_pairs(is_named)
        ends, others = np.append(left, right), np.append(right, left)
        rivals = np.bincount(ends, minlength=len(self.roots))
        rival_slots = np.bincount(ends, self.size[others], len(self.roots)).astype(float)
        traits = Traits(*self._own, rivals, rival_slots, self.vectors.held, self.vectors.length)
        parts = [(left, right, np.zeros((len(BROAD), len(left))))]
        parts += self._large_pairs(traits, is_named, is_tied, screen)
        left, right, broad = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))

        place = np.zeros(self._cells, np.int32)
        place[self._row[left] + right] = np.arange(1, len(left) + 1)
        dots = np.zeros((len(EVERY_BAG), len(left) + 1))  # The first column takes the pairs that are left out.
        dots[len(NARROW) :, 1:] = broad.round(9)
        dots.ravel()[bag * dots.shape[1] + place[cells]] = products.round(9)
        features, barer = of_names(self.names, self.name[left], self.name[right])
        features |= of_profiles(traits, Sides(left, right, dict(zip(EVERY_BAG, dots[:, 1:], strict=True))))
        name_alone = self.names.is_common[barer] & ~has_tie(features, self.names.is_long[barer])
        return Comparison(self.roots[left], self.roots[right], features, name_alone)

    def _small_pairs(self, is_named: Array) -> tuple[Array, Array]:
        small = np.flatnonzero(self._widths[self.block] < LARGE)
        left, right = (small[side] for side in arrays.pairs_within(self.block[small]))
        agree = self.names.agreement(self.name[left], self.name[right]) < UNLIKE
        allowed = np.flatnonzero(agree | is_named[self._row[left] + right])
        return left[allowed], right[allowed]

    def _large_pairs(
        self, traits: Traits, is_named: Array, is_tied: Array, screen: Model | None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Each large block's pairs, with their dot products in `BROAD`. Its rivals are entered in `traits`."""
        for block in np.flatnonzero(self._widths >= LARGE).tolist():
            start, width = int(self.block.searchsorted(block)), int(self._widths[block])
            own, corner = slice(start, start + width), self._row[start] + start
            named, tied = (cells[corner : corner + width**2].reshape(width, width) for cells in (is_named, is_tied))
            names, name = np.unique(self.name[own], return_inverse=True)
            by_name = of_names(self.names, names[:, None], names)[0]
            allowed = (~by_name["unlike_names"])[:, name][name] | named | named.T
            np.fill_diagonal(allowed, False)
            traits.rivals[own] = allowed.sum(axis=1)
            traits.rival_slots[own] = np.einsum("ij,j", allowed, self.size[own])
            dots = {bag: self.vectors.square(bag, block, own) for bag in BROAD}
            if screen:
                allowed &= tied | may_join(screen, traits.of(own), by_name, name, dots)
            cells = np.flatnonzero(allowed & ~np.tri(width, dtype=bool))
            left, right = np.divmod(cells, width)
            yield left + start, right + start, np.array([square.take(cells) for square in dots.values()])
