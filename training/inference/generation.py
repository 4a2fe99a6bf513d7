"""Generate entity names by beam search (Liu et al. 2022, section 4.1).

The search starts from a fully masked name. At each step it chooses both a position to reveal and the token there. A
*slot* is a pair of a partial name and one of its masked positions.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from oag.training.inference.predictor import MASKED, Blank, Predictor, Tokens, masked_positions

Beams = dict[Tokens, float]
"""Complete or partial names with their log-probabilities, the likeliest first."""


class AnyWords:
    """A search constraint that forbids special tokens, and a first token that continues a word."""

    def __init__(self, predictor: Predictor) -> None:
        # Row 0 is for a name's first token, and row 1 for its other tokens.
        self._penalties = torch.full((2, predictor.model.config.vocab_size), -math.inf)
        ordinary, text_of = predictor.paper_tokenizer.ordinary, predictor.tokenizer.id_to_token
        self._penalties[0, [token for token in ordinary if not str(text_of(token)).startswith("##")]] = 0
        self._penalties[1, ordinary] = 0

    def penalties(self, slots: Sequence[tuple[Tokens, int]], scores: Tensor) -> Tensor:
        """Return [slots, vocabulary] to add to log-probabilities: 0 for an allowed token, and -inf for the others.

        A slot is a partly generated name and one of its masked positions. Special tokens are never allowed, and a name
        cannot start with a `##` piece.
        """
        return self._penalties.to(scores.device)[[min(position, 1) for _, position in slots]]


class KnownNames:
    """A search constraint that allows only tokens that can still lead to one of the given names.

    The number of forward passes therefore does not grow with the number of names.
    """

    def __init__(self, names: Iterable[Tokens]) -> None:
        by_length = defaultdict(list)
        for name in names:
            by_length[len(name)].append(name)
        self._names = {length: np.array(group, np.int32) for length, group in by_length.items()}
        self._allowed = lru_cache(maxsize=2**14)(self._find_allowed)

    def _find_allowed(self, partial: Tokens) -> list[Tensor]:
        """Return, for each position of a partly masked name, the tokens that the matching known names have there."""
        names = self._names[len(partial)]
        for position, token in enumerate(partial):
            names = names if token == MASKED else names[names[:, position] == token]
        return [torch.from_numpy(np.unique(column)).long() for column in names.T]

    def penalties(self, slots: Sequence[tuple[Tokens, int]], scores: Tensor) -> Tensor:
        """Return [slots, vocabulary] to add to log-probabilities: 0 for an allowed token, and -inf for the others.

        A slot is a partly generated name and one of its masked positions. A token is allowed if it can still lead to a
        known name.
        """
        allowed = [self._allowed(partial)[position] for partial, position in slots]
        rows = torch.repeat_interleave(torch.tensor(list(map(len, allowed))))
        penalties = torch.full_like(scores, -math.inf)
        penalties[rows, torch.cat(allowed)] = 0
        return penalties


Constraint = AnyWords | KnownNames | None


def generate_names(
    predictor: Predictor, blanks: list[tuple[Blank, int]], width: int, left_to_right: bool, constraint: Constraint
) -> list[Beams]:
    """Generate entity names by beam search, for each pair of a tokenized paper and a name's length in tokens.

    Each result maps up to `width` names, as tokens, to their log-probabilities. A name that is reached in several
    orders gets the score of the best order.
    """
    by_length = predictor.length_log_probabilities([blank for blank, _ in blanks])
    beams: list[Beams] = [
        {(MASKED,) * length: row[min(length, len(row) - 1)]} for (_, length), row in zip(blanks, by_length, strict=True)
    ]
    while unfinished := [(i, partial) for i, names in enumerate(beams) for partial in names if MASKED in partial]:
        proposals: dict[int, Beams] = {i: {} for i, _ in unfinished}
        for batch, log_probs in predictor.log_probabilities([(blanks[i][0], partial) for i, partial in unfinished]):
            # One entry for each row of `log_probs`: the blank's index, then the slot.
            queries = map(unfinished.__getitem__, batch)
            rows = [(i, partial, position) for i, partial in queries for position in masked_positions(partial)]
            if constraint:
                log_probs = log_probs + constraint.penalties([row[1:] for row in rows], log_probs)
            top_values, top_tokens = map(Tensor.tolist, log_probs.topk(min(width, log_probs.shape[1])))
            for (i, partial, position), values, tokens in zip(rows, top_values, top_tokens, strict=True):
                if left_to_right and position != partial.index(MASKED):
                    continue
                for value, token in zip(values, tokens, strict=True):
                    extended, score = (*partial[:position], token, *partial[position + 1 :]), beams[i][partial] + value
                    if score > proposals[i].get(extended, -math.inf):
                        proposals[i][extended] = score
        for i, names in proposals.items():
            beams[i] = dict(sorted(names.items(), key=lambda item: (-item[1], item[0]))[:width])
    return beams
