"""The comparison features of two records' author lists."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs
from oag.etl.kernels.columns import to_mask

MIN_SURNAME_SIMILARITY = 0.75
"""Two surnames this similar are taken for spellings of the same name."""
MIN_FUZZY_LETTERS = 5
"""A shorter surname must match exactly."""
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
    fuzzy = _count_similar_surnames(pairs.items["surnames"], pairs.left[retry], pairs.right[retry])
    shared[retry] = np.clip(fuzzy, shared[retry], shorter[retry])
    return np.asarray(shared)


def _count_similar_surnames(surnames: pa.ChunkedArray, left: Array, right: Array) -> Array:
    """Count for each pair the surnames of the shorter list that are in the other.

    A surname with `MIN_FUZZY_LETTERS` letters or more may have a typo. Of two lists that are equally long, the one that
    sorts first counts as the shorter.
    """
    sizes, joined = arrays.list_lengths(surnames), pc.binary_join(surnames, " ")
    right_sorts_first = to_mask(pc.less(joined.take(right), joined.take(left)))
    right_is_shorter = np.where(sizes[left] == sizes[right], right_sorts_first, sizes[right] < sizes[left])
    shorter, longer = np.where(right_is_shorter, [right, left], [left, right])
    names, starts = arrays.as_array(pc.list_flatten(surnames)).dictionary_encode(), np.cumsum(sizes) - sizes
    # Set each surname `a` of the shorter list against each surname `b` of the longer.
    pair, own = arrays.expand_ranges(starts[shorter], sizes[shorter])
    entry, other = arrays.expand_ranges(starts[longer[pair]], sizes[longer[pair]])
    codes, spellings = names.indices.to_numpy(), arrays.to_strings(names.dictionary)
    a, b = codes[own][entry], codes[other]
    is_match = a == b
    may_have_typo = np.flatnonzero(~is_match & (pc.utf8_length(names.dictionary).to_numpy()[a] >= MIN_FUZZY_LETTERS))
    similarity = arrays.pair_similarity(fuzz.ratio, spellings[a[may_have_typo]], spellings[b[may_have_typo]])
    is_match[may_have_typo] = similarity >= MIN_SURNAME_SIMILARITY
    return np.bincount(pair[np.unique(entry[is_match])], minlength=len(left))
