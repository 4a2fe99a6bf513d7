"""Find the highest-scoring dependency tree, by the Chu-Liu-Edmonds algorithm.

networkx's `maximum_spanning_arborescence` finds the same trees, but is about 30 times slower on a typical sentence.
"""

import numpy as np

from oag.training.evaluation.task_metrics import Scores
from oag.training.inference.classifier import Labels


def best_tree(scores: Scores) -> Labels:
    """Return each node's head, from `scores[node, head]`. Node 0 is the root, and is its own head."""
    scores, contractions = scores.astype(float), []
    np.fill_diagonal(scores, -np.inf)
    scores[0] = -np.inf
    # Give each node its best head. While that makes a cycle, contract the cycle into a new last node.
    while cycle := _find_cycle(heads := scores.argmax(1)):
        others = np.setdiff1d(np.arange(len(heads)), cycle)
        leaving = scores[others][:, cycle]
        # Attaching a member of the cycle to an outside head replaces that member's arc within the cycle.
        entering = scores[cycle][:, others] - scores[cycle, heads[cycle], None]
        contractions.append((heads, np.array(cycle), others, leaving.argmax(1), entering.argmax(0)))
        scores = np.block([[scores[others][:, others], leaving.max(1)[:, None]], [entering.max(0), -np.inf]])
    # Undo the contractions, last first. Each cycle keeps all its arcs but the one that its outside head replaces.
    for expanded, members, others, left_from, entered_at in reversed(contractions):
        outer, cycle_head = heads[:-1], heads[-1]
        expanded[others] = np.where(outer == len(others), members[left_from], np.r_[others, 0][outer])
        expanded[members[entered_at[cycle_head]]] = others[cycle_head]
        heads = expanded
    heads[0] = 0
    return heads


def _find_cycle(heads: Labels) -> list[int]:
    """Return the nodes of a cycle among the arcs to `heads`, or [] if every node leads to the root."""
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
