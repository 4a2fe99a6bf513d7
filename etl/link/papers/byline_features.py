"""How the bylines of two records compare."""

from functools import lru_cache

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import fuzz

from oag.etl.kernels import arrays
from oag.etl.kernels.arrays import Array, Pairs

SAME_SURNAME = 75
"""Surnames this similar, out of 100, are taken for two spellings of one."""
SPELLINGS_COMPARED = 6
"""Beyond this many authors, the names that are spelt alike say enough."""


def byline_features(pairs: Pairs) -> dict[str, Array]:
    count = arrays.lengths(pairs.items["surnames"])
    fewer, more = np.minimum(count[pairs.left], count[pairs.right]), np.maximum(count[pairs.left], count[pairs.right])
    common, known = _common_authors(pairs, fewer), fewer > 0
    leads = pairs.lists("name_words", "first_author")
    return {
        "share_of_shorter_byline": common / np.maximum(1, fewer),
        "share_of_longer_byline": common / np.maximum(1, more),
        "log_authors_shared": np.log1p(np.minimum(common, 5)),
        "share_of_initials": np.minimum(1, pairs.common("initials") / np.maximum(1, fewer)),
        "same_first_author": pairs.agreement("first_author")[0],
        "first_author_missing": known & ~(leads[0] & leads[1]) & (common < more),
        "authors_swapped": np.minimum(fewer - common, 3),
        "no_author_shared": known & (common == 0),
    }


def _common_authors(pairs: Pairs, fewer: Array) -> Array:
    """Surnames are looked for among all the words of the other byline, so neither kind of order matters."""
    surnames, words = arrays.incidence(pairs.items["surnames"], pairs.items["name_words"])
    common = np.minimum(arrays.shared(surnames, words, pairs.left, pairs.right), fewer)
    rows = np.flatnonzero(common < fewer)
    turned = arrays.shared(words, surnames, pairs.left[rows], pairs.right[rows])
    common[rows] = np.clip(turned, common[rows], fewer[rows])
    rows = np.flatnonzero((common < fewer) & (fewer <= SPELLINGS_COMPARED))
    bylines = (pc.binary_join(pairs.items["surnames"].take(side[rows]), " ") for side in (pairs.left, pairs.right))
    respelt = np.fromiter(map(_spelt_alike, *map(arrays.texts, bylines)), int, len(rows))
    common[rows] = np.clip(respelt, common[rows], fewer[rows])
    return np.asarray(common)


@lru_cache(maxsize=100_000)
def _spelt_alike(first: str, second: str) -> int:
    """How many surnames of the shorter list are in the other, with a slip allowed in a longer name."""
    few, many = sorted((first.split(), second.split()), key=lambda names: (len(names), names))
    return sum(
        name in many or (len(name) > 4 and any(fuzz.ratio(name, other) >= SAME_SURNAME for other in many))
        for name in few
    )
