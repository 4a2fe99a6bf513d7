"""Dividing rows of held-out papers and rows of other papers."""

from random import Random

import pytest

from oag.benchmarks.catalogue import TASKS


def divided(held, others):
    rows = [
        {"name": str(name), "is_held_out": pool} for pool, names in ((True, held), (False, others)) for name in names
    ]
    return TASKS["snd"].divide_pools(rows, seed=0)


@pytest.mark.parametrize(
    ("held", "sizes"), [(100, [60, 20, 20]), (30, [70, 10, 20]), (1, [99, 0, 1]), (0, [100, 0, 0])]
)
def test_the_test_split_is_filled_first(held, sizes):
    assert list(map(len, divided(range(held), range(100)).values())) == sizes


def test_only_held_out_rows_are_asked_and_a_group_is_in_one_split():
    random = Random(0)
    for _ in range(200):
        splits = divided(*(random.sample(range(40), random.randrange(40)) for _ in range(2)))
        assert all(row["is_held_out"] == (split != "train") for split, rows in splits.items() for row in rows)
        names = [row["name"] for rows in splits.values() for row in rows]
        assert len(names) == len(set(names))
