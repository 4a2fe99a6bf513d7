"""The distinct names in each block, with their properties and the level of agreement between every two of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from oag.etl.kernels.arrays import Array, factorize, pairs_within_groups
from oag.etl.kernels.columns import index_in_run, is_run_start, map_distinct
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.normalize.names import MISMATCH, Name, compare_name_pairs
from oag.etl.normalize.surnames import COMMON, EAST_ASIAN

_LOW_BITS = 0xFFFFFFFF
"""Two numbers are sorted together as `high << 32 | low`. This mask recovers the low one."""


class ProfileNames(NamedTuple):
    """The fullest and the most frequent name of each profile, as their numbers in `BlockNames`.

    A profile is a group of author mentions that are taken to be one person.
    """

    fullest: Array
    usual: Array

    def take(self, index: Any) -> "ProfileNames":
        """Select some of the profiles by a NumPy index."""
        return ProfileNames(self.fullest[index], self.usual[index])


def grid_offsets(block: Array) -> tuple[Array, int]:
    """Lay out a square grid of pairs for each block, end to end in one flat array. `block` is sorted.

    Return an offset for each element, such that the pair (i, j) is at `offsets[i] + j`, and the number of cells.
    """
    width = np.bincount(block)[block]
    return np.cumsum(width) - width - (np.arange(len(block)) - index_in_run(block)), int(width.sum())


class BlockNames:
    """The distinct names of each block, numbered block by block from the least full to the fullest.

    A name is *fuller* than another if it spells out more of the given names. `name_of_slot` has each slot's name, and
    every other public attribute has a value for each name.
    """

    def __init__(self, items: pa.Table, slot_block: Array, frequencies: Frequencies) -> None:
        names, rank_of_slot = _rank_names(items, slot_block)
        distinct, self.name_of_slot = np.unique(slot_block << 32 | rank_of_slot, return_inverse=True)
        block, rank = distinct >> 32, distinct & _LOW_BITS

        def for_each_name(measure: Callable[[Name], Any]) -> Array:
            """Evaluate `measure` once for each distinct name, and repeat the value for each block with that name."""
            return np.array(list(map(measure, names)))[rank]

        self.log_namesakes = for_each_name(lambda name: frequencies.log_namesakes(" ".join(name.given), name.surname))
        self.commonness = expit(self.log_namesakes + 1.5)  # `ProfileStats` defines this, and `letters`.
        self.is_common = for_each_name(lambda name: name.surname in COMMON)
        self.is_east_asian = for_each_name(lambda name: name.surname in EAST_ASIAN)
        self.has_only_initials = for_each_name(lambda name: not name.has_full_given_name)
        self.is_long = for_each_name(lambda name: len("".join(name.given)) > 4)
        self.has_middle_initial = for_each_name(lambda name: len(name.given) > 1 and min(map(len, name.given)) == 1)
        self.letters = factorize(pa.array(["".join(name.given) + name.surname for name in names], pa.string()))[rank]

        # Every pair of names in a block, including each name with itself.
        left, right = (np.append(side, np.arange(len(block))) for side in pairs_within_groups(block))
        self._offsets, cell_count = grid_offsets(block)
        self._levels = np.zeros(cell_count, np.int8)
        levels = compare_name_pairs(names, rank[left], rank[right])
        self._levels[self._offsets[left] + right] = self._levels[self._offsets[right] + left] = levels

    def profile_names(self, profile: Array, slots: Array) -> ProfileNames:
        """Find the fullest and the most frequent name of each profile (a group of rows taken to be one person).

        `slots` are row numbers, and `profile` has the profile of each.
        """
        distinct, uses = np.unique(profile << 32 | self.name_of_slot[slots], return_counts=True)
        fullest, usual = np.zeros((2, profile.max() + 1), int)
        np.maximum.at(fullest, distinct >> 32, distinct & _LOW_BITS)
        np.maximum.at(usual, distinct >> 32, uses << 32 | distinct & _LOW_BITS)
        return ProfileNames(fullest, usual & _LOW_BITS)

    def agreement(self, first: Array, second: Array) -> Array:
        """Return the level of agreement, from `EQUAL` to `MISMATCH`, of pairs of names that are in the same block."""
        return np.asarray(self._levels[self._offsets[first] + second])

    def are_unlike(self, first: int, second: int) -> bool:
        """Return whether two names of one block disagree. For a single pair, this is faster than `agreement`."""
        return bool(self._levels.item(self._offsets.item(first) + second) == MISMATCH)


def _rank_names(items: pa.Table, block: Array) -> tuple[list[Name], Array]:
    """Return the distinct author names, sorted from least to most spelt out, and each row's index among them.

    A name whose surname is not the most common one in its block is probably a typo, and ranks below all others.
    """
    givens, given = _sorted_distinct(items["given"], _fullness)
    surnames, surname = _sorted_distinct(items["surname"], str)
    block_surnames, counts = np.unique(block << 32 | surname, return_counts=True)
    block_surnames = block_surnames[np.lexsort((-block_surnames, -counts, block_surnames >> 32))]
    main_surname = block_surnames[is_run_start(block_surnames >> 32)] & _LOW_BITS
    shape = 2, len(givens), len(surnames)
    sort_keys = np.ravel_multi_index((surname == main_surname[block], given, surname), shape)
    distinct, rank = np.unique(sort_keys, return_inverse=True)
    _, given, surname = np.unravel_index(distinct, shape)
    words = [tuple(text.split()) for text in givens]
    return [Name(words[i], surnames[j]) for i, j in zip(given.tolist(), surname.tolist(), strict=True)], rank


def _sorted_distinct(column: pa.ChunkedArray, key: Callable[[str], Any]) -> tuple[list[str], Array]:
    """Return the distinct texts sorted by `key`, and each row's index among them."""
    texts, text_codes = map_distinct(column.combine_chunks(), str)
    order = sorted(range(len(texts)), key=lambda index: key(texts[index]))
    return [texts[index] for index in order], np.argsort(order)[text_codes]


def _fullness(given: str) -> tuple[bool, int, str]:
    """Return a sort key that puts initials before spelt-out names, and then shorter names before longer ones."""
    return max(map(len, given.split(" "))) > 1, len(given), given
