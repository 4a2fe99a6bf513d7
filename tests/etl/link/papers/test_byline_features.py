"""The comparison of author lists, against a plain reference."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest
from rapidfuzz import fuzz

from oag.etl.link.papers.byline_features import _count_similar_surnames

SURNAMES = ("li", "lin", "wang", "wong", "smith", "smyth", "müller", "muller", "mueller", "ivanov", "ivanova", "ørsø")


def count_plainly(first, second):
    shorter, longer = sorted((first, second), key=lambda names: (len(names), names))
    return sum(
        any(name == other or (len(name) > 4 and fuzz.ratio(name, other) >= 75) for other in longer) for name in shorter
    )


@pytest.mark.parametrize("seed", range(5))
def test_similar_surnames_are_counted_alike_in_both_directions(seed):
    random = Random(seed)
    lists = [sorted(random.sample(SURNAMES, random.randrange(5))) for _ in range(40)]
    left, right = np.divmod(np.arange(40 * 40), 40)
    counts = _count_similar_surnames(pa.chunked_array([lists[:15], lists[15:]]), left, right)
    assert counts.tolist() == [count_plainly(lists[a], lists[b]) for a, b in zip(left, right, strict=True)]
