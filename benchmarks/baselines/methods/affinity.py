"""Methods that match by text, for recommendation and reviewer expertise.

A *group* is a list of paper ids that describes a reader, a reviewer or a submission. Two groups are compared by the
dot product of their vectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from oag.benchmarks.baselines.arrays import scores_by_paper, standardise
from oag.benchmarks.baselines.dataset import Dataset, number_distinct
from oag.benchmarks.baselines.methods.filters import Recommender
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER, paper_text, papers_by_id, stemmed_words, tf_idf
from oag.benchmarks.reading import Row
from oag.metrics import Array


class Affinity(Recommender):
    """The base class of the text matchers. A subclass gives each paper a vector."""

    def paper_vectors(self, papers: list[Row]) -> Any:
        """Return a dense or sparse matrix with one row for each paper."""
        raise NotImplementedError

    def normalize_sums(self, sums: Any) -> Any:
        """Normalise each row of `sums`, which is the sum of the vectors of one list of papers, to unit length."""
        return normalize(sums)

    def fit(self, dataset: Dataset) -> None:
        papers = papers_by_id(dataset)
        self.dataset, self.paper_index = dataset, number_distinct(papers)
        self.vectors = self.paper_vectors(list(papers.values()))
        if dataset.task != "reviewer-expertise":
            super().fit(dataset)

    def group_vectors(self, groups: Sequence[Sequence[str]]) -> Any:
        """Return the normalised sum of the paper vectors of each list of paper ids. Unknown ids are ignored."""
        index = self.paper_index
        pairs = [(i, index[paper]) for i, group in enumerate(groups) for paper in group if paper in index]
        cells = np.array(pairs, np.int32).reshape(-1, 2).T
        membership = sparse.csr_array((np.ones(len(pairs), np.float32), cells), shape=(len(groups), len(index)))
        return self.normalize_sums(membership @ self.vectors)

    def learn(self, dataset: Dataset) -> None:
        """Compute the vectors of the items (papers or reviewers) and of the users (readers or submissions).

        A submission is described by its own text, and a reader by the papers that they have read.
        """
        item_papers = {row["item"]: row["papers"] for row in dataset.table("items")}
        read = {row["user"]: [paper for item in row["items"] for paper in item_papers[item]] for row in dataset.train}
        users = [[user] if dataset.task == "reviewer-rec" else read.get(user, []) for user in self.users]
        self.user_vectors, self.item_vectors = self.group_vectors(users), self.group_vectors(list(item_papers.values()))

    def scores(self, users: Array) -> Array:
        return _to_dense(self.user_vectors[users] @ self.item_vectors.T)

    def expertise(self, row: Row) -> Array:
        """Return the cosine between a reviewer's own papers, taken together, and each paper that they rated."""
        rated = self.group_vectors([[paper] for paper in row["papers"]])
        return _to_dense(self.group_vectors([row["profile"]]) @ rated.T)[0]

    def predict(self, rows: list[Row]) -> Any:
        if self.dataset.task != "reviewer-expertise":
            return super().predict(rows)
        return [scores_by_paper(row, self.expertise(row)) for row in rows]


def _to_dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


@dataclass
class Constant:
    """The trivial baseline of reviewer expertise, which gives every paper the same score."""

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        return [dict.fromkeys(row["papers"], 0.0) for row in rows]


@dataclass
class TfIdf(Affinity):
    """Scores readers, reviewers and papers against each other by the cosine of their papers' summed TF-IDF vectors."""

    def paper_vectors(self, papers: list[Row]) -> Any:
        return tf_idf(stemmed_words(paper_text(paper)) for paper in papers)


@dataclass
class Tpms(Affinity):
    """The Toronto Paper Matching System's word model: a profile is one document, with augmented term frequencies."""

    def paper_vectors(self, papers: list[Row]) -> Any:
        documents = [stemmed_words(paper_text(paper)) for paper in papers]
        documents.append(["\0"])  # scikit-learn refuses an empty vocabulary.
        counts = CountVectorizer(analyzer=list, dtype=np.float32).fit_transform(documents)
        self.idf = np.log(counts.shape[0] / np.bincount(counts.indices)).astype(np.float32)
        return sparse.csr_array(counts[:-1])

    def normalize_sums(self, sums: Any) -> Any:
        """Turn each row of summed word counts into a unit vector of augmented term frequency times IDF."""
        row_max = sums.max(1).toarray().ravel().repeat(np.diff(sums.indptr))  # One value for each stored entry.
        sums.data = (0.5 + 0.5 * sums.data / row_max) * self.idf[sums.indices]
        return normalize(sums)


@dataclass
class Embeddings(Affinity):
    """Scores readers, reviewers and papers against each other by the cosine of a text encoder's vectors."""

    encoder: str = DEFAULT_ENCODER

    def paper_vectors(self, papers: list[Row]) -> Any:
        from oag.benchmarks.baselines.encoders import TextEncoder

        return TextEncoder(self.encoder, 256).embed_papers(papers)

    def expertise(self, row: Row) -> Array:
        """Score each rated paper by its mean cosine with the three nearest of the reviewer's own papers.

        Only the nearest count, because a reviewer may know several fields.
        """
        profile, rated = (self.group_vectors([[p] for p in row[column] or [""]]) for column in ("profile", "papers"))
        return np.asarray(np.sort(profile @ rated.T, 0)[-3:].mean(0))


@dataclass
class Hybrid:
    """Scores a reviewer's expertise by the sum of the standardised scores of the text encoder and of TF-IDF.

    The weights are equal, because the set has no validation split on which to tune them.
    """

    encoder: str = DEFAULT_ENCODER

    def fit(self, dataset: Dataset) -> None:
        self.methods = Embeddings(self.encoder), TfIdf()
        for method in self.methods:
            method.fit(dataset)

    def predict(self, rows: list[Row]) -> list[dict[str, float]]:
        sums = (np.sum([standardise(method.expertise(row)) for method in self.methods], 0) for row in rows)
        return list(map(scores_by_paper, rows, sums))
