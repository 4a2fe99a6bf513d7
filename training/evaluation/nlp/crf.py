"""A linear-chain conditional random field (Lafferty et al. 2001)."""

import torch
from torch import Tensor, nn


class Crf(nn.Module):
    """Scores are [examples, places, labels], and `real` marks the places that are not padding."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(labels, labels))
        self.first, self.last = nn.Parameter(torch.zeros(labels)), nn.Parameter(torch.zeros(labels))

    def losses(self, scores: Tensor, labels: Tensor, real: Tensor) -> Tensor:
        """Each example's negative log-likelihood."""
        last = labels.gather(1, real.sum(1, keepdim=True) - 1)[:, 0]
        given = (scores.gather(2, labels[..., None])[..., 0] * real).sum(1) + self.first[labels[:, 0]] + self.last[last]
        given = given + (self.transitions[labels[:, :-1], labels[:, 1:]] * real[:, 1:]).sum(1)
        start, *rest = scores.unbind(1)
        totals = self.first + start
        for at, here in enumerate(rest, 1):
            totals = torch.where(real[:, at, None], (totals[..., None] + self.transitions).logsumexp(1) + here, totals)
        return (totals + self.last).logsumexp(1) - given

    def best(self, scores: Tensor, real: Tensor) -> Tensor:
        """Viterbi's path. Padding repeats the last label."""
        totals, pointers = self.first + scores[:, 0], []
        for at in range(1, scores.shape[1]):
            reached, before = (totals[..., None] + self.transitions).max(1)
            totals = torch.where(real[:, at, None], reached + scores[:, at], totals)
            pointers.append(torch.where(real[:, at, None], before, torch.arange(len(self.first), device=real.device)))
        path = [(totals + self.last).argmax(1, keepdim=True)]
        for before in reversed(pointers):
            path.append(before.gather(1, path[-1]))
        return torch.cat(path[::-1], 1)
