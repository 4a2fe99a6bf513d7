"""Methods for `interests`, in which the most similar training scholars vote with their tags."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from pydantic import PositiveInt
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from oag.benchmarks.baselines import texts
from oag.benchmarks.baselines.arrays import top_indices
from oag.benchmarks.baselines.dataset import Dataset, best_option, training_rows
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.interests import TAG_COUNT
from oag.etl.normalize.folding import fold
from oag.metrics import Array


@dataclass
class Commonest:
    """The trivial baseline, which predicts the commonest training tags."""

    def fit(self, dataset: Dataset) -> None:
        counts = Counter(tag for row in training_rows(dataset) for tag in row["tags"])
        self.tags = [tag for tag, _ in counts.most_common(TAG_COUNT)]

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return [self.tags] * len(rows)


class NearestScholars:
    """A weighted k-nearest-neighbours tagger. A subclass gives each scholar a vector."""

    def scholar_vectors(self, dataset: Dataset, scholars: list[list[Row]]) -> Any:
        """Return a dense or sparse matrix with a unit row for each scholar, who is given as a list of papers."""
        raise NotImplementedError

    def fit(self, dataset: Dataset) -> None:
        papers, rows, labelled = texts.papers_by_id(dataset), dataset.inputs(), training_rows(dataset)
        self.index = {row["name"]: i for i, row in enumerate(rows)}
        self.vectors = self.scholar_vectors(dataset, [[papers[paper] for paper in row["papers"]] for row in rows])
        self.train_vectors = self.vectors[[self.index[row["name"]] for row in labelled]]
        self.binarizer = MultiLabelBinarizer(sparse_output=True)
        self.votes = sparse.csr_array(self.binarizer.fit_transform([row["tags"] for row in labelled]), dtype=np.float32)
        options = list(product((50, 100, 20, 10, 5), (1, 2, 4)))
        self.settings = best_option(dataset, options, lambda option: self._vote(dataset.valid, *option))

    def _vote(self, rows: list[Row], neighbours: int, power: int) -> list[list[str]]:
        """Predict each scholar's tags by a vote of the nearest training scholars, weighted by cosine ** `power`."""
        cosines = self.vectors[[self.index[row["name"]] for row in rows]] @ self.train_vectors.T
        cosines = cosines.toarray() if sparse.issparse(cosines) else cosines
        weights, nearest = np.zeros_like(cosines), top_indices(cosines, neighbours)
        np.put_along_axis(weights, nearest, np.take_along_axis(cosines, nearest, 1).clip(1e-3) ** power, 1)
        tag_scores = (sparse.csr_array(weights) @ self.votes).toarray()
        return self.binarizer.classes_[top_indices(tag_scores, TAG_COUNT)].tolist()

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return self._vote(rows, *self.settings)


def _scholar_tf_idf(scholars: list[list[Row]], tokenize: Callable[[Row], list[str]]) -> sparse.csr_array:
    """Return a TF-IDF row for each scholar, from the tokens that `tokenize` finds in all their papers."""
    return texts.tf_idf([token for paper in papers for token in tokenize(paper)] for papers in scholars)


@dataclass
class Lsi(NearestScholars):
    """Compares scholars by latent semantic indexing of their papers' words."""

    width: PositiveInt = 200

    def scholar_vectors(self, dataset: Dataset, scholars: list[list[Row]]) -> Array:
        words = _scholar_tf_idf(scholars, lambda paper: texts.stemmed_words(texts.paper_text(paper)))
        return texts.reduce_dimensions(words, self.width, dataset.seed)


@dataclass
class Aca(NearestScholars):
    """Compares scholars by their titles, venues, co-authors and references, as the 2017 contest's winner did."""

    def scholar_vectors(self, dataset: Dataset, scholars: list[list[Row]]) -> Any:
        references = defaultdict(list)
        for edge in dataset.table("citations"):
            references[edge["citing_id"]].append(edge["cited_id"])
        blocks = [
            _scholar_tf_idf(scholars, lambda paper: texts.stemmed_words(paper["title"])),
            0.5 * _scholar_tf_idf(scholars, lambda paper: [paper["venue"]] if paper["venue"] else []),
            0.7 * _scholar_tf_idf(scholars, lambda paper: [fold(author["name"]) for author in paper["authors"]]),
            0.7 * _scholar_tf_idf(scholars, lambda paper: [paper["paper_id"], *references[paper["paper_id"]]]),
        ]
        return normalize(sparse.hstack(blocks, format="csr"))


@dataclass
class Embeddings(NearestScholars):
    """Compares scholars by the centred mean of a text encoder's vectors of their papers."""

    encoder: str = texts.DEFAULT_ENCODER

    def scholar_vectors(self, dataset: Dataset, scholars: list[list[Row]]) -> Array:
        from oag.benchmarks.baselines.encoders import TextEncoder

        distinct = {paper["paper_id"]: paper for papers in scholars for paper in papers}
        vectors = TextEncoder(self.encoder, 128).embed_papers(list(distinct.values()))
        vector_of, zero = dict(zip(distinct, vectors, strict=True)), np.zeros(vectors.shape[1])
        means = normalize([sum((vector_of[paper["paper_id"]] for paper in papers), zero) for papers in scholars])
        return np.asarray(normalize(means - means.mean(0)), np.float32)
