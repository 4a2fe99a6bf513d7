"""Alignment by features of the two strings."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from anyascii import anyascii
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from oag.benchmarks.baselines.dataset import Exam, chosen, training_rows
from oag.benchmarks.baselines.texts import paired, papers_of, terms, tf_idf
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.etl.normalize.folding import STOP_WORDS, fold
from oag.metrics import Array

SIDES = ("left", "right")


def labels_of(exam: Exam) -> Array:
    if len(set(labels := [row["match"] for row in training_rows(exam)])) < 2:
        raise InputError("the training pairs all have one label, so there is nothing to learn")
    return np.array(labels)


def best_cut(exam: Exam, logits: Callable[[list[Row]], Array]) -> float:
    """As the paper does, take the threshold with the best F1 on the validation pairs."""
    found = logits(exam.valid) if exam.valid else np.zeros(1)
    cuts = sorted(np.quantile(found, np.linspace(0.02, 0.98, 49)) + 1e-6, key=abs) if exam.valid else [0.0]
    return float(chosen(exam, cuts, lambda cut: expit(found - cut)))


class Similarities:
    """Of one bag of tokens for each side of each pair. Rarity is counted over all the set's sides."""

    def __init__(self, exam: Exam, bag: Callable[[Row, str], list[str]]) -> None:
        rows = exam.inputs()
        self.bags = [bag(row, side) for row in rows for side in SIDES]
        self.place, self.matrix = {row["id"]: 2 * at for at, row in enumerate(rows)}, tf_idf(self.bags)

    def __call__(self, rows: Sequence[Row]) -> Array:
        """Jaccard's index and the cosine."""
        left = np.array([self.place[row["id"]] for row in rows])
        counts = ((Counter[str](self.bags[at]), Counter[str](self.bags[at + 1])) for at in left)
        jaccard = [sum((a & b).values()) / max(1, sum((a | b).values())) for a, b in counts]
        return np.column_stack([jaccard, paired(self.matrix, left, left + 1)])


def _words(name: str) -> list[str]:
    """As in the official code, punctuation stays on a word."""
    return [word for word in anyascii(name).lower().replace("-", " ").split() if word not in STOP_WORDS]


def evidence(exam: Exam) -> list[Similarities]:
    """The names' words and, for authors, their papers, venues, co-authors and topics."""
    found = [Similarities(exam, lambda row, side: _words(row[side]))]
    if exam.task == "author-alignment":
        papers = papers_of(exam)
        parts: list[Callable[[Row], list[str]]] = [
            lambda paper: [paper["paper_id"]],
            lambda paper: [paper["venue"]] * bool(paper["venue"]),
            lambda paper: [name[-1] for one in paper["authors"] if (name := fold(one["name"]).split())],
            lambda paper: terms(paper["title"]),
        ]

        def bag(part: Callable[[Row], list[str]]) -> Callable[[Row, str], list[str]]:
            return lambda row, side: [token for key in row[f"{side}_papers"] for token in part(papers[key])]

        found += [Similarities(exam, bag(part)) for part in parts]
    return found


@dataclass
class AlwaysMatch:
    def predict(self, rows: list[Row]) -> list[float]:
        return [1.0] * len(rows)


@dataclass
class Svm:
    """The paper's: an RBF kernel on Jaccard's index and the TF-IDF cosine, deciding by its own margin."""

    def fit(self, exam: Exam) -> None:
        labels, self.evidence = labels_of(exam), evidence(exam)
        self.model = make_pipeline(StandardScaler(), SVC()).fit(self._features(exam.train), labels)

    def _features(self, rows: list[Row]) -> Array:
        return np.hstack([one(rows) for one in self.evidence])

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(expit(self.model.decision_function(self._features(rows))))
