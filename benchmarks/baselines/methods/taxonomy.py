"""Placing a new concept in a taxonomy."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from oag.benchmarks.baselines.dataset import Exam, chosen, training_rows
from oag.benchmarks.baselines.texts import grams, standard, terms, tf_idf, top
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.taxonomy import BETWEEN
from oag.metrics import Array

LISTED, CONCEPTS_AT_ONCE = 1_000, 200


class Placer:
    """A subclass scores parents. A position adds how alike the child's name is or, for a leaf, a constant."""

    def fit(self, exam: Exam) -> None:
        self.known, every = training_rows(exam), exam.inputs()
        self.place = {row["concept_id"]: at for at, row in enumerate(every)}  # The known ones come first.
        self.names, self.ids = [row["name"] for row in every], [row["concept_id"] for row in self.known]
        bags = (tf_idf(map(terms, self.names)), tf_idf(map(grams, self.names)))
        self.spelling = sparse.csr_array(sparse.hstack(bags) * 0.5**0.5)
        self.edges = np.array(
            [(self.place[one], at) for at, row in enumerate(self.known) for one in row["parents"]], int
        ).reshape(-1, 2)
        self.option: tuple[float, float] | None = None
        self.learn(exam)
        if exam.task == "taxonomy-positions":
            self.ids = [f"{one}{BETWEEN}" for one in self.ids] + [
                f"{self.ids[a]}{BETWEEN}{self.ids[b]}" for a, b in self.edges
            ]
            self.option = chosen(
                exam, list(product((10.0, 3.0), (4.0, 2.0, 8.0))), lambda one: self._ranked(exam.valid, one, 10)
            )

    def learn(self, exam: Exam) -> None:
        pass

    def parent_scores(self, asked: Array) -> Array:
        raise NotImplementedError

    def alike(self, asked: Array) -> Array:
        return np.asarray((self.spelling[asked] @ self.spelling[: len(self.known)].T).toarray())

    def parents_found(self, exam: Exam) -> float:
        """The validation score of the parents alone, for a method to stop by."""
        best = self._ranked(exam.valid, None, 10)
        return exam.validate([[one + BETWEEN * (exam.task == "taxonomy-positions") for one in own] for own in best])

    def _ranked(self, rows: list[Row], option: tuple[float, float] | None, count: int) -> list[list[str]]:
        found = []
        for start in range(0, len(rows), CONCEPTS_AT_ONCE):
            asked = np.array([self.place[row["concept_id"]] for row in rows[start : start + CONCEPTS_AT_ONCE]])
            scores = self.parent_scores(asked)
            if option:
                scores, (of_child, of_leaf) = standard(scores), option
                scores = np.hstack(
                    [scores + of_leaf, scores[:, self.edges[:, 0]] + of_child * self.alike(asked)[:, self.edges[:, 1]]]
                )
            found += [[self.ids[at] for at in own] for own in top(scores, count).tolist()]
        return found

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return self._ranked(rows, self.option, LISTED)


@dataclass
class Largest(Placer):
    """The concepts with most children."""

    def parent_scores(self, asked: Array) -> Array:
        return np.tile(
            np.log1p(np.bincount(self.edges[:, 0], minlength=len(self.known)), dtype=np.float32), (len(asked), 1)
        )


@dataclass
class NearestName(Placer):
    def parent_scores(self, asked: Array) -> Array:
        return self.alike(asked)
