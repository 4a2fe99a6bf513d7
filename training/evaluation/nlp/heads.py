"""What is put on top of the model for each kind of task (Liu et al. 2022, appendix A.3).

Each takes vectors of [examples, units, width], with `real` marking those that are not padding.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from oag.training.evaluation.nlp.crf import Crf
from oag.training.evaluation.nlp.files import Example
from oag.training.evaluation.nlp.trees import best_tree

ARC_WIDTH = 100
DROPOUT = 0.1


class Head(nn.Module):
    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__()
        self.labels, self.dropout = labels, nn.Dropout(DROPOUT)
        self._numbers = {label: number for number, label in enumerate(labels)}

    def numbered(self, examples: Sequence[Example], like: Tensor) -> Tensor:
        return _padded([[self._numbers[label] for label in one.labels] for one in examples], like)

    def named(self, example: Example, numbers: list[int]) -> Example:
        return example._replace(labels=[self.labels[number] for number in numbers[: len(example.labels)]])

    def loss(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> Tensor:
        raise NotImplementedError

    def predict(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> list[Example]:
        raise NotImplementedError


def _padded(rows: Sequence[Sequence[int]], like: Tensor) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(like.device)


class WholeText(Head):
    """One label, from the vectors of a fixed number of units side by side."""

    def __init__(self, width: int, labels: Sequence[str], units: int) -> None:
        super().__init__(labels)
        self.output = nn.Linear(units * width, len(labels))

    def loss(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> Tensor:
        logits = self.output(self.dropout(vectors.flatten(1))).float()
        return F.cross_entropy(logits, self.numbered(examples, real)[:, 0])

    def predict(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> list[Example]:
        return list(map(self.named, examples, self.output(vectors.flatten(1)).argmax(1, keepdim=True).tolist()))


class Tagger(Head):
    """A label for each word or sentence, through a CRF."""

    def __init__(self, width: int, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self.output, self.crf = nn.Linear(width, len(labels)), Crf(len(labels))

    def loss(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> Tensor:
        scores = self.output(self.dropout(vectors)).float()
        return self.crf.losses(scores, self.numbered(examples, real), real).sum() / real.sum()

    def predict(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> list[Example]:
        return list(map(self.named, examples, self.crf.best(self.output(vectors), real).tolist()))


class Parser(Head):
    """Biaffine attention (Dozat and Manning 2017) for the arcs. A label is read off the two ends of its arc."""

    def __init__(self, width: int, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self.root, self.roles = nn.Parameter(torch.randn(width)), nn.Linear(width, 4 * ARC_WIDTH)
        self.arcs, self.output = nn.Linear(ARC_WIDTH, ARC_WIDTH), nn.Linear(3 * ARC_WIDTH, len(labels))

    def _read(self, vectors: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The arcs' scores by [example, word, head], and each word as a dependent and as a head. The root is first."""
        words = torch.cat([self.root.expand(len(vectors), 1, -1), vectors], 1)
        child, head, *for_labels = self.dropout(F.elu(self.roles(words))).chunk(4, 2)
        scores = (self.arcs(child) @ head.mT).float() / ARC_WIDTH**0.5
        return scores.masked_fill(~F.pad(real, (1, 0), value=True)[:, None], -torch.inf), *for_labels

    def _labels(self, children: Tensor, parents: Tensor, heads: Tensor) -> Tensor:
        parents = parents.gather(1, heads[..., None].expand(-1, -1, ARC_WIDTH))
        return self.output(torch.cat([children[:, 1:], parents, children[:, 1:] * parents], 2)).float()

    def loss(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> Tensor:
        (arcs, children, parents), heads = self._read(vectors, real), _padded([one.heads for one in examples], real)
        of_labels = F.cross_entropy(self._labels(children, parents, heads)[real], self.numbered(examples, real)[real])
        return F.cross_entropy(arcs[:, 1:][real], heads[real]) + of_labels

    def predict(self, vectors: Tensor, real: Tensor, examples: Sequence[Example]) -> list[Example]:
        arcs, children, parents = self._read(vectors, real)
        sizes = (real.sum(1) + 1).tolist()
        trees = [best_tree(one[:n, :n])[1:].tolist() for one, n in zip(arcs.cpu().numpy(), sizes, strict=True)]
        labels = self._labels(children, parents, _padded(trees, real)).argmax(2).tolist()
        found = zip(examples, labels, trees, strict=True)
        return [self.named(example, numbers)._replace(heads=tuple(heads)) for example, numbers, heads in found]


def head_for(kind: str, width: int, train: Sequence[Example]) -> Head:
    labels = sorted({label for example in train for label in example.labels})
    if kind in ("CLS", "REL"):
        return WholeText(width, labels, len(train[0].units))
    return Parser(width, labels) if kind == "DEP" else Tagger(width, labels)
