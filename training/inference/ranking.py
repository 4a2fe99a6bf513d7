"""The probability of given entities, by greedy decoding out of order (Liu et al. 2022, section 4.1 and appendix A.1).

The model reads a paper with every token of the entity masked. The token that it finds likeliest is revealed, and it
reads again. Candidates share the passes in which they look alike, as all of one length do in the first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import nlargest

from oag.training.inference.predictor import HIDDEN, Blank, Reader, Tokens


@dataclass(slots=True)
class Decoding:
    tokens: Tokens
    divisor: float
    shown: Tokens
    steps: list[float] = field(default_factory=list)
    """Log-probabilities, in the order of revealing."""
    score: float = 0.0
    """It only falls, so until the last token it is a bound on the result."""

    @property
    def hidden(self) -> list[int]:
        return [at for at, token in enumerate(self.shown) if token == HIDDEN]

    def reveal(self, log_probabilities: list[float], left_to_right: bool) -> None:
        best = 0 if left_to_right else log_probabilities.index(max(log_probabilities))
        at = self.hidden[best]
        self.shown = (*self.shown[:at], self.tokens[at], *self.shown[at + 1 :])
        self.steps.append(log_probabilities[best])
        self.score = sum(self.steps) / self.divisor


Wanted = Callable[[int, list[Decoding]], Iterable[Decoding]]
"""Given a paper's index and its candidates so far, those whose score must still be known exactly."""


def best(count: int) -> Wanted:
    return lambda _, row: nlargest(count, row, key=lambda one: one.score)


def down_to(answers: Sequence[int]) -> Wanted:
    """Enough to tell the rank of each paper's answer."""
    return lambda paper, row: [one for one in row if one.score >= row[answers[paper]].score]


def decode(
    reader: Reader,
    blanks: Sequence[Blank],
    candidates: Sequence[Tokens],
    length_norm: float = 0.0,
    left_to_right: bool = False,
    wanted: Wanted = lambda _, row: row,
) -> list[list[Decoding]]:
    """For each paper, each candidate. One that is not `wanted` is left with a score above its own and below theirs."""
    rows = [[Decoding(one, len(one) ** length_norm, (HIDDEN,) * len(one)) for one in candidates] for _ in blanks]
    unsettled: Iterable[int] = range(len(rows))
    while passes := _next_passes(rows, unsettled, wanted):
        sharers = list(passes.values())
        for batch, found in reader.log_probabilities([(blanks[paper], shown) for paper, shown in passes]):
            places, tokens, offset = list[int](), list[int](), 0
            for group in map(sharers.__getitem__, batch):
                hidden = group[0].hidden
                places += [*range(offset, offset + len(hidden))] * len(group)
                tokens += [one.tokens[at] for one in group for at in hidden]
                offset += len(hidden)
            values = iter(found[places, tokens].tolist())
            for one in (one for index in batch for one in sharers[index]):
                one.reveal([next(values) for _ in one.hidden], left_to_right)
        unsettled = dict.fromkeys(paper for paper, _ in passes)
    return rows


def _next_passes(
    rows: list[list[Decoding]], papers: Iterable[int], wanted: Wanted
) -> dict[tuple[int, Tokens], list[Decoding]]:
    passes = defaultdict(list)
    for paper in papers:
        asked = {one.shown for one in wanted(paper, rows[paper]) if HIDDEN in one.shown}
        for one in rows[paper]:
            if one.shown in asked:
                passes[paper, one.shown].append(one)
    return passes
