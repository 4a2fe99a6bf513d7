"""Hard negatives for alignment, made so that neither side of a pair, nor how often it occurs, tells the label."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process, utils

AT_ONCE = 3_000


class Match(NamedTuple):
    left: str
    right: str
    entities: Collection[str]
    """All that either side is known to be."""


def swaps(matches: Sequence[Match]) -> Iterator[tuple[int, int, bool]]:
    """Pairs, as the numbers of the matches that give their left and right sides, and whether they are one.

    Two matches of different entities swap their right sides, the most alike first. So every side is in as many true
    pairs as false ones, and a match that finds no partner is left out.
    """
    for start in range(0, len(matches), AT_ONCE):
        some, taken = matches[start : start + AT_ONCE], set[int]()
        sides = ([one.left for one in some], [one.right for one in some])
        alike = process.cdist(*sides, scorer=fuzz.token_sort_ratio, processor=utils.default_process, dtype=np.int16)
        alike = alike + alike.T
        for first in np.argsort(-(alike - np.diag(alike.diagonal())).max(1), kind="stable").tolist():
            free = (at for at in np.argsort(-alike[first], kind="stable").tolist() if at not in taken)
            others = (at for at in free if set(some[first].entities).isdisjoint(some[at].entities))
            if first not in taken and (second := next(others, None)) is not None:
                taken |= {first, second}
                yield from ((start + a, start + b, a == b) for a in (first, second) for b in (first, second))
