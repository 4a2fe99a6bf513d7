"""The comparison features of two records' author lists."""

from functools import lru_cache

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import fuzz

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs

MIN_SURNAME_SIMILARITY = 75
"""Two surnames this similar, out of 100, are taken for spellings of the same name."""
MAX_FUZZY_AUTHORS = 6
"""Surnames are matched fuzzily only if the shorter list has at most this many. In longer lists, exact matches do."""


def byline_features(pairs: Pairs) -> dict[str, Array]:
    """Return how many authors each pair shares, and whether its first authors agree."""
    count = arrays.list_lengths(pairs.items["surnames"])
    shorter, longer = np.sort([count[pairs.left], count[pairs.right]], axis=0)
    shared, have_authors = _count_shared_authors(pairs, shorter), shorter > 0
    have_each_others_first = np.logical_and(*pairs.list_contains("name_words", "first_author"))
    return {
        "share_of_shorter_byline": shared / np.maximum(1, shorter),
        "share_of_longer_byline": shared / np.maximum(1, longer),
        "log_authors_shared": np.log1p(np.minimum(shared, 5)),
        "share_of_initials": np.minimum(1, pairs.count_shared("initials") / np.maximum(1, shorter)),
        "same_first_author": pairs.compare("first_author")[0],
        "first_author_missing": have_authors & ~have_each_others_first & (shared < longer),
        "authors_swapped": np.minimum(shorter - shared, 3),  # Authors of the shorter list who are not in the longer.
        "no_author_shared": have_authors & (shared == 0),
    }


def _count_shared_authors(pairs: Pairs, shorter: Array) -> Array:
    """Count the authors that each pair shares, up to the length of its `shorter` list.

    Surnames are looked for among all the words of the other list, so neither the order of the authors nor that of a
    name's words matters. Pairs that still fall short are tried in the other direction, and then with fuzzy matching.
    """
    surnames, words = arrays.incidence_matrices(pairs.items["surnames"], pairs.items["name_words"])
    shared = np.minimum(arrays.row_dot_products(surnames, words, pairs.left, pairs.right), shorter)
    retry = np.flatnonzero(shared < shorter)
    reverse = arrays.row_dot_products(words, surnames, pairs.left[retry], pairs.right[retry])
    shared[retry] = np.clip(reverse, shared[retry], shorter[retry])
    retry = np.flatnonzero((shared < shorter) & (shorter <= MAX_FUZZY_AUTHORS))
    bylines = (pc.binary_join(pairs.items["surnames"].take(side[retry]), " ") for side in (pairs.left, pairs.right))
    fuzzy = np.fromiter(map(_count_similar_surnames, *map(arrays.to_strings, bylines)), int, len(retry))
    shared[retry] = np.clip(fuzzy, shared[retry], shorter[retry])
    return np.asarray(shared)


@lru_cache(maxsize=100_000)
def _count_similar_surnames(first: str, second: str) -> int:
    """Count the surnames of the shorter list that are in the other, allowing a typo in those of over four letters."""
    shorter, longer = sorted((first.split(), second.split()), key=lambda names: (len(names), names))
    return sum(
        name in longer or (len(name) > 4 and any(fuzz.ratio(name, other) >= MIN_SURNAME_SIMILARITY for other in longer))
        for name in shorter
    )
