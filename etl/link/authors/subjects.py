"""Latent semantic analysis of what people write about, learnt from the dumps.

Two papers of one author often share no word and no venue, but words and venues that go together in others' papers.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from oag.etl.kernels.arrays import Array, codes
from oag.etl.kernels.columns import unpacked
from oag.graph.flows.files import Stored

DIMENSIONS = 32
SCALE = 127
"""The length of a vector. Its parts are whole numbers, so that sums and products are exact in any order."""
SAMPLED_SLOTS = 100_000
SLOTS_PER_NAME = 50
FEWEST_SLOTS = 1_000
"""With fewer, nothing can be learnt, and every vector is 0."""
TERMS = 20_000
BAG_WEIGHTS = {"topics": 1.0, "venues": 1.5}
POWER_ITERATIONS = 4


@dataclass(frozen=True)
class Subjects:
    terms: Array
    """The tokens of words and of venues, sorted."""
    weights: Array
    vectors: Array
    """A row for each term."""
    mean: Array

    def embed(self, slots: pa.Table) -> pa.Array:
        """Each slot's vector, as bytes. It is 0 for a slot with no known term."""
        found = unit_rows(_weighted_terms(slots, self.terms, self.weights) @ self.vectors)
        centred = unit_rows(found - self.mean) * found.any(axis=1, keepdims=True)
        packed = pa.py_buffer(np.rint(SCALE * centred).astype(np.int8))
        return pa.Array.from_buffers(pa.binary(DIMENSIONS), len(slots), [None, packed]).cast(pa.binary())


def subject_vectors(slots: pa.Table) -> Array:
    """What `embed` stored as the slots' `subject`."""
    return unpacked(slots["subject"])[1].view(np.int8).reshape(-1, DIMENSIONS)


def unit_rows(rows: Array) -> Array:
    return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-12)[:, None])


def sample_slots(slots: Stored) -> pa.Table:
    """The slots of a random share of the names, which is smaller the more slots there are."""
    one_in = 1 + slots.rows // SAMPLED_SLOTS
    drawn = slots.select("id", "spelling", *BAG_WEIGHTS).where(f"spelling % {one_in} = 0").by("spelling")
    capped = drawn.sql(f"FROM piece QUALIFY row_number() OVER (PARTITION BY spelling ORDER BY id) <= {SLOTS_PER_NAME}")
    return capped.collect().sort_by("id")


def learn_subjects(sample: pa.Table) -> Subjects:
    """A truncated SVD of TF-IDF vectors, in which a document is all the slots of one `spelling`."""
    if len(sample) < FEWEST_SLOTS:
        return Subjects(np.zeros(0, int), np.zeros(0), np.zeros((0, DIMENSIONS)), np.zeros(DIMENSIONS))
    terms, counts = np.unique(_terms(sample)[1], return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(TERMS, (counts > 1).sum())])
    terms, weights = terms[kept], np.log(len(sample) / counts[kept])
    slots, name = _unit_length(_weighted_terms(sample, terms, weights)), codes(sample["spelling"])
    names = sparse.csr_array((np.ones(len(name)), (name, np.arange(len(name))))) @ slots
    vectors = _singular_vectors(sparse.diags_array(np.log1p(np.bincount(name))) @ _unit_length(names))
    vectors = vectors.round(5).astype(np.float32)
    return Subjects(terms, weights, vectors, unit_rows(slots @ vectors).mean(axis=0).round(5))


def _terms(slots: pa.Table) -> tuple[Array, Array, Array]:
    """The row, the token and the weight of the bag, for each token of each slot."""
    rows, tokens = zip(*(unpacked(slots[bag]) for bag in BAG_WEIGHTS), strict=True)
    weights = np.repeat(list(BAG_WEIGHTS.values()), list(map(len, rows)))
    return np.concatenate(rows), np.concatenate(tokens, dtype=np.int64), weights


def _weighted_terms(slots: pa.Table, terms: Array, weights: Array) -> sparse.csr_array:
    rows, tokens, of_bag = _terms(slots)
    term = pc.index_in(tokens, pa.array(terms, pa.int64())).fill_null(-1).to_numpy()
    at = np.flatnonzero(term >= 0)
    return sparse.csr_array((of_bag[at] * weights[term[at]], (rows[at], term[at])), shape=(len(slots), len(terms)))


def _unit_length(rows: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(1 / np.sqrt(rows.multiply(rows).sum(axis=1) + 1e-12)) @ rows


def _singular_vectors(documents: sparse.csr_array) -> Array:
    """The leading right singular vectors, by randomised subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    basis = np.random.default_rng(0).standard_normal((documents.shape[1], DIMENSIONS + 8))
    for _ in range(POWER_ITERATIONS):
        basis = np.linalg.qr(documents.T @ (documents @ basis))[0]
    projected = documents @ basis
    leading = basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :DIMENSIONS]
    return np.pad(leading, [(0, 0), (0, DIMENSIONS - leading.shape[1])])
