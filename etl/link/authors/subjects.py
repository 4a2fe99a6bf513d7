"""Learn a vector for the subject of each slot, by latent semantic analysis of the dumps' own titles and venues.

Two papers by one author often share no word and no venue. Their words and venues do occur together in other people's
papers, however, and so their vectors are close.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse

from oag.etl.kernels.arrays import Array, factorize
from oag.etl.kernels.columns import unpack_tokens
from oag.graph.spark.schemas import arrow_schema

DIMENSIONS = 32
VECTOR_LENGTH = 127
"""Vectors are scaled to this length and rounded to integers, so that their sums and products are exact in any order."""
SAMPLE_SIZE = 100_000
MAX_SLOTS_PER_NAME = 50
MIN_SLOTS = 1_000
"""Nothing can be learnt from fewer slots than this, and every vector is then 0."""
MAX_TERMS = 20_000
BAG_WEIGHTS = {"topics": 1.0, "venues": 1.5}
POWER_ITERATIONS = 4


@dataclass(frozen=True)
class SubjectModel:
    """A projection from the TF-IDF vector of a slot's topics and venues to `DIMENSIONS` numbers."""

    terms: Array
    """The sorted tokens of words and venues."""
    idf: Array
    vectors: Array
    """A row for each term."""
    mean: Array
    """The mean vector of the sample. It is subtracted, so that unrelated slots have a cosine near 0."""

    def embed(self, slots: pa.Table) -> pa.Array:
        """Project each author row's topics and venues to a small vector, as bytes. It is 0 if no term is known."""
        projected = unit_rows(_tf_idf(slots, self.terms, self.idf) @ self.vectors)
        centred = unit_rows(projected - self.mean) * projected.any(axis=1, keepdims=True)
        data = pa.py_buffer(np.rint(VECTOR_LENGTH * centred).astype(np.int8))
        return pa.Array.from_buffers(pa.binary(DIMENSIONS), len(slots), [None, data]).cast(pa.binary())


def subject_vectors(slots: pa.Table) -> Array:
    """Return the slots' column `subject`, which `SubjectModel.embed` made, as a matrix."""
    return unpack_tokens(slots["subject"])[1].view(np.int8).reshape(-1, DIMENSIONS)


def unit_rows(matrix: Array) -> Array:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return np.asarray(matrix / np.sqrt(np.einsum("ij,ij->i", matrix, matrix) + 1e-12)[:, None])


def sample_slots(slots: DataFrame, slot_count: int) -> pa.Table:
    """Sample about `SAMPLE_SIZE` author rows at most, taking up to `MAX_SLOTS_PER_NAME` of each sampled name."""
    sample = slots.select("id", "spelling", *BAG_WEIGHTS).where(f"spelling % {1 + slot_count // SAMPLE_SIZE} = 0")
    schema = arrow_schema(sample)
    if slot_count < MIN_SLOTS:
        return schema.empty_table()
    ranked = sample.withColumn("rank", F.expr("row_number() OVER (PARTITION BY spelling ORDER BY id)"))
    return ranked.where(f"rank <= {MAX_SLOTS_PER_NAME}").drop("rank").toArrow().cast(schema).sort_by("id")


def learn_subjects(sample: pa.Table) -> SubjectModel:
    """Learn topic vectors by a truncated SVD of TF-IDF vectors, where a document is all the papers of one name."""
    if len(sample) < MIN_SLOTS:
        return SubjectModel(np.zeros(0, int), np.zeros(0), np.zeros((0, DIMENSIONS)), np.zeros(DIMENSIONS))
    terms, counts = np.unique(_list_tokens(sample)[1], return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_TERMS, (counts > 1).sum())])
    terms, idf = terms[kept], np.log(len(sample) / counts[kept])
    slots, name = _sparse_unit_rows(_tf_idf(sample, terms, idf)), factorize(sample["spelling"])
    documents = sparse.csr_array((np.ones(len(name)), (name, np.arange(len(name))))) @ slots
    vectors = _singular_vectors(sparse.diags_array(np.log1p(np.bincount(name))) @ _sparse_unit_rows(documents))
    vectors = vectors.round(5).astype(np.float32)
    return SubjectModel(terms, idf, vectors, unit_rows(slots @ vectors).mean(axis=0).round(5))


def _list_tokens(slots: pa.Table) -> tuple[Array, Array, Array]:
    """List the hashed topics and venues of the author rows, as three arrays: row, token and weight."""
    rows, tokens = zip(*(unpack_tokens(slots[bag]) for bag in BAG_WEIGHTS), strict=True)
    weights = np.repeat(list(BAG_WEIGHTS.values()), list(map(len, rows)))
    return np.concatenate(rows), np.concatenate(tokens, dtype=np.int64), weights


def _tf_idf(slots: pa.Table, terms: Array, idf: Array) -> sparse.csr_array:
    """Return a sparse TF-IDF matrix of author rows by `terms` (hashed topics and venues), ignoring other tokens."""
    rows, tokens, weights = _list_tokens(slots)
    term = pc.index_in(tokens, pa.array(terms, pa.int64())).fill_null(-1).to_numpy()
    rows, weights, term = rows[term >= 0], weights[term >= 0], term[term >= 0]
    return sparse.csr_array((weights * idf[term], (rows, term)), shape=(len(slots), len(terms)))


def _sparse_unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row of a sparse matrix to length 1."""
    return sparse.diags_array(1 / np.sqrt(matrix.multiply(matrix).sum(axis=1) + 1e-12)) @ matrix


def _singular_vectors(documents: sparse.csr_array) -> Array:
    """Return the leading right singular vectors, by randomised subspace iteration (Halko, Martinsson, Tropp, 2011)."""
    basis = np.random.default_rng(0).standard_normal((documents.shape[1], DIMENSIONS + 8))
    for _ in range(POWER_ITERATIONS):
        basis = np.linalg.qr(documents.T @ (documents @ basis))[0]
    projected = documents @ basis
    leading = basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :DIMENSIONS]
    return np.pad(leading, [(0, 0), (0, DIMENSIONS - leading.shape[1])])
