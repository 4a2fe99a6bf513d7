"""The papers under one name, divided among people by a threshold on cosines (Liu et al. 2022, section 4.3)."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from oag.errors import InputError
from oag.graph.lake.layout import Json, Snapshot
from oag.progress import note
from oag.training.inference.networks import opened, papers_by_id
from oag.training.inference.predictor import Reader, Vectors
from oag.training.model.papers import Paper

MOST_PAPERS = 20_000
UNUSED = ("abstract", "authors", "affiliations")
"""What the paper's best setting leaves out."""
_WORDS = r"list_sort(regexp_extract_all(lower(strip_accents({})), '\pL+'))"


def people(vectors: Vectors, thresholds: Sequence[float]) -> list[NDArray[np.int64]]:
    """For each threshold, the connected components of the pairs at or above it, numbered from 1 in their order."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(vectors) < 2:
        return [np.ones(len(vectors), np.int64) for _ in thresholds]
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    cosines = np.concatenate([unit[at + 1 :] @ unit[at] for at in range(len(unit))])
    tree = linkage((1 - cosines).clip(0), "single")
    found = []
    for threshold in thresholds:
        _, first, labels = np.unique(fcluster(tree, 1 - threshold, "distance"), return_index=True, return_inverse=True)
        found.append(first.argsort().argsort()[labels] + 1)
    return found


def divided(reader: Reader, papers: Sequence[Paper], threshold: float) -> list[int]:
    """A paper of which nothing is in sight is given a person of its own."""
    (found,) = people(reader.embed(paper for paper in papers if not paper.is_empty), [threshold])
    if len(found) < len(papers):
        note(f"  {len(papers) - len(found):,} papers have none of the parts that are read, and each stands alone")
    joined, alone = iter(found.tolist()), count(int(found.max(initial=0)) + 1)
    return [next(alone if paper.is_empty else joined) for paper in papers]


def refuse_too_many(papers: int) -> None:
    if papers > MOST_PAPERS:
        raise InputError(f"more than the limit of {MOST_PAPERS:,} papers are under one name")


def papers_under(snapshot: Snapshot, name: str) -> list[Json]:
    """Those whose byline prints it, in any letter case and order of words."""
    is_it = f"{_WORDS.format('raw_name')} = {_WORDS.format('$name')}"
    printed = f"SELECT DISTINCT paper_id FROM mentions JOIN paper_sources USING (source, source_id) WHERE {is_it}"
    with opened(snapshot) as db:
        ids = [one for (one,) in db.execute(f"{printed} ORDER BY 1 LIMIT {MOST_PAPERS + 1}", {"name": name}).fetchall()]
        if not ids:
            raise InputError(f"no byline in the snapshot has the name {name!r}")
        refuse_too_many(len(ids))
        return papers_by_id(db, ids)
