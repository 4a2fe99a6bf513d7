"""The names that are borne in each block, and how each two of them agree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from oag.etl.kernels.arrays import Array, codes, pairs_within
from oag.etl.kernels.columns import begins, each_distinct, places
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.normalize.names import UNLIKE, Name, agreements
from oag.etl.normalize.surnames import COMMON, EAST_ASIAN


class Named(NamedTuple):
    """The two names that each profile goes by, as their numbers in `Namesakes`."""

    fullest: Array
    usual: Array

    def of(self, some: Any) -> "Named":
        return Named(self.fullest[some], self.usual[some])


class Namesakes:
    """Names are numbered block by block, from the barest to the fullest."""

    def __init__(self, items: pa.Table, block: Array, frequencies: Frequencies) -> None:
        names, rank = _ranked_names(items, block)
        placed, self.of_slot = np.unique(block << 32 | rank, return_inverse=True)
        block, name = placed >> 32, placed & 0xFFFFFFFF
        self.log_namesakes = np.array([frequencies.log_namesakes(" ".join(g), surname) for g, surname in names])[name]
        self.crowding = expit(self.log_namesakes + 1.5)
        self.is_common = np.array([one.surname in COMMON for one in names])[name]
        self.is_east_asian = np.array([one.surname in EAST_ASIAN for one in names])[name]
        self.is_bare = np.array([not one.is_spelt_out for one in names])[name]
        self.letters = codes(pa.array(["".join(one.given) + one.surname for one in names], pa.string()))[name]
        self.is_long = np.array([len("".join(one.given)) > 4 for one in names])[name]
        self.has_initial = np.array([len(one.given) > 1 and min(map(len, one.given)) == 1 for one in names])[name]

        every, width = np.arange(len(placed)), np.bincount(block)[block]
        left, right = (np.append(side, every) for side in pairs_within(block))
        self._start = np.cumsum(width) - width - (every - places(block))
        self._levels = np.zeros(width.sum(), np.int8)
        levels = agreements(names, name[left], name[right])
        self._levels[self._start[left] + right] = self._levels[self._start[right] + left] = levels

    def named(self, member: Array, slots: Array) -> Named:
        """The names of the profiles that `slots` are each a `member` of."""
        borne, uses = np.unique(member << 32 | self.of_slot[slots], return_counts=True)
        fullest, usual = np.zeros((2, member.max() + 1), int)
        np.maximum.at(fullest, borne >> 32, borne & 0xFFFFFFFF)
        np.maximum.at(usual, borne >> 32, uses << 32 | borne & 0xFFFFFFFF)
        return Named(fullest, usual & 0xFFFFFFFF)

    def agreement(self, first: Array, second: Array) -> Array:
        """Of names of one block."""
        return np.asarray(self._levels[self._start[first] + second])

    def are_unlike(self, first: int, second: int) -> bool:
        return bool(self._levels.item(self._start.item(first) + second) == UNLIKE)


def _ranked_names(items: pa.Table, block: Array) -> tuple[list[Name], Array]:
    """The names from the barest to the fullest, and each slot's rank.

    One whose surname is not its block's is likely to be a slip, and ranks below all others.
    """
    givens, given = _in_order(items["given"], _fullness)
    surnames, surname = _in_order(items["surname"], str)
    placed, counts = np.unique(block << 32 | surname, return_counts=True)
    placed = placed[np.lexsort((-placed, -counts, placed >> 32))]
    usual = placed[begins(placed >> 32)] & 0xFFFFFFFF
    shape = 2, len(givens), len(surnames)
    ranks = np.ravel_multi_index((surname == usual[block], given, surname), shape)
    distinct, rank = np.unique(ranks, return_inverse=True)
    _, given, surname = np.unravel_index(distinct, shape)
    words = [tuple(one.split()) for one in givens]
    return [Name(words[a], surnames[b]) for a, b in zip(given.tolist(), surname.tolist(), strict=True)], rank


def _in_order(column: pa.ChunkedArray, key: Callable[[str], Any]) -> tuple[list[str], Array]:
    """The distinct texts, sorted, and each row's place among them."""
    texts, which = each_distinct(column.combine_chunks(), str)
    keys = list(map(key, texts))
    order = sorted(range(len(texts)), key=keys.__getitem__)
    return [texts[at] for at in order], np.argsort(order)[which]


def _fullness(given: str) -> tuple[bool, int, str]:
    return max(map(len, given.split(" "))) > 1, len(given), given
