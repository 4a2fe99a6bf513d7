"""Helpers that the baselines share: papers as text and as bags of words, and operations on score matrices."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from oag.benchmarks.baselines.dataset import Dataset
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.common.papers import make_paper
from oag.errors import InputError
from oag.etl.normalize.folding import fold
from oag.metrics import Array

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""The default text encoder: the Sentence-BERT of the OAG-Bench paper, which is small enough for a CPU."""


def papers_by_id(dataset: Dataset) -> dict[str, Row]:
    """Return the benchmark set's papers by id. An id without a record gives a blank paper."""
    if not (papers := dataset.table("papers")):
        raise InputError("this method needs the papers, but the benchmark set has only their ids")
    return defaultdict(lambda: make_paper("-", {}), {paper["paper_id"]: paper for paper in papers})


def paper_text(paper: Row) -> str:
    """Join the paper's title, abstract and keywords."""
    return " ".join(filter(None, (paper["title"], paper["abstract"], *(paper.get("keywords") or ()))))


def stemmed_words(text: str | None) -> list[str]:
    """Split a text into stemmed words, without stop words and single characters."""
    kept = (word for word in fold(text).split() if len(word) > 1 and word not in ENGLISH_STOP_WORDS)
    # Strip one suffix, such as -ation, -ing or a plural -s, if at least three characters remain.
    return [re.sub(r"(?<=\w{3})(?:ations?|ings?|ies|ed|es|e|y|(?<!s)s)$", "", word) for word in kept]


def tf_idf(bags: Iterable[Sequence[str]], **options: Any) -> sparse.csr_array:
    """Return a TF-IDF row for each bag of terms. Rows have unit length, or are zero for an empty bag."""
    documents = [*bags, ["\0"]]  # scikit-learn refuses an empty vocabulary.
    matrix = TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32, **options).fit_transform(documents)
    return sparse.csr_array(matrix[:-1])


def char_ngrams(text: str | None, size: int = 3) -> list[str]:
    """Return the character n-grams of the normalised text."""
    padded = f" {fold(text)} "
    return [padded[i : i + size] for i in range(len(padded) - size + 1)]


def reduce_dimensions(matrix: sparse.csr_array, width: int, seed: int) -> Array:
    """Reduce the matrix to `width` dense columns by SVD (latent semantic indexing). Rows have unit length."""
    left, singular_values, _ = randomized_svd(matrix, min(width, *matrix.shape), random_state=seed)
    return np.asarray(normalize(left * singular_values), np.float32)


def paired_dot(matrix: Any, left: Any, right: Any) -> Array:
    """Return the dot product of each row in `left` with the corresponding row in `right`."""
    return np.asarray((matrix[left] * matrix[right]).sum(axis=1)).ravel()


def standardise(scores: Array) -> Array:
    """Scale each row to mean 0 and standard deviation 1, so that scores of different kinds can be added."""
    return np.asarray((scores - scores.mean(-1, keepdims=True)) / (scores.std(-1, keepdims=True) + 1e-9))


def top_indices(scores: Array, count: int) -> Array:
    """Return the column indices of each row's `count` highest scores, the best first."""
    count = min(count, scores.shape[-1])
    best = np.sort(np.argpartition(-scores, count - 1, axis=-1)[..., :count])
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, -1), kind="stable"), -1)


def lightgbm_options(seed: int, **options: Any) -> dict[str, Any]:
    """Return LightGBM arguments that suit the small tables of these tasks and give repeatable results."""
    trees = {"n_estimators": 300, "num_leaves": 15, "min_child_samples": 10, "colsample_bytree": 0.7}
    repeatable = {"random_state": seed, "deterministic": True, "force_col_wise": True, "n_jobs": 1}
    return {"learning_rate": 0.03, "verbose": -1} | trees | repeatable | options


def scores_by_paper(row: Row, scores: Array) -> dict[str, float]:
    """Map the ids in `row["papers"]` to their scores."""
    return dict(zip(row["papers"], scores.tolist(), strict=True))
