from itertools import permutations, product
from math import log2

import numpy as np
import pytest
import torch

from oag.training.evaluation import task_metrics
from oag.training.evaluation.nlp.crf import Crf
from oag.training.evaluation.nlp.files import Example
from oag.training.evaluation.nlp.tasks import compute_metrics
from oag.training.evaluation.nlp.trees import best_tree
from oag.training.inference.classifier import accuracy


def test_ranking_metrics():
    scores, relevant = np.array([[3.0, 2, 1], [3, 2, 1]]), np.array([[1, 0, 0], [0, 1, 1]], bool)
    assert task_metrics.hit_at_1(scores, relevant) == 0.5
    assert task_metrics.mrr(scores, relevant) == 0.75
    second_ndcg = (1 / log2(3) + 1 / 2) / (1 + 1 / log2(3))
    assert task_metrics.mean_ndcg(scores, relevant) == pytest.approx((1 + second_ndcg) / 2)
    assert accuracy(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1])) == 0.75
    assert accuracy(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1]), balanced=True) == pytest.approx(0.5)


def test_ties_count_as_the_mean_of_all_their_orders():
    random = np.random.default_rng(0)
    for _ in range(20):
        scores, relevant = random.integers(0, 3, 5).astype(float), random.permutation(5) < random.integers(1, 4)
        orders = (sorted(order, key=lambda i: -scores[i]) for order in permutations(range(5)))
        ranks = np.array([relevant[order].argmax() + 1 for order in orders])
        assert task_metrics.mrr(scores[None], relevant[None]) == pytest.approx((1 / ranks).mean())
        assert task_metrics.hit_at_1(scores[None], relevant[None]) == pytest.approx((ranks == 1).mean())


def test_pairwise_f1():
    assert task_metrics.pairwise_f1("aabb", "xxxy") == pytest.approx(2 * 1 / (2 + 3))
    assert task_metrics.pairwise_f1("abcd", "xxxy") == 0


def test_span_f1_needs_exact_boundaries_and_token_f1_does_not():
    true, predicted = [["I-A", "I-A", "B-A", "O", "I-B"]], [["B-A", "I-A", "I-A", "O", "B-B"]]
    assert task_metrics.tagged_spans(true[0]) == [("A", 0, 2), ("A", 2, 3), ("B", 4, 5)]
    assert task_metrics.span_f1(predicted, true) == {"macro F1": 0.5, "micro F1": 0.4}
    assert task_metrics.token_f1(predicted, true) == {"macro F1": 1, "micro F1": 1}
    assert task_metrics.token_f1([["I-A", "O", "O", "O", "O"]], true) == {"macro F1": 0.25, "micro F1": 0.4}


def test_sentence_f1():
    predicted = task_metrics.label_f1([["a"], ["a", "a"], ["b"]], [["a"], ["a", "b"], ["c"]])
    assert predicted == pytest.approx({"macro F1": (0.8 + 0 + 0) / 3, "micro F1": 0.5})


def test_attachment_leaves_out_punctuation():
    true = Example(list("abcd."), list("vwxyz"), (0, 1, 1, 1, 1), (True, True, True, True, False))
    predicted = true._replace(labels=list("vw?yz"), heads=(0, 1, 1, 2, 3))
    assert compute_metrics("DEP", [predicted], [true]) == {"LAS": 0.5, "UAS": 0.75}


def test_the_crf_equals_enumeration():
    torch.manual_seed(0)
    crf, scores, mask = Crf(3), torch.randn(3, 4, 3), torch.arange(4) < torch.tensor([[4], [2], [1]])
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    labels = torch.randint(3, (3, 4))
    for row, length in enumerate((4, 2, 1)):
        paths = list(product(range(3), repeat=length))
        totals = torch.stack(
            [
                crf.first[p[0]] + crf.last[p[-1]] + scores[row, range(length), p].sum()
                + crf.transitions[list(p[:-1]), list(p[1:])].sum()
                for p in paths
            ]
        )  # fmt: skip
        expected = -totals.log_softmax(0)[paths.index(tuple(labels[row, :length].tolist()))]
        assert crf.losses(scores, labels, mask)[row].item() == pytest.approx(expected.item(), abs=1e-5)
        assert tuple(crf.decode(scores, mask)[row, :length].tolist()) == paths[totals.argmax()]


def test_best_tree_equals_enumeration():
    def is_tree(heads):
        reached = np.arange(5)
        for _ in range(4):
            reached = heads[reached]
        return not reached.any()

    trees = np.array([heads for rest in product(range(5), repeat=4) if is_tree(heads := np.array([0, *rest]))])
    for scores in np.random.default_rng(0).normal(size=(200, 5, 5)) - [2, 0, 0, 0, 0]:
        assert best_tree(scores).tolist() == trees[scores[range(5), trees].sum(1).argmax()].tolist()
