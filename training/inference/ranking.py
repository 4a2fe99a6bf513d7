"""Score candidate entities by greedy decoding in any order (Liu et al. 2022, section 4.1 and appendix A.1).

The model reads the paper with all of a candidate's tokens masked. The token that it finds likeliest is revealed, and
the model reads the paper again. Candidates whose partial names are equal share a forward pass. For example, all
candidates of one length share the first pass.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import nlargest

from oag.training.inference.predictor import MASKED, Blank, Predictor, Tokens, masked_positions
from oag.training.model.adapter import MAX_ENTITY_TOKENS


@dataclass(slots=True)
class Decoding:
    """The progress of scoring one candidate name for one paper, as its masked tokens are revealed one by one."""

    tokens: Tokens
    divisor: float
    """The length normalisation of the score."""
    partial: Tokens
    """The candidate's tokens, with `MASKED` for those not yet revealed."""
    total: float = 0.0
    """The log-probability so far: that of the name's length, plus those of the revealed tokens."""
    steps: list[float] = field(default_factory=list)
    """The log-probabilities of the revealed tokens, in the order in which they were revealed."""

    @property
    def score(self) -> float:
        """The score so far. It can only fall, so it is an upper bound on the final score."""
        return self.total / self.divisor

    def reveal(self, log_probabilities: list[float], left_to_right: bool) -> None:
        """Reveal the likeliest masked token, or the first one, given each masked token's log-probability."""
        best = 0 if left_to_right else log_probabilities.index(max(log_probabilities))
        position = masked_positions(self.partial)[best]
        self.partial = (*self.partial[:position], self.tokens[position], *self.partial[position + 1 :])
        self.steps.append(log_probabilities[best])
        self.total += log_probabilities[best]


Selector = Callable[[int, list[Decoding]], Iterable[Decoding]]
"""Selects, from a paper's index and its candidates so far, the candidates whose exact scores are still needed."""
Passes = dict[tuple[int, Tokens], list[Decoding]]
"""Forward passes, keyed by a paper's index and a partial name, each with the candidates that share it."""


def select_top(count: int) -> Selector:
    """Return a function that picks a paper's `count` best candidates so far, so that `decode` finishes only those."""
    return lambda _, row: nlargest(count, row, key=lambda candidate: candidate.score)


def select_to_answer(answers: Sequence[int]) -> Selector:
    """Return a function that picks the candidates that score at least as well as a paper's true answer so far.

    `decode` finishes only those, which is enough to find the answer's rank. `answers` has its index for each paper.
    """
    return lambda paper, row: [candidate for candidate in row if candidate.score >= row[answers[paper]].score]


def decode(
    predictor: Predictor,
    blanks: Sequence[Blank],
    candidates: Sequence[Tokens],
    length_norm: float = 0.0,
    left_to_right: bool = False,
    select: Selector = lambda _, row: row,
) -> list[list[Decoding]]:
    """Score every candidate name for every paper, and return the results as [papers][candidates].

    A name starts fully masked, and its score sums the log-probabilities of its tokens as they are revealed one by one,
    and that of its length if the model predicts lengths.

    A candidate that `select` drops keeps an upper bound as its score, which is below the selected candidates' scores.
    """
    sizes = [min(len(name), MAX_ENTITY_TOKENS) for name in candidates]
    rows = [
        [
            Decoding(name, max(1, len(name)) ** length_norm, (MASKED,) * len(name), by_length[size])
            for name, size in zip(candidates, sizes, strict=True)
        ]
        for by_length in predictor.length_log_probabilities(blanks)
    ]
    pending: Iterable[int] = range(len(rows))
    while passes := _next_passes(rows, pending, select):
        groups = list(passes.values())
        for batch, log_probs in predictor.log_probabilities([(blanks[paper], partial) for paper, partial in passes]):
            # Look up each candidate's own token at each of its masked positions, in one indexing operation.
            indices, tokens, offset = list[int](), list[int](), 0
            for group in map(groups.__getitem__, batch):
                masked = masked_positions(group[0].partial)
                indices += [*range(offset, offset + len(masked))] * len(group)
                tokens += [candidate.tokens[i] for candidate in group for i in masked]
                offset += len(masked)
            values = iter(log_probs[indices, tokens].tolist())
            for candidate in (candidate for index in batch for candidate in groups[index]):
                candidate.reveal([next(values) for _ in masked_positions(candidate.partial)], left_to_right)
        pending = dict.fromkeys(paper for paper, _ in passes)
    return rows


def _next_passes(rows: list[list[Decoding]], papers: Iterable[int], select: Selector) -> Passes:
    """Group the unfinished candidates by the model input that they need next: (paper's index, partly masked name)."""
    passes = defaultdict(list)
    for paper in papers:
        needed = {candidate.partial for candidate in select(paper, rows[paper]) if MASKED in candidate.partial}
        for candidate in rows[paper]:
            if candidate.partial in needed:
                passes[paper, candidate.partial].append(candidate)
    return passes
