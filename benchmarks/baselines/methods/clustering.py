"""Methods for `snd`. Like the contest's winners, they run DBSCAN on a distance made from text and other relations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.cluster import DBSCAN

from oag.benchmarks.baselines.dataset import Dataset, best_option
from oag.benchmarks.baselines.relations import Relations, mentions_of
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER
from oag.benchmarks.reading import Row
from oag.metrics import Array

RELATION_WEIGHTS = np.array([1.0, 0.3, 0.6, 0.2, 0.15], np.float32)
"""The weights of all `RELATIONS` but the last, text, whose weight is tuned."""
Clusters = list[list[str]]


def group_by_label(papers: Sequence[str], labels: Iterable[object]) -> Clusters:
    """Return a list of papers for each distinct label."""
    clusters = defaultdict(list)
    for paper, label in zip(papers, labels, strict=True):
        clusters[label].append(paper)
    return list(clusters.values())


@dataclass
class OneCluster:
    """The trivial baseline, which gives all of a name's papers to one person."""

    def predict(self, rows: list[Row]) -> list[Clusters]:
        return [[row["papers"]] for row in rows]


@dataclass
class Dbscan:
    """Clusters the papers under one author name into people, by DBSCAN on TF-IDF similarities.

    The threshold and the weight of the text are tuned on the validation split.
    """

    def fit(self, dataset: Dataset) -> None:
        self.relations = Relations(dataset, mentions_of(dataset.inputs()))
        valid = [(row, *self._similarities(row)) for row in dataset.valid]
        options = list(product((0.4, 0.3, 0.5, 0.2, 0.6, 0.75), (0.5, 1.0, 0.25)))
        self.settings = best_option(dataset, options, lambda option: [_cluster(*inputs, *option) for inputs in valid])

    def _similarities(self, row: Row) -> tuple[Array, Array]:
        """Return two square matrices over a name's papers: their similarity by metadata, and by text."""
        cosines = self.relations.cosines(mentions := mentions_of([row]), mentions)
        return np.tensordot(RELATION_WEIGHTS, cosines[:-1], 1), cosines[-1]

    def predict(self, rows: list[Row]) -> list[Clusters]:
        return [_cluster(row, *self._similarities(row), *self.settings) for row in rows]


@dataclass
class EncoderDbscan(Dbscan):
    """The same as `Dbscan`, with a text encoder in place of TF-IDF for the text."""

    encoder: str = DEFAULT_ENCODER

    def fit(self, dataset: Dataset) -> None:
        from oag.benchmarks.baselines.encoders import TextEncoder

        self.model = TextEncoder(self.encoder, 128)
        super().fit(dataset)

    def _similarities(self, row: Row) -> tuple[Array, Array]:
        vectors = self.model.embed_papers([self.relations.papers[paper] for paper in row["papers"]])
        return super()._similarities(row)[0], np.maximum(vectors @ vectors.T, 0) ** 2


def _cluster(row: Row, by_metadata: Array, by_text: Array, min_similarity: float, text_weight: float) -> Clusters:
    """Cluster a name's papers. Two papers are joined if their combined similarity reaches `min_similarity`."""
    if not row["papers"]:
        return []
    distances = 1 - np.minimum(by_metadata + text_weight * by_text, 1)
    np.fill_diagonal(distances, 0)
    labels = DBSCAN(1 - min_similarity, min_samples=1, metric="precomputed").fit_predict(distances)
    return group_by_label(row["papers"], labels)
