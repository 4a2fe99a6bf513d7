"""The base class of the recommenders, and those that are linear filters of the user-item matrix."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy import linalg, sparse
from scipy.sparse.linalg import svds

from oag.benchmarks.baselines.arrays import top_indices
from oag.benchmarks.baselines.dataset import Dataset, number_distinct, training_rows
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.recommendation import TOP_K
from oag.errors import InputError
from oag.metrics import Array
from oag.progress import track

MAX_SCORES_PER_BATCH = 2**23
MAX_RIDGE_USERS = 25_000


def normalize_degrees(matrix: sparse.csr_array, row_power: float, column_power: float) -> sparse.csr_array:
    """Divide each entry by its row's sum and its column's sum, raised to the given powers."""
    rows, columns = np.maximum(matrix.sum(1), 1) ** -row_power, np.maximum(matrix.sum(0), 1) ** -column_power
    return sparse.csr_array(matrix * rows[:, None] * columns, dtype=np.float32)


class Recommender:
    """Numbers the users and items, and ranks the items that a user does not have yet. A subclass supplies `scores`."""

    def fit(self, dataset: Dataset) -> None:
        self.dataset, self.items = dataset, [row["item"] for row in dataset.table("items")]
        self.users = number_distinct(row["user"] for row in dataset.inputs())
        index = number_distinct(self.items)
        pairs = [(self.users[row["user"]], index[item]) for row in training_rows(dataset) for item in row["items"]]
        ones, shape = np.ones(len(pairs), np.float32), (len(self.users), len(self.items))
        self.seen = sparse.csr_array((ones, np.array(pairs, np.int32).T), shape=shape)
        """The user-item matrix of the training split."""
        self.learn(dataset)

    def learn(self, dataset: Dataset) -> None:
        """Fit the subclass's model. `fit` calls this after it has built `seen`, the training user-item matrix."""

    def scores(self, users: Array) -> Array:
        """Return a new array of scores with shape [users, items], given the users' numbers."""
        raise NotImplementedError

    def validation_score(self) -> float:
        """Predict the validation rows, and return the set's main metric on them."""
        return self.dataset.validate(self.predict(self.dataset.valid))

    def predict(self, rows: list[Row]) -> list[list[str]]:
        """Return each user's `TOP_K` best item ids, leaving out the items that the user has in training."""
        size, rankings = max(1, MAX_SCORES_PER_BATCH // len(self.items)), []
        for start in range(0, len(rows), size):
            users = np.array([self.users[row["user"]] for row in rows[start : start + size]])
            scores = self.scores(users)
            scores[self.seen[users].nonzero()] = -np.inf
            rankings += [[self.items[i] for i in best] for best in top_indices(scores, TOP_K).tolist()]
        return rankings


@dataclass
class Popular(Recommender):
    """The trivial baseline, which recommends the items that have the most users."""

    def scores(self, users: Array) -> Array:
        return np.tile(self.seen.sum(0), (len(users), 1))


@dataclass
class GfCf(Recommender):
    """GF-CF (Shen et al., 2021): one step through the normalised graph, plus an ideal low-pass filter."""

    rank: PositiveInt = 64
    """The number of singular vectors in the low-pass filter. The default is that of OAG-Bench's code."""
    low_pass: NonNegativeFloat = 0.3

    def learn(self, dataset: Dataset) -> None:
        self.graph = normalize_degrees(self.seen, 0.5, 0.5)
        self.sqrt_degrees = np.sqrt(np.maximum(self.seen.sum(0), 1))
        rank = min(self.rank, min(self.graph.shape) // 2)
        self.basis = svds(self.graph, rank, random_state=dataset.seed)[2] if rank else np.zeros((0, len(self.items)))

    def scores(self, users: Array) -> Array:
        seen = self.seen[users]
        smoothed = (seen @ (self.basis / self.sqrt_degrees).T) @ (self.basis * self.sqrt_degrees)
        return np.asarray((seen @ self.graph.T).toarray() @ self.graph + self.low_pass * smoothed)


@dataclass
class Ridge(Recommender):
    """A linear autoencoder in closed form, which reconstructs each user from all users by ridge regression.

    The discounts for busy users and popular items, and the penalty, are tuned on the validation split.
    """

    def learn(self, dataset: Dataset) -> None:
        if len(self.users) > MAX_RIDGE_USERS:
            raise InputError(f"ridge inverts a matrix of all users, and takes up to {MAX_RIDGE_USERS:,}: try gf-cf")
        options = list(product((0.25, 0.0, 0.5), (0.4, 0.25), (0.3, 0.1)))
        trials = track(options, "settings tried", len(options))
        best = max(trials, key=lambda option: self._solve(*option)) if dataset.valid else options[0]
        self._solve(*best)

    def _solve(self, user_power: float, item_power: float, penalty: float) -> float:
        """Solve the ridge regression of each user on all users, keep its weights, and return the validation score.

        The two powers discount busy users and popular items. Without validation rows, the score is 0.
        """
        graph = normalize_degrees(self.seen, user_power, item_power)
        kernel = (graph @ graph.T).toarray()
        ridge = np.float32(penalty * _largest_eigenvalue(kernel))
        # The weights are K (K + rI)^-1 = I - r (K + rI)^-1, which is computed in place to save memory.
        kernel[np.diag_indices(len(kernel))] += ridge
        self.weights = -ridge * linalg.inv(kernel, overwrite_a=True, assume_a="pos")
        self.weights[np.diag_indices(len(kernel))] += 1
        self.item_users = normalize_degrees(self.seen, user_power, item_power - 0.25).T.tocsr()
        return self.validation_score() if self.dataset.valid else 0.0

    def scores(self, users: Array) -> Array:
        return np.ascontiguousarray((self.item_users @ np.ascontiguousarray(self.weights[users].T)).T)


def _largest_eigenvalue(matrix: Array) -> float:
    """Estimate the largest eigenvalue of a matrix by power iteration."""
    vector = np.ones(len(matrix), np.float32)
    for _ in range(20):
        vector = matrix @ (vector / np.linalg.norm(vector))
    return float(np.linalg.norm(vector))
