"""Turns papers into text, bags of words and TF-IDF vectors, for the baselines."""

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
