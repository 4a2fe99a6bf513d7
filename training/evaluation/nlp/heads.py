"""The output layers for each kind of NLP task (Liu et al. 2022, appendix A.3).

Each head takes `vectors` of [examples, units, width], and a `mask` of [examples, units] that is false for padding.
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
    """The base class of the NLP tasks' output layers, which converts between labels and their numbers."""

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__()
        self.labels, self.dropout = labels, nn.Dropout(DROPOUT)
        self._numbers = {label: number for number, label in enumerate(labels)}

    def label_ids(self, examples: Sequence[Example], like: Tensor) -> Tensor:
        """Return the examples' label numbers, padded, on the same device as `like`."""
        return _pad([[self._numbers[label] for label in example.labels] for example in examples], like)

    def with_labels(self, example: Example, numbers: list[int]) -> Example:
        """Return the example with the labels that these numbers stand for. Padding is dropped."""
        return example._replace(labels=[self.labels[number] for number in numbers[: len(example.labels)]])

    def loss(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> Tensor:
        """Return the mean loss of the examples' true labels."""
        raise NotImplementedError

    def predict(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> list[Example]:
        """Return copies of the examples with predicted labels."""
        raise NotImplementedError


def _pad(rows: Sequence[Sequence[int]], like: Tensor) -> Tensor:
    """Pad lists of integers with zeros into one [rows, longest] tensor, on the same device as `like`."""
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(like.device)


class TextClassifier(Head):
    """Predicts one label for a text, from its vector or from the concatenated vectors of its pieces."""

    def __init__(self, width: int, labels: Sequence[str], units: int) -> None:
        super().__init__(labels)
        self.output = nn.Linear(units * width, len(labels))

    def loss(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> Tensor:
        logits = self.output(self.dropout(vectors.flatten(1))).float()
        return F.cross_entropy(logits, self.label_ids(examples, mask)[:, 0])

    def predict(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> list[Example]:
        return list(map(self.with_labels, examples, self.output(vectors.flatten(1)).argmax(1, keepdim=True).tolist()))


class Tagger(Head):
    """Predicts a label for each word or sentence, with a CRF."""

    def __init__(self, width: int, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self.output, self.crf = nn.Linear(width, len(labels)), Crf(len(labels))

    def loss(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> Tensor:
        scores = self.output(self.dropout(vectors)).float()
        return self.crf.losses(scores, self.label_ids(examples, mask), mask).sum() / mask.sum()

    def predict(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> list[Example]:
        return list(map(self.with_labels, examples, self.crf.decode(self.output(vectors), mask).tolist()))


class Parser(Head):
    """A dependency parser, which scores arcs by biaffine attention (Dozat and Manning 2017) and then labels them."""

    def __init__(self, width: int, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self.root, self.roles = nn.Parameter(torch.randn(width)), nn.Linear(width, 4 * ARC_WIDTH)
        self.arcs, self.output = nn.Linear(ARC_WIDTH, ARC_WIDTH), nn.Linear(3 * ARC_WIDTH, len(labels))

    def _score_arcs(self, vectors: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the arc scores, [examples, word, head], and each word's features as a dependent and as a head.

        The root is added as word 0.
        """
        words = torch.cat([self.root.expand(len(vectors), 1, -1), vectors], 1)
        child, head, *for_labels = self.dropout(F.elu(self.roles(words))).chunk(4, 2)
        scores = (self.arcs(child) @ head.mT).float() / ARC_WIDTH**0.5
        return scores.masked_fill(~F.pad(mask, (1, 0), value=True)[:, None], -torch.inf), *for_labels

    def _score_labels(self, children: Tensor, parents: Tensor, heads: Tensor) -> Tensor:
        """Return the logits of the label on each word's arc to its head: [examples, words, labels]."""
        parents = parents.gather(1, heads[..., None].expand(-1, -1, ARC_WIDTH))
        return self.output(torch.cat([children[:, 1:], parents, children[:, 1:] * parents], 2)).float()

    def loss(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> Tensor:
        arcs, children, parents = self._score_arcs(vectors, mask)
        heads = _pad([example.heads for example in examples], mask)
        logits, labels = self._score_labels(children, parents, heads), self.label_ids(examples, mask)
        label_loss = F.cross_entropy(logits[mask], labels[mask])
        return F.cross_entropy(arcs[:, 1:][mask], heads[mask]) + label_loss

    def predict(self, vectors: Tensor, mask: Tensor, examples: Sequence[Example]) -> list[Example]:
        arcs, children, parents = self._score_arcs(vectors, mask)
        sizes = (mask.sum(1) + 1).tolist()
        trees = [best_tree(matrix[:n, :n])[1:].tolist() for matrix, n in zip(arcs.cpu().numpy(), sizes, strict=True)]
        labels = self._score_labels(children, parents, _pad(trees, mask)).argmax(2).tolist()
        parses = zip(examples, labels, trees, strict=True)
        return [self.with_labels(example, numbers)._replace(heads=tuple(heads)) for example, numbers, heads in parses]


def build_head(kind: str, width: int, train: Sequence[Example]) -> Head:
    """Build the output layer for a kind of NLP task, with the labels that occur in the training examples."""
    labels = sorted({label for example in train for label in example.labels})
    if kind in ("CLS", "REL"):
        return TextClassifier(width, labels, len(train[0].units))
    return Parser(width, labels) if kind == "DEP" else Tagger(width, labels)
