"""Our own linker as a candidate."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oag.benchmarks.baselines.dataset import Exam, chosen
from oag.benchmarks.baselines.linker import People, name_evidence
from oag.benchmarks.baselines.methods.assignment import Best, best_of, decided, nil_cut
from oag.benchmarks.baselines.methods.clustering import clusters
from oag.benchmarks.baselines.methods.pairs import SIDES, best_cut, evidence, labels_of
from oag.benchmarks.baselines.relations import Candidates, Mention, mentions_of
from oag.benchmarks.baselines.texts import papers_of
from oag.benchmarks.reading import Row
from oag.metrics import Array
from oag.progress import counted

FOLDS = 10


@dataclass
class PairFeatures:
    """Logistic regression on the linker's features, with the SVM's."""

    def fit(self, exam: Exam) -> None:
        labels, self.kind, self.evidence = labels_of(exam), exam.task.partition("-")[0], evidence(exam)
        if self.kind == "author":
            mentions = (one for row in exam.inputs() for side in SIDES for one in _side(row, side))
            self.people = People(papers_of(exam), mentions, signs_all=False)
        self.model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000)).fit(
            self._features(exam.train), labels
        )
        self.cut = best_cut(exam, self._logits)

    def _features(self, rows: list[Row]) -> Array:
        if self.kind == "author":
            own = np.array([[self.people.scores([_side(row, side) for side in SIDES])[0, 1]] for row in rows]).clip(-10)
        else:
            own = name_evidence(self.kind, [row[side] for row in rows for side in SIDES])
        return np.hstack([own, *(one(rows) for one in self.evidence)])

    def _logits(self, rows: list[Row]) -> Array:
        return np.asarray(self.model.decision_function(self._features(rows)))

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(expit(self._logits(rows) - self.cut))


def _side(row: Row, side: str) -> list[Mention]:
    return [(row[side], paper) for paper in row[f"{side}_papers"] or [""]]


@dataclass
class Clusters:
    def fit(self, exam: Exam) -> None:
        self.people = People(papers_of(exam), mentions_of(exam.inputs()))
        self.boldness = chosen(exam, [0.0, 0.75, 1.5, -0.75], lambda boldness: self._divided(exam.valid, boldness))

    def _divided(self, rows: list[Row], boldness: float) -> list[list[list[str]]]:
        each = counted(rows, "names", len(rows))
        return [clusters(row["papers"], self.people.clusters(mentions_of([row]), boldness)) for row in each]

    def predict(self, rows: list[Row]) -> list[list[list[str]]]:
        return self._divided(rows, self.boldness)


@dataclass
class Assignments:
    def fit(self, exam: Exam) -> None:
        profiles = exam.table("profiles")
        asked = ((row["name"], row["paper_id"]) for row in exam.inputs())
        self.candidates, self.people = Candidates(profiles), People(papers_of(exam), [*mentions_of(profiles), *asked])
        self.least = nil_cut(exam, self._best(exam.valid))

    def _best(self, rows: list[Row]) -> list[Best]:
        by_name, found = defaultdict(list), dict[str, Best]()
        for row in rows:
            by_name[row["name"]].append(row)
        for name, asked in counted(by_name.items(), "names", len(by_name)):
            profiles = self.candidates(name)
            scores = self.people.scores(
                [[(name, row["paper_id"])] for row in asked] + [mentions_of([one]) for one in profiles]
            )
            found |= {row["id"]: best_of(profiles, scores[at, len(asked) :]) for at, row in enumerate(asked)}
        return [found[row["id"]] for row in rows]

    def predict(self, rows: list[Row]) -> list[str | None]:
        return decided(self._best(rows), self.least)


@dataclass
class Outliers:
    """A tenth of a profile's papers at a time are each compared with the rest."""

    def fit(self, exam: Exam) -> None:
        self.people = People(papers_of(exam), mentions_of(exam.inputs()))

    def _scores(self, row: Row) -> dict[str, float]:
        own, found = mentions_of([row]), dict.fromkeys(row["papers"], 1.0)
        for fold in range(min(FOLDS, len(own)) if len(own) > 1 else 0):
            asked, rest = own[fold::FOLDS], [one for at, one in enumerate(own) if at % FOLDS != fold]
            scores = expit(self.people.scores([rest, *([one] for one in asked)])[0, 1:] / 4)
            found |= {paper: float(score) for (_, paper), score in zip(asked, scores, strict=True)}
        return found

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [self._scores(row) for row in counted(rows, "profiles", len(rows))]
