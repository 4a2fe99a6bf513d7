"""The scores of boosted trees, against a plain walk down each tree."""

from random import Random

import numpy as np
import pytest

from oag.etl.link.scoring import Model


def random_tree(random, depth):
    if depth == 0 or random.random() < 0.2:
        return round(random.uniform(-1, 1), 3)
    return [
        random.choice("abc"),
        random.choice((0, 0.5, 1, 2.5)),
        random_tree(random, depth - 1),
        random_tree(random, depth - 1),
    ]


def walk(tree, row):
    return walk(tree[2 + (row[tree[0]] > tree[1])], row) if isinstance(tree, list) else tree


@pytest.fixture
def model():
    random = Random(0)
    return Model(-2, {"d": 3}, [random_tree(random, 4) for _ in range(40)])


def test_a_score_is_the_sum_of_the_leaves_and_the_weights(model, monkeypatch):
    monkeypatch.setattr("oag.etl.link.trees.BATCH_ROWS", 64)
    features = dict(zip("abcd", np.random.default_rng(0).integers(0, 7, (4, 300)) / 2, strict=True))
    rows = [{name: float(values[i]) for name, values in features.items()} for i in range(300)]
    expected = [-2 + 3 * row["d"] + sum(walk(tree, row) for tree in model.trees) for row in rows]
    assert model.score(features) == pytest.approx(expected)


def test_contributions_add_up_to_the_score_and_a_zero_feature_adds_nothing(model):
    features = {"a": np.array([3.0]), "b": np.array([False]), "c": np.array([1.0]), "d": np.array([True])}
    start, terms = model.contributions(features)
    assert start + sum(terms.values()) == pytest.approx(model.score(features)[0])
    assert (terms["b"], terms["d"]) == (0, pytest.approx(3))


def test_a_saved_model_loads_the_same(model, tmp_path, monkeypatch):
    monkeypatch.setattr("oag.etl.link.scoring.MODELS_FOLDER", tmp_path)
    model.save("some", "nothing", tmp_path)
    assert Model.load("some") == model
