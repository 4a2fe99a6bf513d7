"""Entities from nothing, by beam search over tokens and the order of revealing them (Liu et al. 2022, section 4.1)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from oag.training.inference.predictor import HIDDEN, Blank, Reader, Tokens

Beams = dict[Tokens, float]
"""Entities, whole or in part, with their log-probabilities, the likeliest first."""


class Spelling(Protocol):
    def penalties(self, gaps: Sequence[tuple[Tokens, int]], like: Tensor) -> Tensor:
        """For each place in a partial entity, 0 for the tokens that may stand there and -inf for the others."""


class AnyWords:
    """No special token, and no start in the middle of a word."""

    def __init__(self, reader: Reader) -> None:
        self._rows = torch.full((2, reader.model.config.vocab_size), -math.inf)
        ordinary = reader.speller.ordinary
        self._rows[0, [one for one in ordinary if not str(reader.tokenizer.id_to_token(one)).startswith("##")]] = 0
        self._rows[1, ordinary] = 0

    def penalties(self, gaps: Sequence[tuple[Tokens, int]], like: Tensor) -> Tensor:
        return self._rows.to(like.device)[[min(at, 1) for _, at in gaps]]


class KnownNames:
    """Only what can still become one of the names, so the cost of a search does not grow with their number."""

    def __init__(self, names: Iterable[Tokens]) -> None:
        by_length = defaultdict(list)
        for name in names:
            by_length[len(name)].append(name)
        self._names = {length: np.array(some, np.int32) for length, some in by_length.items()}
        self._fitting = lru_cache(maxsize=2**14)(self._fit)

    @property
    def lengths(self) -> set[int]:
        return set(self._names)

    def _fit(self, shown: Tokens) -> list[Tensor]:
        names = self._names[len(shown)]
        for at, token in enumerate(shown):
            names = names if token == HIDDEN else names[names[:, at] == token]
        return [torch.from_numpy(np.unique(column)).long() for column in names.T]

    def penalties(self, gaps: Sequence[tuple[Tokens, int]], like: Tensor) -> Tensor:
        allowed = [self._fitting(shown)[at] for shown, at in gaps]
        rows = torch.repeat_interleave(torch.tensor(list(map(len, allowed))))
        penalties = torch.full_like(like, -math.inf)
        penalties[rows, torch.cat(allowed)] = 0
        return penalties


def search(
    reader: Reader,
    gaps: Sequence[tuple[Blank, int]],
    width: int,
    left_to_right: bool = False,
    spelling: Spelling | None = None,
) -> list[Beams]:
    """For each paper and length, up to `width` entities. One reached in several orders has the score of the best."""
    beams: list[Beams] = [{(HIDDEN,) * length: 0.0} for _, length in gaps]
    while open_ := [(gap, shown) for gap, some in enumerate(beams) for shown in some if HIDDEN in shown]:
        proposals: dict[int, Beams] = {gap: {} for gap, _ in open_}
        for batch, found in reader.log_probabilities([(gaps[gap][0], shown) for gap, shown in open_]):
            places = [
                (gap, shown, at)
                for gap, shown in map(open_.__getitem__, batch)
                for at, token in enumerate(shown)
                if token == HIDDEN
            ]
            if spelling:
                found = found + spelling.penalties([place[1:] for place in places], found)
            values, tokens = (one.tolist() for one in found.topk(min(width, found.shape[1])))
            for (gap, shown, at), its_values, its_tokens in zip(places, values, tokens, strict=True):
                if left_to_right and at != shown.index(HIDDEN):
                    continue
                for value, token in zip(its_values, its_tokens, strict=True):
                    longer, score = (*shown[:at], token, *shown[at + 1 :]), beams[gap][shown] + value
                    if score > proposals[gap].get(longer, -math.inf):
                        proposals[gap][longer] = score
        for gap, some in proposals.items():
            beams[gap] = dict(sorted(some.items(), key=lambda one: (-one[1], one[0]))[:width])
    return beams
