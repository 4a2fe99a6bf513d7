from concurrent.futures import ThreadPoolExecutor

import pytest

from oag.errors import InputError
from oag.labelling.batches import LabelStore
from oag.labelling.strategies import STRATEGIES


def test_batches_are_listed_newest_first_with_the_size_that_was_drawn(store, ids):
    assert [batch.strategy for batch in store.batches()] == list(STRATEGIES)[::-1]
    batch = store.batch(ids["venue-pairs"])
    assert (batch.snapshot, batch.seed, batch.size, batch.who) == ("one", 1, 4, "Ann")


def test_a_later_answer_replaces_the_same_persons_earlier_one(store, ids):
    batch = ids["author-links"]
    store.answer(batch, "1", "Ann", "wrong")
    assert store.progress(batch).agreement == {}
    for key, who, value in [("1", " ANN ", "right"), ("1", "Bo", "right"), ("2", "ann", "wrong")]:
        store.answer(batch, key, who, value)
    reopened = LabelStore(store.lake)
    assert reopened.answers(batch, "aNN") == {"1": "right", "2": "wrong"}
    progress = reopened.progress(batch)
    assert (progress.n_items, progress.n_labelled, progress.n_labelled_twice) == (20, 2, 1)
    assert (progress.by_person, progress.agreement) == ({"Ann": 2, "Bo": 1}, {"Observed agreement": 1})
    assert (progress.precision.value, progress.precision.n_judged) == (0.5, 2)


def test_concurrent_answers_are_all_kept(store, ids):
    batch, stores = ids["author-links"], [store, LabelStore(store.lake)]

    def work(person):
        for key in "12345":
            stores[person % 2].answer(batch, key, f"p{person}", "right")
            assert key in stores[person % 2].answers(batch, f"p{person}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert store.progress(batch).by_person == {f"p{person}": 5 for person in range(4)}


def test_each_option_of_a_multiple_choice_is_one_unit_of_agreement(store, ids):
    store.answer(ids["profiles"], "1", "Ann", ["0", "1", "1"])
    store.answer(ids["profiles"], "1", "Bo", ["0"])
    assert store.progress(ids["profiles"]).agreement["Observed agreement"] == pytest.approx(6 / 7)


def test_malformed_answers_are_refused_and_not_stored(store, ids):
    malformed = {
        "venue-pairs": ["yes", None, ["same"]],
        "profiles": ["0", ["7"], [0], [["0"]], None],
        "biographies": [
            "x", [[0, 3]], [[0, 3, "hobby"]], [[3, 3, "title"]], [[-1, 3, "title"]], [[0, 999, "title"]],
            [[3, 4, "title"]], [[True, 3, "title"]],
        ],
    }  # fmt: skip
    for strategy, values in malformed.items():
        for value in values:
            with pytest.raises(InputError):
                store.answer(ids[strategy], "1", "Ann", value)
        assert store.progress(ids[strategy]).n_labelled == 0


def test_other_mistakes_are_explained(drawn, store, ids):
    create, snapshot = LabelStore(drawn).create, drawn.published()
    mistakes = {
        "no batch": lambda: store.questions("../batches/" + ids["profiles"]),
        "no item": lambda: store.answer(ids["profiles"], "99", "Ann", []),
        "give your name": lambda: store.answer(ids["profiles"], "1", " ", []),
        "no strategy": lambda: create(snapshot, "guess", 5, "Ann"),
        "from 1 to 1,000": lambda: create(snapshot, "profiles", 1001, "Ann"),
        "the seed": lambda: create(snapshot, "profiles", 5, "Ann", -1),
        "paste some": lambda: create(snapshot, "biographies", 5, "Ann", texts=" \n"),
        "gives a precision": lambda: store.export(ids["author-links"]),
        "no label to export yet: it has 6 items without an answer": lambda: store.export(ids["profiles"]),
    }
    for message, action in mistakes.items():
        with pytest.raises(InputError, match=message):
            action()
