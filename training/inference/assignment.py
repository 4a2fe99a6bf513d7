"""Assign reviewers to submissions so that no reviewer gets too many."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from oag.graph.lake.layout import Json


def assign_reviewers(candidates: Sequence[Sequence[Json]], per_paper: int, max_load: int) -> list[list[Json]]:
    """Choose up to `per_paper` of each paper's candidates, with no `author_id` chosen more than `max_load` times.

    The result fills as many places as possible, and then has the highest total `score`. This is a transportation
    problem, so the simplex method's solution is in whole numbers.
    """
    papers = np.repeat(np.arange(len(candidates)), list(map(len, candidates)))
    rows = [row for group in candidates for row in group]
    if not rows:
        return [[] for _ in candidates]
    people, reviewers = np.unique([row["author_id"] for row in rows], return_inverse=True)
    # The constraints are one row for each paper and one for each reviewer, with a column for each possible choice.
    cells = (np.concatenate([papers, len(candidates) + reviewers]), np.tile(np.arange(len(rows)), 2))
    constraints = sparse.csr_array((np.ones(2 * len(rows)), cells), (len(candidates) + len(people), len(rows)))
    limits = np.repeat([per_paper, max_load], [len(candidates), len(people)])
    # Scores lie between -1 and 1. Filling one more place may move a reviewer in every paper, and must still pay.
    gains = np.array([row["score"] for row in rows]) + 2 * (len(candidates) + 1)
    is_chosen = iter(linprog(-gains, constraints, limits, bounds=(0, 1), method="highs-ds").x > 0.5)
    return [[row for row in group if next(is_chosen)] for group in candidates]
