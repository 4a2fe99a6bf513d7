"""Methods for `paper-influence`. Each group of papers is scored only on the citations up to its cut-off year."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from oag.benchmarks.baselines.arrays import scores_by_paper, standardise
from oag.benchmarks.baselines.dataset import Dataset, lightgbm_options, number_distinct, training_rows
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.paper_influence import CITATION_YEARS
from oag.metrics import Array

DAMPING = 0.85


@dataclass
class Constant:
    """The trivial baseline, which gives every paper the same score. The other methods override `scores`."""

    def scores(self, row: Row) -> Array:
        """Return a score for each of the row's papers, which share a venue and a year. Higher is more influential."""
        return np.zeros(len(row["papers"]))

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [scores_by_paper(row, self.scores(row)) for row in rows]


@dataclass
class Citations(Constant):
    """Scores a paper by its number of citations."""

    def fit(self, dataset: Dataset) -> None:
        self.citing_years = defaultdict(list)
        for edge in dataset.table("citations"):
            self.citing_years[edge["cited_id"]].append(edge["year"])

    def yearly_counts(self, row: Row) -> Array:
        """Return citation counts with shape [papers, years since publication]. The last column includes later years."""
        years = (np.array(self.citing_years[paper], int) for paper in row["papers"])
        ages = (y[(row["year"] <= y) & (y <= row["cutoff"])] - row["year"] for y in years)
        return np.array([np.bincount(age.clip(max=CITATION_YEARS - 1), minlength=CITATION_YEARS) for age in ages])

    def scores(self, row: Row) -> Array:
        return np.asarray(self.yearly_counts(row).sum(1), float)


@dataclass
class PageRank(Constant):
    """Scores a paper by its PageRank in the set's citation graph, as that graph was at the cut-off."""

    def fit(self, dataset: Dataset) -> None:
        edges = dataset.table("citations")
        papers = [paper for row in dataset.inputs() for paper in row["papers"]]
        self.index = number_distinct(papers + [edge[end] for edge in edges for end in ("citing_id", "cited_id")])
        triples = [(self.index[edge["cited_id"]], self.index[edge["citing_id"]], edge["year"]) for edge in edges]
        self.edges, self.ranks_by_cutoff = np.array(triples, int).reshape(-1, 3), dict[int, Array]()

    def scores(self, row: Row) -> Array:
        if row["cutoff"] not in self.ranks_by_cutoff:
            cited, citing, _ = self.edges[self.edges[:, 2] <= row["cutoff"]].T
            flow = sparse.csr_array((1 / np.bincount(citing)[citing], (cited, citing)), shape=(len(self.index),) * 2)
            ranks = np.ones(len(self.index))
            for _ in range(50):
                ranks = 1 - DAMPING + DAMPING * (flow @ ranks)
            self.ranks_by_cutoff[row["cutoff"]] = ranks
        return self.ranks_by_cutoff[row["cutoff"]][[self.index[paper] for paper in row["papers"]]]


@dataclass
class Forest(Citations):
    """A random forest on a paper's citation counts, both raw and relative to the others of its venue and year."""

    def make_classifier(self, seed: int) -> Any:
        """Return the unfitted classifier that predicts from citation counts whether a paper wins."""
        return RandomForestClassifier(300, min_samples_leaf=5, random_state=seed)

    def fit(self, dataset: Dataset) -> None:
        super().fit(dataset)
        labels = [paper in row["winners"] for row in training_rows(dataset) for paper in row["papers"]]
        self.model = self.make_classifier(dataset.seed).fit(np.vstack(list(map(self._features, dataset.train))), labels)

    def _features(self, row: Row) -> Array:
        """Return a row for each paper: its yearly and total citations, both raw and relative to the row's others."""
        yearly = self.yearly_counts(row).T
        totals = np.vstack([yearly.sum(0), yearly[CITATION_YEARS // 2 :].sum(0)])  # All years, and the later half.
        counts = np.vstack([yearly, totals])
        return np.vstack([counts, standardise(counts), totals / (1 + totals.max(1, keepdims=True))]).T

    def scores(self, row: Row) -> Array:
        return np.asarray(self.model.predict_proba(self._features(row))[:, -1])


@dataclass
class Gbdt(Forest):
    """Boosted trees on the same features as `Forest`."""

    def make_classifier(self, seed: int) -> Any:
        return LGBMClassifier(**lightgbm_options(seed, n_estimators=100, num_leaves=4))
