"""`Task.split_pools`, which takes the test and validation rows from the held-out pool."""

from random import Random

import pytest

from oag.benchmarks.catalogue import TASKS


def split_names(held_out, others):
    rows = [
        {"name": str(name), "is_held_out": pool}
        for pool, names in ((True, held_out), (False, others))
        for name in names
    ]
    return TASKS["snd"].split_pools(rows, seed=0)


@pytest.mark.parametrize(
    ("held_out", "sizes"), [(100, [60, 20, 20]), (30, [70, 10, 20]), (1, [99, 0, 1]), (0, [100, 0, 0])]
)
def test_the_test_split_is_filled_first(held_out, sizes):
    assert list(map(len, split_names(range(held_out), range(100)).values())) == sizes


def test_only_held_out_rows_are_scored_and_a_group_is_in_one_split():
    random = Random(0)
    for _ in range(200):
        splits = split_names(*(random.sample(range(40), random.randrange(40)) for _ in range(2)))
        assert all(row["is_held_out"] == (split != "train") for split, rows in splits.items() for row in rows)
        names = [row["name"] for rows in splits.values() for row in rows]
        assert len(names) == len(set(names))
