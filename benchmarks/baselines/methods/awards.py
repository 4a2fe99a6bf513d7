"""Which papers will stand the test of time. Each group is judged only on what was known at its cut-off."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from oag.benchmarks.baselines.dataset import Exam, training_rows
from oag.benchmarks.baselines.texts import boosted_trees, by_paper, standard
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.paper_influence import WINDOW
from oag.metrics import Array

DAMPING = 0.85


@dataclass
class Constant:
    def scores(self, row: Row) -> Array:
        return np.zeros(len(row["papers"]))

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [by_paper(row, self.scores(row)) for row in rows]


@dataclass
class Citations(Constant):
    def fit(self, exam: Exam) -> None:
        self.years = defaultdict(list)
        for edge in exam.table("citations"):
            self.years[edge["cited_id"]].append(edge["year"])

    def by_year(self, row: Row) -> Array:
        """[papers, years since publication]."""
        ages = (
            [year - row["year"] for year in self.years[key] if row["year"] <= year <= row["cutoff"]]
            for key in row["papers"]
        )
        return np.array([np.bincount(np.array(own, int).clip(max=WINDOW - 1), minlength=WINDOW) for own in ages])

    def scores(self, row: Row) -> Array:
        return np.asarray(self.by_year(row).sum(1), float)


@dataclass
class PageRank(Constant):
    def fit(self, exam: Exam) -> None:
        edges = exam.table("citations")
        keys = [
            *(key for row in exam.inputs() for key in row["papers"]),
            *(e[end] for e in edges for end in ("citing_id", "cited_id")),
        ]
        self.place, self.ranks = {key: at for at, key in enumerate(dict.fromkeys(keys))}, dict[int, Array]()
        self.edges = np.array(
            [(self.place[e["cited_id"]], self.place[e["citing_id"]], e["year"]) for e in edges], int
        ).reshape(-1, 3)

    def scores(self, row: Row) -> Array:
        if row["cutoff"] not in self.ranks:
            cited, citing, _ = self.edges[self.edges[:, 2] <= row["cutoff"]].T
            flow = sparse.csr_array((1 / np.bincount(citing)[citing], (cited, citing)), shape=(len(self.place),) * 2)
            rank = np.ones(len(self.place))
            for _ in range(50):
                rank = 1 - DAMPING + DAMPING * (flow @ rank)
            self.ranks[row["cutoff"]] = rank
        return self.ranks[row["cutoff"]][[self.place[key] for key in row["papers"]]]


@dataclass
class Forest(Citations):
    """On the citations of each year and their total, each also as it stands in its group."""

    def learner(self, seed: int) -> Any:
        return RandomForestClassifier(300, min_samples_leaf=5, random_state=seed)

    def fit(self, exam: Exam) -> None:
        super().fit(exam)
        labels = [key in row["winners"] for row in training_rows(exam) for key in row["papers"]]
        self.model = self.learner(exam.seed).fit(np.vstack([self._features(row) for row in exam.train]), labels)

    def _features(self, row: Row) -> Array:
        counts = self.by_year(row).T
        columns = np.vstack([counts, counts.sum(0), counts[WINDOW // 2 :].sum(0)])
        return np.vstack([columns, standard(columns), columns[-2:] / (1 + columns[-2:].max(1, keepdims=True))]).T

    def scores(self, row: Row) -> Array:
        return np.asarray(self.model.predict_proba(self._features(row))[:, -1])


@dataclass
class Gbdt(Forest):
    def learner(self, seed: int) -> Any:
        return LGBMClassifier(**boosted_trees(seed, n_estimators=100, num_leaves=4))
