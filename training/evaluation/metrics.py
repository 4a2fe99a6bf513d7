"""The metrics. Where scores tie, each is its mean over all ways of breaking the tie."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import ndcg_score

from oag.metrics import pair_counts

OUTSIDE = "O"
Scores = NDArray[np.floating[Any]]
Relevant = NDArray[np.bool_]


def _first_relevant(scores: Scores, relevant: Relevant) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The ranks at which the first relevant candidate may stand, and their chances."""
    best = scores[relevant].max()
    tied, hits = int((scores == best).sum()), int((scores[relevant] == best).sum())
    left = tied - np.arange(tied - hits + 1)
    missed_before = np.cumprod(np.r_[1.0, 1 - hits / left[:-1]])
    return (scores > best).sum() + 1 + np.arange(len(left)), missed_before * hits / left


def hit_at_1(scores: Scores, relevant: Relevant) -> float:
    """Of [queries, candidates], where each query has a relevant one."""
    return fmean(chances[ranks == 1].sum() for ranks, chances in map(_first_relevant, scores, relevant))


def mrr(scores: Scores, relevant: Relevant) -> float:
    return fmean((chances / ranks).sum() for ranks, chances in map(_first_relevant, scores, relevant))


def ndcg(scores: Scores, relevant: Relevant) -> float:
    """Over the whole list, with gains of 0 and 1."""
    return float(ndcg_score(relevant, scores))


def _f1(right: int, found: int, true: int) -> float:
    return 2 * right / (found + true) if found + true else 1.0


def pairwise_f1(found: Sequence[Hashable], true: Sequence[Hashable]) -> float:
    """Of one name's clusters."""
    return _f1(*pair_counts(zip(found, true, strict=True)))


def f1_scores(found: Iterable[tuple[str, Hashable]], true: Iterable[tuple[str, Hashable]]) -> dict[str, float]:
    """Of items, each a label and a place. The macro mean is over the labels that either side uses."""
    ours, theirs = set(found), set(true)
    counts = [Counter(label for label, _ in some) for some in (ours & theirs, ours, theirs)]
    by_label = [_f1(*(count[label] for count in counts)) for label in sorted(counts[1] | counts[2])]
    return {"macro F1": fmean(by_label or [1.0]), "micro F1": _f1(*(count.total() for count in counts))}


def label_f1(found: Sequence[Sequence[str]], true: Sequence[Sequence[str]], skip: str = "") -> dict[str, float]:
    """Each label of each example counts, but for `skip`."""

    def items(examples: Sequence[Sequence[str]]) -> list[tuple[str, Hashable]]:
        return [(one, (row, at)) for row, some in enumerate(examples) for at, one in enumerate(some) if one != skip]

    return f1_scores(items(found), items(true))


def token_f1(found: Sequence[Sequence[str]], true: Sequence[Sequence[str]]) -> dict[str, float]:
    bare = ([[tag.split("-", 1)[-1] for tag in tags] for tags in side] for side in (found, true))
    return label_f1(next(bare), next(bare), skip=OUTSIDE)


def spans_of(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Type, start and end, as CoNLL's scorer reads them: `I-` also opens a span, so IOB1 and IOB2 both serve."""
    spans: list[tuple[str, int, int]] = []
    for at, tag in enumerate(tags):
        mark, _, kind = tag.partition("-")
        if mark == "I" and spans and spans[-1][::2] == (kind, at):
            spans[-1] = (kind, spans[-1][1], at + 1)
        elif tag != OUTSIDE:
            spans.append((kind, at, at + 1))
    return spans


def span_f1(found: Sequence[Sequence[str]], true: Sequence[Sequence[str]]) -> dict[str, float]:
    def items(examples: Sequence[Sequence[str]]) -> list[tuple[str, Hashable]]:
        return [(kind, (row, *ends)) for row, tags in enumerate(examples) for kind, *ends in spans_of(tags)]

    return f1_scores(items(found), items(true))


def attachment(words: Iterable[tuple[int, str, int, str]]) -> dict[str, float]:
    """Each word is its head and label as found, then as they truly are."""
    right = [(head == true_head, label == true_label) for head, label, true_head, true_label in words] or [(True, True)]
    return {"LAS": fmean(map(all, right)), "UAS": fmean(head for head, _ in right)}
