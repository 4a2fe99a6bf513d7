"""Matching by text: how near a paper is to a profile of papers. It serves recommendation and reviewer expertise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from oag.benchmarks.baselines.dataset import Exam
from oag.benchmarks.baselines.methods.filters import Recommender
from oag.benchmarks.baselines.texts import ENCODER, by_paper, papers_of, standard, terms, text_of, tf_idf
from oag.benchmarks.reading import Row
from oag.metrics import Array

Groups = Sequence[Sequence[str]]
"""Each is some papers' ids, which stand for one person or one submission."""


class Affinity(Recommender):
    """A subclass gives each paper a vector, and says how a group's are made one."""

    def describe(self, papers: list[Row]) -> Any:
        raise NotImplementedError

    def pooled(self, sums: Any) -> Any:
        return normalize(sums)

    def fit(self, exam: Exam) -> None:
        papers = papers_of(exam)
        self.exam, self.place = exam, {key: at for at, key in enumerate(papers)}
        self.vectors = self.describe(list(papers.values()))
        if exam.task != "reviewer-expertise":
            super().fit(exam)

    def of(self, groups: Groups) -> Any:
        pairs = [(at, self.place[key]) for at, own in enumerate(groups) for key in own if key in self.place]
        ends = np.array(pairs, np.int32).reshape(-1, 2).T
        members = sparse.csr_array((np.ones(len(pairs), np.float32), ends), shape=(len(groups), len(self.place)))
        return self.pooled(members @ self.vectors)

    def learn(self, exam: Exam) -> None:
        """A submission is its own text, and a reader that of the papers read."""
        held = {row["item"]: row["papers"] for row in exam.table("items")}
        read = {row["user"]: [key for item in row["items"] for key in held[item]] for row in exam.train}
        self.asking = self.of([[user] if exam.task == "reviewer-rec" else read.get(user, []) for user in self.users])
        self.offered = self.of(list(held.values()))

    def scores(self, users: Array) -> Array:
        return _dense(self.asking[users] @ self.offered.T)

    def expertise(self, row: Row) -> Array:
        return _dense(self.of([row["profile"]]) @ self.of([[key] for key in row["papers"]]).T)[0]

    def predict(self, rows: list[Row], scores: Any = None) -> Any:
        if self.exam.task != "reviewer-expertise":
            return super().predict(rows, scores)
        return [by_paper(row, self.expertise(row)) for row in rows]


def _dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


@dataclass
class Constant:
    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [dict.fromkeys(row["papers"], 0.0) for row in rows]


@dataclass
class TfIdf(Affinity):
    def describe(self, papers: list[Row]) -> Any:
        return tf_idf(terms(text_of(paper)) for paper in papers)


@dataclass
class Tpms(Affinity):
    """The Toronto Paper Matching System's word model: a profile is one document, with augmented term frequencies."""

    def describe(self, papers: list[Row]) -> Any:
        counts = CountVectorizer(analyzer=list, dtype=np.float32).fit_transform(
            [*(terms(text_of(one)) for one in papers), ["\0"]]
        )
        self.rarity = np.log(counts.shape[0] / np.bincount(counts.indices)).astype(np.float32)
        return sparse.csr_array(counts[:-1])

    def pooled(self, sums: Any) -> Any:
        most = sums.max(1).toarray().ravel().repeat(np.diff(sums.indptr))
        sums.data = (0.5 + 0.5 * sums.data / most) * self.rarity[sums.indices]
        return normalize(sums)


@dataclass
class Vectors(Affinity):
    encoder: str = ENCODER

    def describe(self, papers: list[Row]) -> Any:
        from oag.benchmarks.baselines.encoders import Encoder

        return Encoder(self.encoder, 256).embed_papers(papers)

    def expertise(self, row: Row) -> Array:
        """The mean of the three nearest papers, since a researcher may know several fields."""
        own, asked = (self.of([[key] for key in row[column] or [""]]) for column in ("profile", "papers"))
        return np.asarray(np.sort(own @ asked.T, 0)[-3:].mean(0))


@dataclass
class Hybrid:
    """The encoder and TF-IDF in equal parts. The set has no validation split, so nothing in it is fitted."""

    encoder: str = ENCODER

    def fit(self, exam: Exam) -> None:
        self.parts = Vectors(self.encoder), TfIdf()
        for part in self.parts:
            part.fit(exam)

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [by_paper(row, np.sum([standard(part.expertise(row)) for part in self.parts], 0)) for row in rows]
