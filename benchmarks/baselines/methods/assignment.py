"""Real-time disambiguation: rank the profiles of a paper's name, and answer NIL if the best is not good enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from lightgbm import LGBMClassifier

from oag.benchmarks.baselines.dataset import Exam, chosen
from oag.benchmarks.baselines.relations import Candidates, Relations, mentions_of
from oag.benchmarks.baselines.texts import boosted_trees
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.metrics import Array
from oag.progress import counted

Best = tuple[str | None, float]
"""The likeliest author, and the log-odds."""


def best_of(profiles: Sequence[Row], scores: Array) -> Best:
    return (profiles[int(scores.argmax())]["author_id"], float(scores.max())) if profiles else (None, -np.inf)


def decided(found: Sequence[Best], least: float) -> list[str | None]:
    return [author if score > least else None for author, score in found]


def nil_cut(exam: Exam, found: Sequence[Best]) -> float:
    return chosen(exam, [-2.0, -1.0, -3.0, 0.0, -4.0, 1.0, -6.0, -np.inf], lambda least: decided(found, least))


@dataclass
class Largest:
    def fit(self, exam: Exam) -> None:
        self.candidates = Candidates(exam.table("profiles"))

    def predict(self, rows: list[Row]) -> list[str | None]:
        options = (self.candidates(row["name"]) for row in rows)
        return [best_of(some, np.array([len(one["papers"]) for one in some]))[0] for some in options]


@dataclass
class Boosted:
    """Without training rows, it learns from papers that it takes out of the profiles."""

    def fit(self, exam: Exam) -> None:
        profiles = exam.table("profiles")
        taken = [
            {"name": one["name"], "paper_id": paper, "author_id": one["author_id"]}
            for one in profiles
            for paper in one["papers"][:3]
        ]
        self.candidates = Candidates(profiles)
        self.relations = Relations(
            exam, [*mentions_of(profiles), *((row["name"], row["paper_id"]) for row in exam.inputs())]
        )
        rows = exam.train or taken[:20_000]
        described = [(row, *self._features(row)) for row in counted(rows, "training papers", len(rows))]
        labels = [one["author_id"] == row["author_id"] for row, some, _ in described for one in some]
        if len(set(labels)) < 2:
            raise InputError("no training paper has a choice of profiles, so there is nothing to learn")
        features = np.vstack([found for _, some, found in described if some])
        self.model = LGBMClassifier(**boosted_trees(exam.seed)).fit(features, labels).booster_
        self.least = nil_cut(exam, list(map(self._best, exam.valid)))

    def _features(self, row: Row) -> tuple[list[Row], Array]:
        """Each relation's highest and mean cosine, also as a gap to the best rival's; the size; the years."""
        others = (
            one | {"papers": [p for p in one["papers"] if p != row["paper_id"]]} for one in self.candidates(row["name"])
        )
        if not (profiles := [one for one in others if one["papers"]]):
            return [], np.zeros(0)
        sizes, papers = np.array([len(one["papers"]) for one in profiles]), self.relations.papers
        starts, held = sizes.cumsum() - sizes, mentions_of(profiles)
        found = self.relations.between([(row["name"], row["paper_id"])], held)[:, 0]
        sums = np.add.reduceat(found, starts, 1)
        own = np.vstack([np.maximum.reduceat(found, starts, 1), sums / sizes, sums])
        years = np.array([papers[paper]["year"] for _, paper in held], float) - (
            papers[row["paper_id"]]["year"] or np.nan
        )
        rest = [sizes, sizes / sizes.sum(), np.fmin.reduceat(np.abs(years), starts)]
        return profiles, np.vstack([own, own - own.max(1, keepdims=True), *rest]).T

    def _best(self, row: Row) -> Best:
        profiles, features = self._features(row)
        return best_of(
            profiles, np.asarray(self.model.predict(features, raw_score=True, num_threads=1)) if profiles else features
        )

    def predict(self, rows: list[Row]) -> list[str | None]:
        return decided([self._best(row) for row in counted(rows, "papers", len(rows))], self.least)
