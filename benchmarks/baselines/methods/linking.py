"""The methods named `linker`, which apply oag's own linker to alignment and name disambiguation."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oag.benchmarks.baselines.dataset import Dataset, best_option
from oag.benchmarks.baselines.linker import MentionLinker, name_pair_features
from oag.benchmarks.baselines.methods.assignment import BestMatch, apply_threshold, best_match, tune_threshold
from oag.benchmarks.baselines.methods.clustering import Clusters, group_by_label
from oag.benchmarks.baselines.methods.pairs import SIDES, best_f1_threshold, make_similarities, pair_labels
from oag.benchmarks.baselines.relations import Mention, ProfileIndex, mentions_of
from oag.benchmarks.baselines.texts import papers_by_id
from oag.benchmarks.reading import Row
from oag.metrics import Array
from oag.progress import track

FOLDS = 10


@dataclass
class LinkerPairs:
    """Matches two venues, affiliations or authors by logistic regression on the linker's and the SVM's features."""

    def fit(self, dataset: Dataset) -> None:
        labels, self.kind = pair_labels(dataset), dataset.task.removesuffix("-alignment")
        self.similarities = make_similarities(dataset)
        if self.kind == "author":
            mentions = (mention for row in dataset.inputs() for profile in _profiles(row) for mention in profile)
            self.linker = MentionLinker(papers_by_id(dataset), mentions, is_hidden=True)
        self.model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
        self.model.fit(self._features(dataset.train), labels)
        self.threshold = best_f1_threshold(dataset, self._logits)

    def _features(self, rows: list[Row]) -> Array:
        """Return a row for each pair of names: the linker's features or score, then the token similarities."""
        if self.kind == "author":
            features = np.array([[self.linker.score_profiles(_profiles(row))[0, 1]] for row in rows]).clip(-10)
        else:
            features = name_pair_features(self.kind, [row[side] for row in rows for side in SIDES])
        return np.hstack([features, *(similarity(rows) for similarity in self.similarities)])

    def _logits(self, rows: list[Row]) -> Array:
        """Return the log-odds that the two sides of each pair are the same entity."""
        return np.asarray(self.model.decision_function(self._features(rows)))

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(expit(self._logits(rows) - self.threshold))


def _profiles(row: Row) -> list[list[Mention]]:
    """Return the left and the right author of a pair, each as a list of (name, paper id).

    An author without papers gets one blank paper.
    """
    return [[(row[side], paper) for paper in row[f"{side}_papers"] or [""]] for side in SIDES]


@dataclass
class LinkerClusters:
    """Clusters the papers under one name into people (`snd`) with the author linker and a tuned bias on its scores."""

    def fit(self, dataset: Dataset) -> None:
        self.linker = MentionLinker(papers_by_id(dataset), mentions_of(dataset.inputs()))
        self.bias = best_option(dataset, [0.0, 0.75, 1.5, -0.75], lambda bias: self._cluster(dataset.valid, bias))

    def _cluster(self, rows: list[Row], bias: float) -> list[Clusters]:
        """Divide each name's paper ids into one list for each person, with `bias` added to every match score."""
        names = track(rows, "names", len(rows))
        return [group_by_label(row["papers"], self.linker.cluster(mentions_of([row]), bias)) for row in names]

    def predict(self, rows: list[Row]) -> list[Clusters]:
        return self._cluster(rows, self.bias)


@dataclass
class LinkerAssignments:
    """Assigns a paper to the known author whom the linker scores highest (`rnd`), if above a tuned threshold."""

    def fit(self, dataset: Dataset) -> None:
        profiles, queries = dataset.table("profiles"), ((row["name"], row["paper_id"]) for row in dataset.inputs())
        self.profiles = ProfileIndex(profiles)
        self.linker = MentionLinker(papers_by_id(dataset), [*mentions_of(profiles), *queries])
        self.threshold = tune_threshold(dataset, self._match(dataset.valid))

    def _match(self, rows: list[Row]) -> list[BestMatch]:
        """Score each row's paper against the authors with its name, and return each row's best (author id, score)."""
        by_name, matches = defaultdict(list), dict[str, BestMatch]()
        for row in rows:
            by_name[row["name"]].append(row)
        for name, group in track(by_name.items(), "names", len(by_name)):
            profiles, queries = self.profiles.find(name), [[(name, row["paper_id"])] for row in group]
            scores = self.linker.score_profiles(queries + [mentions_of([profile]) for profile in profiles])
            matches |= {row["id"]: best_match(profiles, scores[i, len(group) :]) for i, row in enumerate(group)}
        return [matches[row["id"]] for row in rows]

    def predict(self, rows: list[Row]) -> list[str | None]:
        return apply_threshold(self._match(rows), self.threshold)


@dataclass
class LinkerOutliers:
    """Finds wrongly assigned papers (`ind`) by the linker's score between each paper and the author's other papers.

    To save time, a profile is divided into `FOLDS` parts, and each part's papers are compared with the other parts.
    """

    def fit(self, dataset: Dataset) -> None:
        self.linker = MentionLinker(papers_by_id(dataset), mentions_of(dataset.inputs()))

    def _score_papers(self, row: Row) -> dict[str, float]:
        """Score each of an author's papers from 0 to 1, by how well the linker matches it to their other papers."""
        mentions, score_of = mentions_of([row]), dict.fromkeys(row["papers"], 1.0)
        for fold in range(min(FOLDS, len(mentions)) if len(mentions) > 1 else 0):
            tested, rest = mentions[fold::FOLDS], [m for i, m in enumerate(mentions) if i % FOLDS != fold]
            scores = expit(self.linker.score_profiles([rest, *([mention] for mention in tested)])[0, 1:] / 4)
            score_of |= {paper: float(score) for (_, paper), score in zip(tested, scores, strict=True)}
        return score_of

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [self._score_papers(row) for row in track(rows, "profiles", len(rows))]
