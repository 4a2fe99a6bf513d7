"""The metrics of the OAG-BERT experiments: ranking, clustering, tagging and parsing.

Where scores tie, a ranking metric is its mean over all ways of breaking the tie. The benchmarks' metrics in
`oag.metrics` follow OAG-Bench's official scripts instead, and treat ties and empty input differently.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import ndcg_score

from oag.metrics import pair_counts

OUTSIDE = "O"
"""The tag of a word that is in no entity."""
Scores = NDArray[np.floating[Any]]
Relevant = NDArray[np.bool_]
Tags = Sequence[str]


def _first_relevant(scores: Scores, relevant: Relevant) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the possible ranks of one query's first relevant candidate, and the probability of each.

    There are several possible ranks if scores tie, because ties are broken at random.
    """
    best = scores[relevant].max()
    tied, hits = int((scores == best).sum()), int((scores[relevant] == best).sum())
    # Draw the tied candidates in a random order. `remaining` is how many are left before each draw.
    remaining = tied - np.arange(tied - hits + 1)
    missed_before = np.cumprod(np.r_[1.0, 1 - hits / remaining[:-1]])
    return (scores > best).sum() + 1 + np.arange(len(remaining)), missed_before * hits / remaining


def hits_at_1(scores: Scores, relevant: Relevant) -> Scores:
    """Return each query's chance of having a relevant candidate on top."""
    return np.array([chances[ranks == 1].sum() for ranks, chances in map(_first_relevant, scores, relevant)])


def reciprocal_ranks(scores: Scores, relevant: Relevant) -> Scores:
    """Return the reciprocal rank of each query's first relevant candidate."""
    return np.array([(chances / ranks).sum() for ranks, chances in map(_first_relevant, scores, relevant)])


def hit_at_1(scores: Scores, relevant: Relevant) -> float:
    """Return the share of queries with a relevant candidate on top. Both arrays are [queries, candidates].

    Every query must have a relevant candidate.
    """
    return fmean(hits_at_1(scores, relevant))


def mrr(scores: Scores, relevant: Relevant) -> float:
    """Return the mean reciprocal rank of each query's first relevant candidate."""
    return fmean(reciprocal_ranks(scores, relevant))


def mean_ndcg(scores: Scores, relevant: Relevant) -> float:
    """Return the mean NDCG over the queries' whole rankings, with gains of 0 and 1."""
    return float(ndcg_score(relevant, scores))


def _f1(correct: int, predicted: int, true: int) -> float:
    """Return the F1 from the numbers of correct, predicted and true items. It is 1 if there are none at all."""
    return 2 * correct / (predicted + true) if predicted + true else 1.0


def pairwise_f1(predicted: Sequence[Hashable], true: Sequence[Hashable]) -> float:
    """Return the F1 over pairs of items in the same cluster, from each item's predicted and true cluster."""
    return _f1(*pair_counts(zip(predicted, true, strict=True)))


def _f1_scores(predicted: Sequence[Tags], true: Sequence[Tags], items: Callable[[Tags], list[Any]]) -> dict[str, float]:
    """Return the macro and micro F1 of the (label, location...) tuples that `items` extracts from each example.

    The macro mean covers the labels that occur on either side.
    """
    # Each item gets the index of its example, so that equal items of different examples stay distinct.
    output, gold = ({(*item, i) for i, tags in enumerate(side) for item in items(tags)} for side in (predicted, true))
    # The numbers of correct, predicted and true items with each label.
    counts = [Counter(item[0] for item in side) for side in (output & gold, output, gold)]
    by_label = [_f1(*(count[label] for count in counts)) for label in sorted(counts[1] | counts[2])]
    return {"macro F1": fmean(by_label or [1.0]), "micro F1": _f1(*(count.total() for count in counts))}


def label_f1(predicted: Sequence[Tags], true: Sequence[Tags], skip: str = "") -> dict[str, float]:
    """Return the F1 scores over every label of every example, except the label `skip`."""
    return _f1_scores(predicted, true, lambda tags: [(tag, i) for i, tag in enumerate(tags) if tag != skip])


def token_f1(predicted: Sequence[Tags], true: Sequence[Tags]) -> dict[str, float]:
    """Return the F1 scores over words, ignoring the `B-` and `I-` prefixes of their tags."""
    predicted, true = ([[tag.split("-", 1)[-1] for tag in tags] for tags in side] for side in (predicted, true))
    return label_f1(predicted, true, skip=OUTSIDE)


def tagged_spans(tags: Tags) -> list[tuple[str, int, int]]:
    """Return the (type, start, end) of each tagged entity.

    As in CoNLL's scorer, `I-` can also open a span, so both IOB1 and IOB2 tags are read correctly.
    """
    spans: list[tuple[str, int, int]] = []
    for i, tag in enumerate(tags):
        prefix, _, kind = tag.partition("-")
        if prefix == "I" and spans and spans[-1][::2] == (kind, i):
            spans[-1] = (kind, spans[-1][1], i + 1)
        elif tag != OUTSIDE:
            spans.append((kind, i, i + 1))
    return spans


def span_f1(predicted: Sequence[Tags], true: Sequence[Tags]) -> dict[str, float]:
    """Return the F1 scores over entities. An entity is correct only if its type and both its ends are."""
    return _f1_scores(predicted, true, tagged_spans)


def attachment_scores(words: Iterable[tuple[int, str, int, str]]) -> dict[str, float]:
    """Return a parse's labelled and unlabelled attachment scores. A word is (head, label, true head, true label)."""
    correct = [(head == true_head, label == true_label) for head, label, true_head, true_label in words]
    correct = correct or [(True, True)]  # With no word to score, the parse counts as correct.
    return {"LAS": fmean(map(all, correct)), "UAS": fmean(head for head, _ in correct)}
