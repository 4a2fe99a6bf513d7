"""Methods for `rnd`. They rank the profiles that match a paper's name, and answer None if the best scores too low."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from lightgbm import LGBMClassifier

from oag.benchmarks.baselines.dataset import Dataset, best_option, lightgbm_options
from oag.benchmarks.baselines.relations import ProfileIndex, Relations, mentions_of
from oag.benchmarks.reading import Row
from oag.errors import InputError
from oag.metrics import Array
from oag.progress import track

BestMatch = tuple[str | None, float]
"""The most likely author's id, and the log-odds of that author."""


def best_match(profiles: Sequence[Row], scores: Array) -> BestMatch:
    """Return the author id and the score of the highest-scoring author profile, or (None, -inf) if there is none."""
    return (profiles[int(scores.argmax())]["author_id"], float(scores.max())) if profiles else (None, -np.inf)


def apply_threshold(matches: Sequence[BestMatch], threshold: float) -> list[str | None]:
    """Return the author id of each (author id, score) pair, or None where the score is not above the threshold."""
    return [author if score > threshold else None for author, score in matches]


def tune_threshold(dataset: Dataset, matches: Sequence[BestMatch]) -> float:
    """Choose the score that a paper must exceed to be assigned to an author, by the validation metric.

    `matches` has the best (author id, score) for each validation row.
    """
    thresholds = [-2.0, -1.0, -3.0, 0.0, -4.0, 1.0, -6.0, -np.inf]
    return best_option(dataset, thresholds, lambda threshold: apply_threshold(matches, threshold))


@dataclass
class LargestProfile:
    """The trivial baseline, which assigns a paper to the author of that name who has the most papers."""

    def fit(self, dataset: Dataset) -> None:
        self.profiles = ProfileIndex(dataset.table("profiles"))

    def predict(self, rows: list[Row]) -> list[str | None]:
        matching = (self.profiles.find(row["name"]) for row in rows)
        return [best_match(profiles, np.array([len(p["papers"]) for p in profiles]))[0] for profiles in matching]


@dataclass
class Boosted:
    """Assigns a paper to an author by boosted trees on similarities of co-authors, affiliations, venue and text.

    Without training rows, it learns from the papers in the authors' profiles.
    """

    def fit(self, dataset: Dataset) -> None:
        profiles = dataset.table("profiles")
        self.profiles = ProfileIndex(profiles)
        queries = ((row["name"], row["paper_id"]) for row in dataset.inputs())
        self.relations = Relations(dataset, [*mentions_of(profiles), *queries])
        rows = dataset.train or [p | {"paper_id": paper} for p in profiles for paper in p["papers"][:3]][:20_000]
        examples = [(row, *self._features(row)) for row in track(rows, "training papers", len(rows))]
        labels = [p["author_id"] == row["author_id"] for row, matching, _ in examples for p in matching]
        if len(set(labels)) < 2:
            raise InputError("no training paper has a choice of profiles, so there is nothing to learn")
        features = np.vstack([matrix for _, matching, matrix in examples if matching])
        self.model = LGBMClassifier(**lightgbm_options(dataset.seed)).fit(features, labels).booster_
        self.threshold = tune_threshold(dataset, list(map(self._match, dataset.valid)))

    def _features(self, row: Row) -> tuple[list[Row], Array]:
        """Return the author profiles that match a row's name, without the row's own paper, and a feature row for each.

        The features are the highest, mean and total cosine for each kind of similarity (co-authors, venue and so on),
        the gaps from those to the best profile's, the profile's size and share of papers, and the number of years to
        its nearest paper.
        """
        paper, papers = row["paper_id"], self.relations.papers
        trimmed = (p | {"papers": [i for i in p["papers"] if i != paper]} for p in self.profiles.find(row["name"]))
        if not (profiles := [profile for profile in trimmed if profile["papers"]]):
            return [], np.zeros(0)
        sizes, mentions = np.array([len(profile["papers"]) for profile in profiles]), mentions_of(profiles)
        starts = sizes.cumsum() - sizes
        cosines = self.relations.cosines([(row["name"], paper)], mentions)[:, 0]
        sums = np.add.reduceat(cosines, starts, 1)
        similarity = np.vstack([np.maximum.reduceat(cosines, starts, 1), sums / sizes, sums])
        year_gaps = np.array([papers[key]["year"] for _, key in mentions], float) - (papers[paper]["year"] or np.nan)
        others = [sizes, sizes / sizes.sum(), np.fmin.reduceat(np.abs(year_gaps), starts)]
        return profiles, np.vstack([similarity, similarity - similarity.max(1, keepdims=True), *others]).T

    def _match(self, row: Row) -> BestMatch:
        """Score the row's paper against the authors with its name, and return the best (author id, log-odds)."""
        profiles, features = self._features(row)
        scores = self.model.predict(features, raw_score=True, num_threads=1) if profiles else []
        return best_match(profiles, np.asarray(scores))

    def predict(self, rows: list[Row]) -> list[str | None]:
        return apply_threshold([self._match(row) for row in track(rows, "papers", len(rows))], self.threshold)
