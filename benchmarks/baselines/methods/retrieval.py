"""Retrieval by words."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeFloat
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from oag.benchmarks.baselines.dataset import Exam
from oag.benchmarks.baselines.texts import papers_of, text_of, top
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.questions import CUT
from oag.etl.normalize.folding import fold
from oag.metrics import Array

SCORES_AT_ONCE = 2**24


def question_of(row: Row) -> str:
    return " ".join(filter(None, (row["question"], row["body"])))


class Retriever:
    """Turns `scores` of all papers into lists from each question's pool."""

    def fit(self, exam: Exam) -> None:
        papers, pools = papers_of(exam), defaultdict(list)
        self.ids, self.papers = list(papers), list(papers.values())
        self.place = {key: at for at, key in enumerate(self.ids)}
        for row in exam.table("pools"):
            pools[row["topic"]].append(self.place[row["paper_id"]])
        self.pools = {topic: np.array(own) for topic, own in pools.items()}
        self.learn(exam)

    def learn(self, exam: Exam) -> None:
        raise NotImplementedError

    def scores(self, rows: list[Row]) -> Array:
        raise NotImplementedError

    def batches(self, rows: list[Row]) -> Iterator[list[Row]]:
        size = max(1, SCORES_AT_ONCE // len(self.ids))
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def best(self, rows: list[Row], count: int, scores: Callable[[list[Row]], Array] | None = None) -> list[Array]:
        """The numbers of each question's best papers."""
        found = []
        for some in self.batches(rows):
            for row, own in zip(some, (scores or self.scores)(some), strict=True):
                pool = self.pools.get(row["topic"])
                found.append(top(own, count) if pool is None else pool[top(own[pool], count)])
        return found

    def named(self, rankings: Sequence[Array]) -> list[list[str]]:
        return [[self.ids[at] for at in own[:CUT]] for own in rankings]

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return self.named(self.best(rows, CUT))


class Index:
    """BM25, with Lucene's rarity."""

    def __init__(
        self, texts: Sequence[str], analyser: Callable[[str], list[str]], k1: float = 1.2, b: float = 0.75
    ) -> None:
        self.counter = CountVectorizer(analyzer=lambda text: analyser(text) if text else ["\0"], dtype=np.float32)
        weights = sparse.csr_array(self.counter.fit_transform([*texts, ""]))[:-1]
        lengths, holders = weights.sum(1), np.bincount(weights.indices, minlength=weights.shape[1])
        damping = (k1 * (1 - b + b * lengths / max(1, lengths.mean()))).repeat(np.diff(weights.indptr))
        rarity = np.log1p((len(texts) - holders + 0.5) / (holders + 0.5))
        weights.data *= rarity[weights.indices] * (k1 + 1) / (weights.data + damping)
        self.weights = weights.T.tocsr()

    def __call__(self, rows: list[Row]) -> Array:
        return np.asarray((self.counter.transform(map(question_of, rows)) @ self.weights).toarray())


@dataclass
class Shuffled(Retriever):
    def learn(self, exam: Exam) -> None:
        self.random = np.random.default_rng(exam.seed)

    def scores(self, rows: list[Row]) -> Array:
        return self.random.random((len(rows), len(self.ids)), np.float32)


@dataclass
class Bm25(Retriever):
    """Plain: title and abstract, with no stemming and no stop words."""

    k1: NonNegativeFloat = 1.2
    b: NonNegativeFloat = 0.75

    def learn(self, exam: Exam) -> None:
        self.index = Index(list(map(text_of, self.papers)), lambda text: fold(text).split(), self.k1, min(1, self.b))

    def scores(self, rows: list[Row]) -> Array:
        return self.index(rows)
