"""The base class of the methods for `taxonomy` and `taxonomy-positions`, and those that need no neural network."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from oag.benchmarks.baselines.arrays import standardise, top_indices
from oag.benchmarks.baselines.dataset import Dataset, best_option, training_rows
from oag.benchmarks.baselines.texts import char_ngrams, stemmed_words, tf_idf
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.taxonomy import POSITION_SEPARATOR
from oag.metrics import Array

RANKING_LENGTH, BATCH_SIZE = 1_000, 200


class ParentRanker:
    """Ranks the known concepts as parents of new ones. A subclass supplies `parent_scores`.

    In `taxonomy-positions`, a position scores as its parent does, plus the similarity of its child's name or, for a
    leaf, a constant. The weights of those two terms are tuned on the validation split.
    """

    def fit(self, dataset: Dataset) -> None:
        self.known, concepts = training_rows(dataset), dataset.inputs()
        self.index = {row["concept_id"]: i for i, row in enumerate(concepts)}  # The known concepts come first.
        self.names = [row["name"] for row in concepts]
        self.answers = [row["concept_id"] for row in self.known]
        """The parents, or the positions, that a ranking chooses from."""
        blocks = (tf_idf(map(stemmed_words, self.names)), tf_idf(map(char_ngrams, self.names)))
        self.name_vectors = sparse.csr_array(sparse.hstack(blocks) * 0.5**0.5)
        edges = [(self.index[parent], child) for child, row in enumerate(self.known) for parent in row["parents"]]
        self.edges = np.array(edges, int).reshape(-1, 2)
        self.position_weights: tuple[float, float] | None = None
        self.learn(dataset)
        if dataset.task == "taxonomy-positions":
            leaves = [concept + POSITION_SEPARATOR for concept in self.answers]
            self.answers = leaves + [leaves[parent] + self.answers[child] for parent, child in self.edges]
            options = list(product((10.0, 3.0), (4.0, 2.0, 8.0)))
            self.position_weights = best_option(dataset, options, lambda pair: self._rank(dataset.valid, pair, 10))

    def learn(self, dataset: Dataset) -> None:
        """Fit the subclass's model, once `names` and `edges` are ready."""

    def parent_scores(self, concepts: Array) -> Array:
        """Score every known concept as the parent of each concept with these indices: [concepts, known concepts]."""
        raise NotImplementedError

    def name_similarity(self, concepts: Array) -> Array:
        """Return the cosines, by words and trigrams, between the concepts' names and the known concepts' names."""
        return np.asarray((self.name_vectors[concepts] @ self.name_vectors[: len(self.known)].T).toarray())

    def validate_parents(self, dataset: Dataset) -> float:
        """Return the validation score of the parents alone, for early stopping during `learn`."""
        suffix = POSITION_SEPARATOR if dataset.task == "taxonomy-positions" else ""
        return dataset.validate([[parent + suffix for parent in best] for best in self._rank(dataset.valid, None, 10)])

    def _rank(self, rows: list[Row], position_weights: tuple[float, float] | None, count: int) -> list[list[str]]:
        """Return the ids of each new concept's `count` best parents, the best first.

        With `position_weights`, rank positions instead: `PARENT>CHILD` between two concepts, or `PARENT>` as a leaf.
        """
        rankings, (parents, children) = [], self.edges.T
        for start in range(0, len(rows), BATCH_SIZE):
            concepts = np.array([self.index[row["concept_id"]] for row in rows[start : start + BATCH_SIZE]])
            scores = self.parent_scores(concepts)
            if position_weights:
                scores, (child_weight, leaf_bonus) = standardise(scores), position_weights
                between = scores[:, parents] + child_weight * self.name_similarity(concepts)[:, children]
                scores = np.hstack([scores + leaf_bonus, between])
            rankings += [[self.answers[i] for i in best] for best in top_indices(scores, count).tolist()]
        return rankings

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return self._rank(rows, self.position_weights, RANKING_LENGTH)


@dataclass
class MostChildren(ParentRanker):
    """The trivial baseline, which prefers the concepts with the most children."""

    def parent_scores(self, concepts: Array) -> Array:
        children = np.bincount(self.edges[:, 0], minlength=len(self.known))
        return np.tile(np.log1p(children, dtype=np.float32), (len(concepts), 1))


@dataclass
class NearestName(ParentRanker):
    """Prefers the concepts whose names are spelt most like the new concept's."""

    def parent_scores(self, concepts: Array) -> Array:
        return self.name_similarity(concepts)
