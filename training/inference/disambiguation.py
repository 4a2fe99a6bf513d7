"""Divide the papers under one author name among people, by a threshold on cosines (Liu et al. 2022, section 4.3)."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from oag.errors import InputError
from oag.graph.duckdb.text import unaccented
from oag.graph.lake.layout import Json, Snapshot
from oag.progress import info
from oag.training.inference.predictor import Predictor, Vectors
from oag.training.inference.snapshots import open_snapshot, papers_by_id
from oag.training.model.papers import Paper

MAX_PAPERS = 20_000
HIDDEN_PARTS = ("abstract", "authors", "affiliations")
"""The parts of a paper that are hidden by default, as in the best setting of the OAG-BERT paper."""
_SORTED_WORDS = rf"list_sort(regexp_extract_all({unaccented('{}')}, '\pL+'))"
"""A template of the SQL for a name's words, sorted and without accents."""


def cluster_vectors(vectors: Vectors, thresholds: Sequence[float]) -> list[NDArray[np.int64]]:
    """Cluster the vectors once for each threshold, joining any two whose cosine reaches it (single linkage).

    Clusters are numbered from 1, in order of their first vector.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(vectors) < 2:
        return [np.ones(len(vectors), np.int64) for _ in thresholds]
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    # The cosines of all pairs, in SciPy's condensed order.
    cosines = np.concatenate([unit[i + 1 :] @ unit[i] for i in range(len(unit))])
    tree = linkage((1 - cosines).clip(0), "single")
    clusterings = []
    for threshold in thresholds:
        _, first, labels = np.unique(fcluster(tree, 1 - threshold, "distance"), return_index=True, return_inverse=True)
        # Renumber the clusters by the rank of their first vector's index.
        clusterings.append(first.argsort().argsort()[labels] + 1)
    return clusterings


def assign_people(predictor: Predictor, papers: Sequence[Paper], threshold: float) -> list[int]:
    """Return each paper's person number. A paper that has nothing for the model to read gets a person of its own."""
    (labels,) = cluster_vectors(predictor.embed(paper for paper in papers if not paper.is_empty), [threshold])
    if len(labels) < len(papers):
        info(f"  {len(papers) - len(labels):,} papers have nothing that the model reads, so each gets its own person")
    clustered, new_labels = iter(labels.tolist()), count(int(labels.max(initial=0)) + 1)
    return [next(new_labels if paper.is_empty else clustered) for paper in papers]


def check_paper_count(papers: int) -> None:
    """Raise an error if one name has too many papers to cluster."""
    if papers > MAX_PAPERS:
        raise InputError(f"too many papers are under one name: the limit is {MAX_PAPERS:,}")


def find_papers_by_author(snapshot: Snapshot, name: str) -> list[Json]:
    """Return the papers whose raw author list has this name, ignoring case, accents and the order of words."""
    matches = f"{_SORTED_WORDS.format('raw_name')} = {_SORTED_WORDS.format('$name')}"
    sql = f"SELECT DISTINCT paper_id FROM mentions JOIN paper_sources USING (source, source_id) WHERE {matches}"
    with open_snapshot(snapshot) as db:
        ids = [row[0] for row in db.execute(f"{sql} ORDER BY 1 LIMIT {MAX_PAPERS + 1}", {"name": name}).fetchall()]
        if not ids:
            raise InputError(f"no author list in the snapshot has the name {name!r}")
        check_paper_count(len(ids))
        return papers_by_id(db, ids)
