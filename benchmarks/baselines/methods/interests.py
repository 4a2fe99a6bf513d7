"""Scholar interests: the training scholars who are most alike vote with their tags."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from pydantic import PositiveInt
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from oag.benchmarks.baselines.dataset import Exam, chosen, training_rows
from oag.benchmarks.baselines.texts import ENCODER, papers_of, reduced, terms, text_of, tf_idf, top
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.interests import TAGS
from oag.etl.normalize.folding import fold
from oag.metrics import Array


@dataclass
class Commonest:
    def fit(self, exam: Exam) -> None:
        self.tags = [
            tag for tag, _ in Counter(tag for row in training_rows(exam) for tag in row["tags"]).most_common(TAGS)
        ]

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return [self.tags] * len(rows)


class Voters:
    """A subclass gives each scholar a vector."""

    def describe(self, exam: Exam, scholars: list[list[Row]]) -> Any:
        raise NotImplementedError

    def fit(self, exam: Exam) -> None:
        papers, rows, known = papers_of(exam), exam.inputs(), training_rows(exam)
        self.place = {row["name"]: at for at, row in enumerate(rows)}
        self.vectors = self.describe(exam, [[papers[key] for key in row["papers"]] for row in rows])
        self.known = self.vectors[[self.place[row["name"]] for row in known]]
        self.tags = MultiLabelBinarizer(sparse_output=True)
        self.votes = sparse.csr_array(self.tags.fit_transform([row["tags"] for row in known]), dtype=np.float32)
        self.option = chosen(
            exam, list(product((50, 100, 20, 10, 5), (1, 2, 4))), lambda one: self._tags(exam.valid, *one)
        )

    def _tags(self, rows: list[Row], voters: int, power: int) -> list[list[str]]:
        alike = self.vectors[[self.place[row["name"]] for row in rows]] @ self.known.T
        alike = alike.toarray() if sparse.issparse(alike) else alike
        weights, nearest = np.zeros_like(alike), top(alike, voters)
        np.put_along_axis(weights, nearest, np.take_along_axis(alike, nearest, 1).clip(1e-3) ** power, 1)
        return self.tags.classes_[top((sparse.csr_array(weights) @ self.votes).toarray(), TAGS)].tolist()

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return self._tags(rows, *self.option)


def _bags(scholars: list[list[Row]], tokens: Callable[[Row], list[str]]) -> sparse.csr_array:
    return tf_idf([token for paper in own for token in tokens(paper)] for own in scholars)


@dataclass
class Lsi(Voters):
    width: PositiveInt = 200

    def describe(self, exam: Exam, scholars: list[list[Row]]) -> Array:
        return reduced(_bags(scholars, lambda paper: terms(text_of(paper))), self.width, exam.seed)


@dataclass
class Aca(Voters):
    """After the 2017 contest's winner: titles, venues, co-authors and references all make two scholars alike."""

    def describe(self, exam: Exam, scholars: list[list[Row]]) -> Any:
        cited: dict[str, list[str]] = {}
        for edge in exam.table("citations"):
            cited.setdefault(edge["citing_id"], []).append(edge["cited_id"])
        parts = [
            _bags(scholars, lambda paper: terms(paper["title"])),
            0.5 * _bags(scholars, lambda paper: [paper["venue"]] * bool(paper["venue"])),
            0.7 * _bags(scholars, lambda paper: [fold(one["name"]) for one in paper["authors"]]),
            0.7 * _bags(scholars, lambda paper: [paper["paper_id"], *cited.get(paper["paper_id"], ())]),
        ]
        return normalize(sparse.hstack(parts, format="csr"))


@dataclass
class Vectors(Voters):
    encoder: str = ENCODER

    def describe(self, exam: Exam, scholars: list[list[Row]]) -> Array:
        from oag.benchmarks.baselines.encoders import Encoder

        papers = {paper["paper_id"]: paper for own in scholars for paper in own}
        found = dict(
            zip(papers, vectors := Encoder(self.encoder, 128).embed_papers(list(papers.values())), strict=True)
        )
        sums = normalize(
            [sum((found[paper["paper_id"]] for paper in own), np.zeros(vectors.shape[1])) for own in scholars]
        )
        return np.asarray(normalize(sums - sums.mean(0)), np.float32)
