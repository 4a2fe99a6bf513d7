"""Papers as text and as bags of words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from oag.benchmarks.baselines.dataset import Exam
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.common.papers import paper_of
from oag.errors import InputError
from oag.etl.normalize.folding import fold
from oag.metrics import Array

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""The paper's Sentence-BERT, and small enough for a CPU."""


def papers_of(exam: Exam) -> dict[str, Row]:
    """By id. One that has no record is blank."""
    if not (papers := exam.table("papers")):
        raise InputError("this method reads the papers, and the set has only their ids")
    return defaultdict(lambda: paper_of("-", {}), {paper["paper_id"]: paper for paper in papers})


def text_of(paper: Row) -> str:
    return " ".join(filter(None, (paper["title"], paper["abstract"], *(paper.get("keywords") or ()))))


def terms(text: str | None) -> list[str]:
    """Words without the commonest, and without the commonest endings."""
    kept = (word for word in fold(text).split() if len(word) > 1 and word not in ENGLISH_STOP_WORDS)
    return [re.sub(r"(?<=\w{3})(?:ations?|ings?|ies|ed|es|e|y|(?<!s)s)$", "", word) for word in kept]


def tf_idf(bags: Iterable[Sequence[str]], **options: Any) -> sparse.csr_array:
    """Rows of length 1, or 0 for an empty bag."""
    filled = [*bags, ["\0"]]  # scikit-learn refuses an empty vocabulary.
    matrix = TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32, **options).fit_transform(filled)
    return sparse.csr_array(matrix[:-1])


def grams(text: str | None, size: int = 3) -> list[str]:
    padded = f" {fold(text)} "
    return [padded[at : at + size] for at in range(len(padded) - size + 1)]


def reduced(matrix: sparse.csr_array, width: int, seed: int) -> Array:
    """Latent semantic indexing: dense rows of length 1."""
    left, strengths, _ = randomized_svd(matrix, min(width, *matrix.shape), random_state=seed)
    return np.asarray(normalize(left * strengths), np.float32)


def paired(matrix: Any, left: Any, right: Any) -> Array:
    """The dot products of pairs of rows."""
    return np.asarray((matrix[left] * matrix[right]).sum(axis=1)).ravel()


def standard(scores: Array) -> Array:
    """Each row with mean 0 and deviation 1, so that different scores can be added."""
    return np.asarray((scores - scores.mean(-1, keepdims=True)) / (scores.std(-1, keepdims=True) + 1e-9))


def top(scores: Array, count: int) -> Array:
    """The columns of each row's highest scores, the best first."""
    count = min(count, scores.shape[-1])
    best = np.sort(np.argpartition(-scores, count - 1, axis=-1)[..., :count])
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, -1), kind="stable"), -1)


def boosted_trees(seed: int, **options: Any) -> dict[str, Any]:
    """LightGBM's arguments, for the small tables that these tasks give."""
    usual = {
        "n_estimators": 300,
        "learning_rate": 0.03,
        "num_leaves": 15,
        "min_child_samples": 10,
        "colsample_bytree": 0.7,
    }
    return (
        usual
        | {"random_state": seed, "verbose": -1, "deterministic": True, "force_col_wise": True, "n_jobs": 1}
        | options
    )


def by_paper(row: Row, scores: Array) -> dict[str, float]:
    return dict(zip(row["papers"], scores.tolist(), strict=True))
