"""Check the masking against section 3.1 of the OAG-BERT paper."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from oag.training.data.masking import choose_masked, corrupt_token, shuffle_entities
from oag.training.data.spans import Span
from oag.training.model.papers import EntityType

TEXT, AUTHOR, VENUE = EntityType.TEXT, EntityType.AUTHOR, EntityType.VENUE


def test_short_entities_are_masked_whole_and_long_ones_by_a_span():
    spans, random, totals = [Span(TEXT, [1] * 40), Span(AUTHOR, [1] * 3), Span(VENUE, [1] * 20)], Random(0), np.zeros(2)
    for _ in range(5_000):
        text, entities = choose_masked(spans, random)
        short, long = ([i for i in entities if (i < 43) == is_short] for is_short in (True, False))
        assert short in ([], [40, 41, 42])
        assert not long or (4 <= len(long) <= 10 and long == list(range(long[0], long[-1] + 1)))
        totals += len(text) / 40, len(entities) / 23
    assert totals / 5_000 == pytest.approx([0.15, 0.15], abs=0.01)


def test_span_lengths_are_geometric_within_four_to_ten():
    random = Random(0)
    lengths = Counter(len(choose_masked([Span(VENUE, [1] * 70)], random)[1]) for _ in range(20_000))
    geometric = np.array([0.2 * 0.8 ** (length - 1) for length in range(4, 11)])
    assert sorted(lengths) == list(range(4, 11))
    assert [lengths[length] / 20_000 for length in range(4, 11)] == pytest.approx(geometric / geometric.sum(), abs=0.01)


@pytest.mark.parametrize("sizes", [[1], [2, 2], [3] * 40, [5, 9, 2], [12, 30]])
def test_any_byline_is_masked_at_fifteen_percent(sizes):
    spans, random = [Span(AUTHOR, [1] * size) for size in sizes], Random(1)
    masked = sum(len(choose_masked(spans, random)[1]) for _ in range(6_000))
    assert masked / 6_000 / sum(sizes) == pytest.approx(0.15, abs=0.012)


def test_a_chosen_word_is_hidden_swapped_or_left_as_in_bert():
    random = Random(0)
    shown = Counter(corrupt_token(1, 2, [3], random) for _ in range(10_000))
    assert [shown[token] / 10_000 for token in (2, 3, 1)] == pytest.approx([0.8, 0.1, 0.1], abs=0.015)


def test_entities_are_shuffled_behind_the_text():
    spans = [Span(TEXT, [0]), *(Span(AUTHOR, [n]) for n in (1, 2, 3))]
    orders = {tuple(span.tokens[0] for span in shuffle_entities(spans, Random(seed))) for seed in range(100)}
    assert (len(orders), {order[0] for order in orders}) == (6, {0})
