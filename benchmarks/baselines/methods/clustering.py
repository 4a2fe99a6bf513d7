"""From-scratch disambiguation as the contest's winners did it: text and relations make a distance, and DBSCAN cuts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.cluster import DBSCAN

from oag.benchmarks.baselines.dataset import Exam, chosen
from oag.benchmarks.baselines.relations import Relations, mentions_of
from oag.benchmarks.baselines.texts import ENCODER
from oag.benchmarks.reading import Row
from oag.metrics import Array

RELATIONS = np.array([1.0, 0.3, 0.6, 0.2, 0.15], np.float32)
"""The weights of the kinds of relation other than text."""


def clusters(papers: Sequence[str], labels: Iterable[object]) -> list[list[str]]:
    found = defaultdict(list)
    for paper, label in zip(papers, labels, strict=True):
        found[label].append(paper)
    return list(found.values())


@dataclass
class OneCluster:
    def predict(self, rows: list[Row]) -> list[list[list[str]]]:
        return [[row["papers"]] for row in rows]


@dataclass
class Dbscan:
    def fit(self, exam: Exam) -> None:
        self.relations = Relations(exam, mentions_of(exam.inputs()))
        known = [self._similarities(row) for row in exam.valid]
        options = list(product((0.4, 0.3, 0.5, 0.2, 0.6, 0.75), (0.5, 1.0, 0.25)))
        self.option = chosen(
            exam, options, lambda one: [_cut(row, *both, *one) for row, both in zip(exam.valid, known, strict=True)]
        )

    def _similarities(self, row: Row) -> tuple[Array, Array]:
        found = self.relations.between(own := mentions_of([row]), own)
        return np.tensordot(RELATIONS, found[:-1], 1), found[-1]

    def predict(self, rows: list[Row]) -> list[list[list[str]]]:
        return [_cut(row, *self._similarities(row), *self.option) for row in rows]


@dataclass
class EncoderDbscan(Dbscan):
    encoder: str = ENCODER

    def fit(self, exam: Exam) -> None:
        from oag.benchmarks.baselines.encoders import Encoder

        self.model = Encoder(self.encoder, 128)
        super().fit(exam)

    def _similarities(self, row: Row) -> tuple[Array, Array]:
        vectors = self.model.embed_papers([self.relations.papers[paper] for paper in row["papers"]])
        return super()._similarities(row)[0], np.maximum(vectors @ vectors.T, 0) ** 2


def _cut(row: Row, related: Array, worded: Array, least: float, of_text: float) -> list[list[str]]:
    if not row["papers"]:
        return []
    distance = 1 - np.minimum(related + of_text * worded, 1)
    np.fill_diagonal(distance, 0)
    return clusters(row["papers"], DBSCAN(1 - least, min_samples=1, metric="precomputed").fit_predict(distance))
