"""Makes hard negatives for alignment, such that neither one side of a pair nor its frequency reveals the label."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process, utils

BATCH_SIZE = 3_000


class Match(NamedTuple):
    """Two names that are known to mean the same entity."""

    left: str
    right: str
    entities: Collection[str]
    """Every entity that either name is known to mean."""


def pairs_with_negatives(matches: Sequence[Match]) -> Iterator[tuple[int, int, bool]]:
    """Yield labelled pairs `(i, j, is_match)`, each of which stands for `matches[i].left` and `matches[j].right`.

    Two matches of different entities swap their right sides, starting with the most similar. Every side is therefore
    in as many true pairs as false ones. A match that finds no partner is left out.
    """
    for start in range(0, len(matches), BATCH_SIZE):
        batch, used = matches[start : start + BATCH_SIZE], set[int]()
        sides = ([match.left for match in batch], [match.right for match in batch])
        ratios = process.cdist(*sides, scorer=fuzz.token_sort_ratio, processor=utils.default_process, dtype=np.int16)
        similarity = ratios + ratios.T
        best_with_another = (similarity - np.diag(similarity.diagonal())).max(1)
        for first in np.argsort(-best_with_another, kind="stable").tolist():
            unused = (i for i in np.argsort(-similarity[first], kind="stable").tolist() if i not in used)
            partners = (i for i in unused if set(batch[first].entities).isdisjoint(batch[i].entities))
            if first not in used and (second := next(partners, None)) is not None:
                used |= {first, second}
                yield from ((start + a, start + b, a == b) for a in (first, second) for b in (first, second))
