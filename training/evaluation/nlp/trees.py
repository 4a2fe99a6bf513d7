"""The best dependency tree, by the algorithm of Chu, Liu and Edmonds."""

import numpy as np

from oag.training.evaluation.metrics import Scores
from oag.training.inference.classifier import Labels


def best_tree(scores: Scores) -> Labels:
    """Each node's head, from scores[node, head]. Node 0 is the root, and its own head."""
    scores, contractions = scores.astype(float), []
    np.fill_diagonal(scores, -np.inf)
    scores[0] = -np.inf
    while cycle := _cycle(heads := scores.argmax(1)):
        others = np.setdiff1d(np.arange(len(heads)), cycle)
        leaving = scores[others][:, cycle]
        entering = scores[cycle][:, others] - scores[cycle, heads[cycle], None]
        contractions.append((heads, np.array(cycle), others, leaving.argmax(1), entering.argmax(0)))
        scores = np.block([[scores[others][:, others], leaving.max(1)[:, None]], [entering.max(0), -np.inf]])
    for whole, members, others, left_from, entered_at in reversed(contractions):
        outer, of_cycle = heads[:-1], heads[-1]
        whole[others] = np.where(outer == len(others), members[left_from], np.r_[others, 0][outer])
        whole[members[entered_at[of_cycle]]] = others[of_cycle]
        heads = whole
    heads[0] = 0
    return heads


def _cycle(heads: Labels) -> list[int]:
    rooted, parents = {0}, heads.tolist()
    for node in range(len(parents)):
        path: list[int] = []
        while node not in rooted:
            if node in path:
                return path[path.index(node) :]
            path.append(node)
            node = parents[node]
        rooted.update(path)
    return []
