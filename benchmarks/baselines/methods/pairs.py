"""Methods for the alignment tasks that use string features, and the helpers that all alignment methods share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from anyascii import anyascii
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from oag.benchmarks.baselines.arrays import paired_dot
from oag.benchmarks.baselines.dataset import Dataset, best_option, training_rows
from oag.benchmarks.baselines.texts import papers_by_id, stemmed_words, tf_idf
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.metrics import Array

SIDES = ("left", "right")
_PAPER_TOKENIZERS: list[Callable[[Row], list[str]]] = [
    lambda paper: [paper["paper_id"]],
    lambda paper: [paper["venue"]] if paper["venue"] else [],
    lambda paper: [name[-1] for author in paper["authors"] if (name := fold(author["name"]).split())],
    lambda paper: stemmed_words(paper["title"]),
]
"""The respects in which two authors' papers are compared: their ids, venues, co-authors' surnames and title words."""


def pair_labels(dataset: Dataset) -> Array:
    """Return whether each training pair is a match. It is an error if all pairs have the same label."""
    if len(set(labels := [row["match"] for row in training_rows(dataset)])) < 2:
        raise InputError("the training pairs all have one label, so there is nothing to learn")
    return np.array(labels)


def best_f1_threshold(dataset: Dataset, compute_logits: Callable[[list[Row]], Array]) -> float:
    """Return the threshold with the best F1 on the validation pairs, as OAG-Bench does. Ties go to that nearest 0."""
    if not dataset.valid:
        return 0.0
    logits = compute_logits(dataset.valid)
    thresholds = sorted(np.quantile(logits, np.linspace(0.02, 0.98, 49)) + 1e-6, key=abs)
    return float(best_option(dataset, thresholds, lambda threshold: expit(logits - threshold)))


class Similarity:
    """Compares the two sides of a pair as bags of tokens. IDF is counted over all the sides in the set."""

    def __init__(self, dataset: Dataset, tokenize: Callable[[Row, str], list[str]]) -> None:
        rows = dataset.inputs()
        self.bags = [tokenize(row, side) for row in rows for side in SIDES]
        self.left_index, self.matrix = {row["id"]: 2 * i for i, row in enumerate(rows)}, tf_idf(self.bags)

    def __call__(self, rows: Sequence[Row]) -> Array:
        """Return two columns: each pair's Jaccard index and its TF-IDF cosine."""
        left = np.array([self.left_index[row["id"]] for row in rows])
        counts = ((Counter[str](self.bags[i]), Counter[str](self.bags[i + 1])) for i in left)
        jaccard = [(a & b).total() / max(1, (a | b).total()) for a, b in counts]
        return np.column_stack([jaccard, paired_dot(self.matrix, left, left + 1)])


def _name_words(row: Row, side: str) -> list[str]:
    """Return the lower-case ASCII words of a pair's `left` or `right` name, without stop words.

    As in the official code, punctuation stays attached to a word.
    """
    return [word for word in anyascii(row[side]).lower().replace("-", " ").split() if word not in STOP_WORDS]


def make_similarities(dataset: Dataset) -> list[Similarity]:
    """Build the comparers of a pair's two sides: one for the words of their names, and four more for authors.

    Those four compare the authors' paper ids, venues, co-authors' surnames and title words.
    """
    if dataset.task != "author-alignment":
        return [Similarity(dataset, _name_words)]
    papers = papers_by_id(dataset)

    def over_papers(tokenize: Callable[[Row], list[str]]) -> Callable[[Row, str], list[str]]:
        """Turn a tokenizer of one paper into a tokenizer of all the papers on one side of a pair."""
        return lambda row, side: [token for paper in row[f"{side}_papers"] for token in tokenize(papers[paper])]

    return [Similarity(dataset, tokenize) for tokenize in (_name_words, *map(over_papers, _PAPER_TOKENIZERS))]


@dataclass
class AlwaysMatch:
    """The trivial baseline, which predicts a match for every pair."""

    def predict(self, rows: list[Row]) -> list[float]:
        return [1.0] * len(rows)


@dataclass
class Svm:
    """OAG-Bench's SVM: an RBF kernel on the Jaccard index and the TF-IDF cosine. Its threshold is not tuned."""

    def fit(self, dataset: Dataset) -> None:
        labels, self.similarities = pair_labels(dataset), make_similarities(dataset)
        self.model = make_pipeline(StandardScaler(), SVC()).fit(self._features(dataset.train), labels)

    def _features(self, rows: list[Row]) -> Array:
        """Return a row for each pair: the Jaccard index and TF-IDF cosine of its two sides, for each kind of token."""
        return np.hstack([similarity(rows) for similarity in self.similarities])

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(expit(self.model.decision_function(self._features(rows))))
