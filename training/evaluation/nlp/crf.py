"""A linear-chain conditional random field (Lafferty et al. 2001).

pytorch-crf computes the same, but it starts from random transitions and has had no release since 2019.
"""

import torch
from torch import Tensor, nn


class Crf(nn.Module):
    """Scores sequences of labels. `scores` is [examples, positions, labels], and `mask` is false for padding."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(labels, labels))
        self.first, self.last = nn.Parameter(torch.zeros(labels)), nn.Parameter(torch.zeros(labels))

    def losses(self, scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        """Return each example's negative log-likelihood of `labels`, which is [examples, positions]."""
        # The score of the true path: its emissions, its first and last labels, and its transitions.
        last = labels.gather(1, mask.sum(1, keepdim=True) - 1)[:, 0]
        gold = (scores.gather(2, labels[..., None])[..., 0] * mask).sum(1) + self.first[labels[:, 0]] + self.last[last]
        gold = gold + (self.transitions[labels[:, :-1], labels[:, 1:]] * mask[:, 1:]).sum(1)
        # The forward algorithm. `totals` is the log-sum of all paths that end in each label: [examples, labels].
        start, *rest = scores.unbind(1)
        totals = self.first + start
        for i, emissions in enumerate(rest, 1):
            extended = (totals[..., None] + self.transitions).logsumexp(1) + emissions
            totals = torch.where(mask[:, i, None], extended, totals)
        return (totals + self.last).logsumexp(1) - gold

    def decode(self, scores: Tensor, mask: Tensor) -> Tensor:
        """Return the likeliest labels (Viterbi), as [examples, positions]. Padding repeats the last label."""
        totals, pointers = self.first + scores[:, 0], []
        for i in range(1, scores.shape[1]):
            best, previous = (totals[..., None] + self.transitions).max(1)
            totals = torch.where(mask[:, i, None], best + scores[:, i], totals)
            pointers.append(torch.where(mask[:, i, None], previous, torch.arange(len(self.first), device=mask.device)))
        path = [(totals + self.last).argmax(1, keepdim=True)]
        for previous in reversed(pointers):
            path.append(previous.gather(1, path[-1]))
        return torch.cat(path[::-1], 1)
