"""Recommenders that are linear filters of the matrix of users and items, and need no gradient."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy import linalg, sparse
from scipy.sparse.linalg import svds

from oag.benchmarks.baselines.dataset import Exam, training_rows
from oag.benchmarks.baselines.texts import top
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.recommendation import CUT
from oag.errors import InputError
from oag.metrics import Array
from oag.progress import counted

SCORES_AT_ONCE = 2**23
MOST_USERS = 25_000


def scaled(matrix: sparse.csr_array, of_rows: float, of_columns: float) -> sparse.csr_array:
    """Divided by its rows' and columns' sums, raised to those powers."""
    rows, columns = (np.maximum(matrix.sum(axis), 1) ** -power for axis, power in ((1, of_rows), (0, of_columns)))
    return sparse.csr_array(matrix * rows[:, None] * columns, dtype=np.float32)


class Recommender:
    """Numbers the users and items, and turns `scores` into lists without the items that a user has."""

    def fit(self, exam: Exam) -> None:
        self.exam, self.items = exam, [row["item"] for row in exam.table("items")]
        self.users = {user: at for at, user in enumerate(dict.fromkeys(row["user"] for row in exam.inputs()))}
        place = {item: at for at, item in enumerate(self.items)}
        pairs = np.array(
            [(self.users[row["user"]], place[item]) for row in training_rows(exam) for item in row["items"]], np.int32
        )
        self.seen = sparse.csr_array(
            (np.ones(len(pairs), np.float32), pairs.T), shape=(len(self.users), len(self.items))
        )
        self.learn(exam)

    def learn(self, exam: Exam) -> None:
        pass

    def scores(self, users: Array) -> Array:
        raise NotImplementedError

    def validated(self) -> float:
        return self.exam.validate(self.predict(self.exam.valid))

    def batches(self, rows: list[Row]) -> Iterator[Array]:
        users, size = np.array([self.users[row["user"]] for row in rows]), max(1, SCORES_AT_ONCE // len(self.items))
        return (users[start : start + size] for start in range(0, len(users), size))

    def unseen(self, users: Array, scores: Array) -> Array:
        scores[self.seen[users].nonzero()] = -np.inf
        return scores

    def predict(self, rows: list[Row], scores: Callable[[Array], Array] | None = None) -> list[list[str]]:
        best = (top(self.unseen(users, (scores or self.scores)(users)), CUT) for users in self.batches(rows))
        return [[self.items[at] for at in own] for some in best for own in some.tolist()]


@dataclass
class Popular(Recommender):
    def scores(self, users: Array) -> Array:
        return np.tile(self.seen.sum(0), (len(users), 1))


@dataclass
class GfCf(Recommender):
    """Shen et al., 2021: one step through the normalised graph, and an ideal low-pass filter."""

    rank: PositiveInt = 64
    """As in OAG-Bench's code."""
    low_pass: NonNegativeFloat = 0.3

    def learn(self, exam: Exam) -> None:
        self.graph, self.roots = scaled(self.seen, 0.5, 0.5), np.sqrt(np.maximum(self.seen.sum(0), 1))
        rank = min(self.rank, min(self.graph.shape) // 2)
        self.basis = svds(self.graph, rank, random_state=exam.seed)[2] if rank else np.zeros((0, len(self.items)))

    def scores(self, users: Array) -> Array:
        own = self.seen[users]
        smooth = (own @ (self.basis / self.roots).T) @ (self.basis * self.roots)
        return np.asarray((own @ self.graph.T).toarray() @ self.graph + self.low_pass * smooth)


@dataclass
class Ridge(Recommender):
    """A linear autoencoder in closed form: each user is rebuilt from all users, by ridge regression.

    How far to discount busy users and popular items, and the penalty, are chosen on the validation split.
    """

    def learn(self, exam: Exam) -> None:
        if len(self.users) > MOST_USERS:
            raise InputError(f"ridge holds a square of all users, and takes up to {MOST_USERS:,}: try gf-cf")
        options = list(product((0.25, 0.0, 0.5), (0.4, 0.25), (0.3, 0.1)))
        tried = counted(options, "settings tried", len(options))
        self._solve(*max(tried, key=lambda one: self._solve(*one)) if exam.valid else options[0])

    def _solve(self, of_users: float, of_items: float, penalty: float) -> float:
        graph = scaled(self.seen, of_users, of_items)
        kernel = (graph @ graph.T).toarray()
        damping = np.float32(penalty * _largest_eigenvalue(kernel))
        kernel[np.diag_indices(len(kernel))] += damping
        self.weights = -damping * linalg.inv(kernel, overwrite_a=True, assume_a="pos")
        self.weights[np.diag_indices(len(kernel))] += 1
        self.rebuilt = scaled(self.seen, of_users, of_items - 0.25).T.tocsr()
        return self.validated() if self.exam.valid else 0.0

    def scores(self, users: Array) -> Array:
        return np.ascontiguousarray((self.rebuilt @ np.ascontiguousarray(self.weights[users].T)).T)


def _largest_eigenvalue(kernel: Array) -> float:
    vector = np.ones(len(kernel), np.float32)
    for _ in range(20):
        vector = kernel @ (vector / np.linalg.norm(vector))
    return float(np.linalg.norm(vector))
