"""The approximate index against an exact search, and the assignment of reviewers against brute force."""

import ctypes
from collections import Counter
from itertools import combinations, product
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from oag.training.inference import vector_index
from oag.training.inference.assignment import assign_reviewers
from oag.training.inference.snapshot_jobs import vector_table, write_atomically


def test_the_approximate_index_finds_the_neighbours_and_is_built_once(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(vector_index, "MAX_EXACT_VECTORS", 100)
    monkeypatch.setattr(vector_index, "VECTORS_IN_MEMORY", 2_500)
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(40, 16))[random.integers(40, size=6_400)] + random.normal(size=(6_400, 16))).astype(
        "f"
    )
    stored, trials, queries = np.split(vectors, [6_000, 6_300])
    folder = tmp_path / "papers"
    for part, ids in enumerate(np.split(np.arange(6_000), 6)):
        write_atomically(
            folder / f"part-{part}.parquet", [vector_table("paper_id", pa.array(ids + 2**40), stored[ids])]
        )
    vector_index.VectorIndex(folder, lambda: trials)
    index = vector_index.VectorIndex(folder.rename(tmp_path / "moved"), lambda: pytest.fail("it was built again"))
    cosines, ids = index.search(queries, 10)
    exact = queries @ stored.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(stored, axis=1))
    found = [len(set(row - 2**40) & set(np.argsort(-true)[:10])) for row, true in zip(ids, exact, strict=True)]
    assert 9.5 <= np.mean(found) < 10
    assert np.allclose(cosines, np.take_along_axis(exact, ids - 2**40, 1), atol=1e-3)
    assert (index.search(queries, 1_000)[1] >= 0).all()
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("seed", range(30))
def test_an_assignment_fills_the_most_places_and_then_has_the_best_score(seed):
    random = Random(seed)
    per_paper, max_load = random.randint(1, 2), random.randint(1, 2)
    candidates = [
        [
            {"author_id": person, "score": random.uniform(-1, 1)}
            for person in random.sample(range(4), random.randint(0, 3))
        ]
        for _ in range(4)
    ]

    def value(assignment):
        rows = [row for group in assignment for row in group]
        is_allowed = max(Counter(row["author_id"] for row in rows).values(), default=0) <= max_load
        return is_allowed, len(rows), round(sum(row["score"] for row in rows), 6)

    choices = [
        [choice for size in range(per_paper + 1) for choice in combinations(group, size)] for group in candidates
    ]
    assert value(assign_reviewers(candidates, per_paper, max_load)) == max(map(value, product(*choices)))
