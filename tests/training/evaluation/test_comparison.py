"""The comparison that decides whether a model is promoted."""

import numpy as np

from oag.graph.shards.pairs import write_pairs
from oag.pipeline.trainer import describe_losses
from oag.training.evaluation.comparison import CURRENT, NEW, TFIDF, compare, judge
from oag.training.inference.predictor import Predictor
from tests.training.corpus import random_model


def test_a_random_model_loses_to_tfidf_and_ties_with_itself(shards, tokenizer, tmp_path):
    write_pairs(shards, "valid", tmp_path / "pairs", 500, 0, tmp_path / "scratch")
    model = Predictor(random_model(tokenizer.get_vocab_size()), tokenizer)
    tasks = {task["task"]: task for task in compare(shards, tmp_path / "pairs", model, model, None)}
    assert list(tasks) == ["related papers", "venues", "fields", "affiliations"]
    assert (tasks["venues"]["lost_to"], tasks["venues"]["mrr"][TFIDF], tasks["venues"]["papers"]) == ([TFIDF], 1, 70)
    assert all(task["mrr"][NEW] == task["mrr"][CURRENT] for task in tasks.values())
    assert describe_losses({"comparison": [tasks["venues"]]}).startswith("it loses to TF-IDF on venues (MRR 0.")


def test_a_gap_within_the_noise_is_no_loss():
    ours = np.tile([1.0, 0.5], 50)
    ranks = {NEW: ours, CURRENT: np.r_[ours[1:], 1.0] + 0.01, TFIDF: ours + 0.01}
    assert judge("venues", ranks)["lost_to"] == [TFIDF]
