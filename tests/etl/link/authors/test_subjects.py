"""The subjects that are learnt from the words of titles."""

from random import Random

import numpy as np
import pyarrow as pa

from oag.etl.link.authors.subjects import VECTOR_LENGTH, learn_subjects, subject_vectors


def slots(size):
    """Return slots of 200 people. Each writes on one of 40 subjects, which have ten words each."""
    random = Random(0)
    people = [random.randrange(200) for _ in range(size)]
    topics = [[10 * (person % 40) + word for word in random.sample(range(10), 3)] for person in people]
    return pa.table({"spelling": people, "topics": topics, "venues": [[-1]] * size})


def cosines(subjects, *topics):
    table = pa.table({"topics": list(topics), "venues": pa.array([[]] * len(topics), pa.list_(pa.int64()))})
    vectors = subject_vectors(pa.table({"subject": subjects.embed(table)})).astype(int)
    return vectors[1:] @ vectors[0] / VECTOR_LENGTH**2


def test_titles_with_no_word_in_common_are_alike_if_their_words_go_together():
    same, other, unknown = cosines(learn_subjects(slots(3_000)), [0, 1, 2], [5, 6, 7], [15, 16, 17], [9_999])
    assert (same > 0.9, abs(other) < 0.5, unknown) == (True, True, 0)


def test_nothing_is_learnt_from_a_few_papers():
    assert not np.any(cosines(learn_subjects(slots(300)), [0, 1, 2], [0, 1, 2]))
