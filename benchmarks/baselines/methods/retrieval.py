"""The base class of the methods for `qa` and `aqa`, and those that retrieve papers by their words."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeFloat
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from oag.benchmarks.baselines.arrays import top_indices
from oag.benchmarks.baselines.dataset import Dataset, number_distinct
from oag.benchmarks.baselines.texts import paper_text, papers_by_id
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.questions import TOP_K
from oag.etl.normalize.folding import fold
from oag.metrics import Array

MAX_SCORES_PER_BATCH = 2**24


def question_text(row: Row) -> str:
    """Return a question together with its body, if it has one."""
    return " ".join(filter(None, (row["question"], row["body"])))


class Retriever:
    """The base class of the methods that rank papers for a question. A subclass supplies `learn` and `scores`."""

    def fit(self, dataset: Dataset) -> None:
        papers, pools = papers_by_id(dataset), defaultdict(list)
        self.ids, self.papers, self.index = list(papers), list(papers.values()), number_distinct(papers)
        for row in dataset.table("pools"):
            pools[row["topic"]].append(self.index[row["paper_id"]])
        self.pools = {topic: np.array(pool) for topic, pool in pools.items()}
        self.learn(dataset)

    def learn(self, dataset: Dataset) -> None:
        """Fit the subclass's model, once `papers` is ready."""
        raise NotImplementedError

    def scores(self, rows: list[Row]) -> Array:
        """Return the relevance of every paper to each question: [questions, all papers]."""
        raise NotImplementedError

    def batches(self, rows: list[Row]) -> Iterator[list[Row]]:
        """Split questions into batches whose `scores` fit in memory."""
        size = max(1, MAX_SCORES_PER_BATCH // len(self.ids))
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def best_in_pool(self, row: Row, scores: Array, count: int) -> Array:
        """Return the indices of the `count` highest-scoring papers among the candidates for a question's topic.

        `scores` covers all papers. If the topic has no list of candidates, every paper is one.
        """
        pool = self.pools.get(row["topic"])
        return top_indices(scores, count) if pool is None else pool[top_indices(scores[pool], count)]

    def retrieve(self, rows: list[Row], count: int) -> list[Array]:
        """Return the indices of each question's best papers."""
        scores = (row_scores for batch in self.batches(rows) for row_scores in self.scores(batch))
        return [self.best_in_pool(row, row_scores, count) for row, row_scores in zip(rows, scores, strict=True)]

    def to_ids(self, rankings: Sequence[Array]) -> list[list[str]]:
        """Convert each ranking of paper indices to a list of its first `TOP_K` paper ids."""
        return [[self.ids[i] for i in ranking[:TOP_K]] for ranking in rankings]

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return self.to_ids(self.retrieve(rows, TOP_K))


class Bm25Index:
    """BM25 with Lucene's IDF, as a sparse matrix that scores a batch of questions in one product."""

    def __init__(
        self, texts: list[str], tokenize: Callable[[str], list[str]], k1: float = 1.2, b: float = 0.75
    ) -> None:
        # scikit-learn refuses an empty vocabulary, so an extra empty text is fitted, which has a placeholder token.
        self.vectorizer = CountVectorizer(analyzer=lambda text: tokenize(text) if text else ["\0"], dtype=np.float32)
        weights = sparse.csr_array(self.vectorizer.fit_transform([*texts, ""]))[:-1]
        lengths, document_counts = weights.sum(1), np.bincount(weights.indices, minlength=weights.shape[1])
        length_norms = (k1 * (1 - b + b * lengths / max(1, lengths.mean()))).repeat(np.diff(weights.indptr))
        idf = np.log1p((len(texts) - document_counts + 0.5) / (document_counts + 0.5))
        weights.data *= idf[weights.indices] * (k1 + 1) / (weights.data + length_norms)
        self.weights = weights.T.tocsr()

    def scores(self, rows: list[Row]) -> Array:
        """Return the BM25 score of every indexed text for each question: [questions, texts]."""
        return np.asarray((self.vectorizer.transform(map(question_text, rows)) @ self.weights).toarray())


@dataclass
class RandomOrder(Retriever):
    """The trivial baseline, which ranks a question's candidate papers at random."""

    def learn(self, dataset: Dataset) -> None:
        self.random = np.random.default_rng(dataset.seed)

    def scores(self, rows: list[Row]) -> Array:
        return self.random.random((len(rows), len(self.ids)), np.float32)


@dataclass
class Bm25(Retriever):
    """Plain BM25 on the papers' text, with no stemming and no stop words."""

    k1: NonNegativeFloat = 1.2
    b: NonNegativeFloat = 0.75

    def learn(self, dataset: Dataset) -> None:
        texts = list(map(paper_text, self.papers))
        self.bm25 = Bm25Index(texts, lambda text: fold(text).split(), self.k1, min(1, self.b))

    def scores(self, rows: list[Row]) -> Array:
        return self.bm25.scores(rows)
