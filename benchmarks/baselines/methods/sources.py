"""Tracing a paper's sources among its references."""

import re
from collections import Counter
from dataclasses import dataclass
from random import Random

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from rapidfuzz import fuzz
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

from oag.benchmarks.baselines.dataset import Exam, training_rows
from oag.benchmarks.baselines.texts import ENCODER, grams, paired, reduced, standard, terms, tf_idf
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.etl.normalize.folding import fold
from oag.metrics import Array

SIGNALS = re.compile(
    r"(?i)\b(?:inspired|motivated|based on|buil[dt]s? (?:up)?on|follow(?:ing|s)?|extend\w*|adapt\w*|adopt\w*|"
    r"similar to|closest|most related|improv\w+ (?:up)?on)\b"
)
NEGATIVES = 4


def _by_row(rows: list[Row], scores: Array) -> list[Array]:
    return np.split(np.asarray(scores, float), np.cumsum([len(row["references"]) for row in rows])[:-1])


def _labels(exam: Exam) -> list[bool]:
    found = [at in row["sources"] for row in training_rows(exam) for at in range(len(row["references"]))]
    if len(set(found)) < 2:
        raise InputError("no training paper has a source among other references, so there is nothing to learn")
    return found


def _signals(reference: Row) -> int:
    return sum(len(SIGNALS.findall(context)) for context in reference["contexts"])


@dataclass
class Constant:
    def predict(self, rows: list[Row]) -> list[list[float]]:
        return [[0.0] * len(row["references"]) for row in rows]


@dataclass
class SignalWords:
    """Words such as "inspired by" near a mention."""

    def predict(self, rows: list[Row]) -> list[list[float]]:
        return [[1 - 1 / (1 + _signals(one)) for one in row["references"]] for row in rows]


class _Titles:
    """The papers and references of the whole set, numbered. Those with one title are one."""

    def __init__(self, rows: list[Row]) -> None:
        self.numbers: dict[str, int] = {}
        self.own = {row["paper_id"]: self._number(row["title"], row["paper_id"]) for row in rows}
        self.cited = {
            row["paper_id"]: [
                self._number(one["title"], (row["paper_id"], at)) for at, one in enumerate(row["references"])
            ]
            for row in rows
        }

    def _number(self, title: str | None, otherwise: object) -> int:
        return self.numbers.setdefault(fold(title) or f"\0{otherwise}", len(self.numbers))

    @property
    def texts(self) -> list[str]:
        return ["" if title.startswith("\0") else title for title in self.numbers]

    def pairs(self, rows: list[Row]) -> Array:
        found = [(self.own[row["paper_id"]], cited) for row in rows for cited in self.cited[row["paper_id"]]]
        return np.array(found, int).reshape(-1, 2).T


@dataclass
class GraphVectors:
    """The cosine in a spectral embedding of the set's citations, as ProNE and NetSMF make."""

    width: PositiveInt = 64

    def fit(self, exam: Exam) -> None:
        self.titles = _Titles(rows := exam.inputs())
        ends, size = self.titles.pairs(rows), len(self.titles.numbers)
        graph = sparse.csr_array((np.ones(ends.shape[1], np.float32), ends), shape=(size, size))
        graph = graph + graph.T
        walk = sparse.csr_array(graph / np.maximum(graph.sum(1), 1)[:, None])
        self.vectors, self.degrees = reduced(walk + walk @ walk, self.width, exam.seed), graph.sum(1)

    def predict(self, rows: list[Row]) -> list[Array]:
        """A reference that only this paper cites lies on top of it, and says nothing, so it gets the lowest score."""
        left, right = self.titles.pairs(rows)
        return _by_row(rows, (1 + paired(self.vectors, left, right).clip(-1, 1)) / 2 * (self.degrees[right] > 1))


@dataclass
class Forest:
    """On the mentions, the likeness of the titles, and how the rest of the set cites the reference."""

    def fit(self, exam: Exam) -> None:
        labels, self.graph = _labels(exam), GraphVectors()
        self.graph.fit(exam)
        self.titles = self.graph.titles
        self.bags = [tf_idf(map(bag, self.titles.texts)) for bag in (terms, grams)]
        self.sources = {
            row["paper_id"]: [self.titles.cited[row["paper_id"]][at] for at in row["sources"]] for row in exam.train
        }
        self.as_source = Counter(one for own in self.sources.values() for one in own)
        self.model = RandomForestClassifier(300, min_samples_leaf=10, n_jobs=-1, random_state=exam.seed)
        self.model.fit(self._features(exam.train), labels)

    def _features(self, rows: list[Row]) -> Array:
        return np.vstack([self._of_paper(row) for row in rows if row["references"]])

    def _of_paper(self, row: Row) -> Array:
        (own, cited), references = self.titles.pairs([row]), row["references"]
        mine = Counter(self.sources.get(row["paper_id"], ()))  # A training paper must not see its own label.
        among = (self.bags[0][cited] @ self.bags[0][cited].T).toarray()
        columns = np.array(
            [
                *(paired(bag, own, cited) for bag in self.bags),
                among.mean(1),
                [fuzz.token_set_ratio(fold(row["title"]), fold(one["title"])) for one in references],
                [len(one["title"] or "") for one in references],
                [":" in (one["title"] or "") for one in references],
                [len(one["contexts"]) for one in references],
                [sum(map(len, one["contexts"])) for one in references],
                list(map(_signals, references)),
                self.graph.degrees[cited],
                self.graph.predict([row])[0],
                [(self.as_source[one] - mine[one]) / self.graph.degrees[one] for one in cited],
            ],
            float,
        )
        return np.vstack([columns, standard(columns), np.linspace(0, 1, len(cited)), np.full(len(cited), len(cited))]).T

    def predict(self, rows: list[Row]) -> list[Array]:
        return _by_row(rows, self.model.predict_proba(self._features(rows))[:, 1])


@dataclass
class Context:
    """An encoder fine-tuned on the paper's title, beside the reference's title and the text around its mentions."""

    encoder: str = ENCODER
    epochs: PositiveInt = 3
    rate: PositiveFloat = 5e-5
    longest: PositiveInt = 256

    def fit(self, exam: Exam) -> None:
        import torch

        from oag.benchmarks.baselines.encoders import CrossEncoder

        torch.manual_seed(exam.seed)
        random, labels, self.model = Random(exam.seed), _labels(exam), CrossEncoder(self.encoder, self.longest)
        every = [(left, right, label) for (left, right), label in zip(_texts(exam.train), labels, strict=True)]
        sources, others = ([one for one in every if one[2] == side] for side in (True, False))

        def examples() -> list[tuple[str, str, bool]]:
            return sources + random.sample(others, min(len(others), NEGATIVES * len(sources)))

        self.model.fit(exam, examples, lambda: exam.validate(self.predict(exam.valid)), self.epochs, self.rate)

    def predict(self, rows: list[Row]) -> list[Array]:
        return _by_row(rows, expit(self.model.logits(*zip(*_texts(rows), strict=True))))


def _texts(rows: list[Row]) -> list[tuple[str, str]]:
    return [
        (row["title"] or "", " ".join([one["title"] or "", *one["contexts"]]))
        for row in rows
        for one in row["references"]
    ]
