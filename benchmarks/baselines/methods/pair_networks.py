"""Alignment by neural networks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from lightgbm import LGBMClassifier
from pydantic import PositiveFloat, PositiveInt
from rapidfuzz import fuzz
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_sequence

from oag.benchmarks.baselines.dataset import Exam, chosen
from oag.benchmarks.baselines.encoders import CrossEncoder, Encoder
from oag.benchmarks.baselines.methods.pairs import SIDES, Similarities, best_cut, evidence, labels_of
from oag.benchmarks.baselines.networks import DEVICE, shuffled, tensor, train
from oag.benchmarks.baselines.texts import ENCODER, boosted_trees, grams, paired, papers_of, tf_idf
from oag.benchmarks.reading import Row
from oag.etl.normalize.folding import fold
from oag.metrics import Array

PAPERS_TOLD = 3


class Judge:
    """Gives log-odds, which a threshold from the validation pairs turns into scores."""

    def learn(self, exam: Exam) -> None:
        raise NotImplementedError

    def logits(self, rows: list[Row]) -> Array:
        raise NotImplementedError

    def fit(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        self.exam, self.papers = exam, papers_of(exam) if exam.task == "author-alignment" else None
        self.learn(exam)
        self.cut = best_cut(exam, self.logits)

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(expit(self.logits(rows).astype(float) - self.cut))

    def text(self, row: Row, side: str) -> str:
        """An author is also told by a few papers."""
        papers = [self.papers[key] for key in row[f"{side}_papers"][:PAPERS_TOLD]] if self.papers else []
        told = (
            part for one in papers for part in (one["title"], one["venue"], *(a["name"] for a in one["authors"][:5]))
        )
        return ", ".join([row[side], *filter(None, told)])

    def auc(self) -> float:
        return self.exam.validate(expit(self.logits(self.exam.valid)), "auc")


@dataclass
class Cosine(Judge):
    """The two sides' vectors, with no training."""

    encoder: str = ENCODER

    def learn(self, exam: Exam) -> None:
        self.model = Encoder(self.encoder, 128)

    def logits(self, rows: list[Row]) -> Array:
        vectors = self.model.embed([self.text(row, side) for row in rows for side in SIDES])
        return 10 * (paired(vectors, slice(0, None, 2), slice(1, None, 2)) - 0.8)


class _TwoLstms(nn.Module):
    def __init__(self, words: int, width: int = 64) -> None:
        super().__init__()
        self.words, self.dropout = nn.Embedding(words, width), nn.Dropout(0.3)
        nn.init.normal_(self.words.weight, std=0.2)
        self.readers = nn.ModuleList(nn.LSTM(width, width, bidirectional=True) for _ in ("whole", "shared"))
        self.head = nn.Sequential(nn.Linear(8 * width + 2, width), nn.ReLU(), nn.Dropout(0.3), nn.Linear(width, 1))

    def forward(self, pairs: list[list[Tensor]], overlaps: Tensor) -> Tensor:
        def read(view: int) -> Tensor:
            packed = pack_sequence([pair[view] for pair in pairs], enforce_sorted=False)
            last = self.readers[view // 2](packed._replace(data=self.dropout(self.words(packed.data))))[1][0]
            return torch.cat(tuple(last), 1)

        left, right, shared_left, shared_right = map(read, range(4))
        compared = [(left - right).abs(), left * right, (shared_left - shared_right).abs(), shared_left + shared_right]
        logits: Tensor = self.head(torch.cat([*compared, 4 * overlaps], 1))[:, 0]
        return logits


@dataclass
class LinkgLstm(Judge):
    """LinKG's (Zhang et al., 2019): LSTMs over each name and over the words that both have, and their overlap."""

    epochs: PositiveInt = 20
    rate: PositiveFloat = 2e-3

    def learn(self, exam: Exam) -> None:
        labels, self.overlaps = tensor(labels_of(exam)), Similarities(exam, self._words)
        seen, counts = np.unique(
            [word for row in exam.train for side in SIDES for word in self._words(row, side)], return_counts=True
        )
        self.numbers = {word: at for at, word in enumerate(seen[counts > 2].tolist(), 2)}
        self.model = _TwoLstms(len(self.numbers) + 2).to(DEVICE)
        pairs, overlaps = [self._views(row) for row in exam.train], tensor(self.overlaps(exam.train))

        def losses() -> Iterator[Tensor]:
            for batch in shuffled(len(pairs), 64):
                yield F.binary_cross_entropy_with_logits(
                    self.model([pairs[at] for at in batch], overlaps[batch]), labels[batch]
                )

        train(self.model, losses, exam, self.auc, self.epochs, self.rate)

    def _words(self, row: Row, side: str) -> list[str]:
        return fold(self.text(row, side)).split()[:40]

    def _views(self, row: Row) -> list[Tensor]:
        left, right = (self._words(row, side) for side in SIDES)
        views = left, right, [word for word in left if word in right], [word for word in right if word in left]
        return [tensor([0, *(self.numbers.get(word, 1) for word in view)], torch.long) for view in views]

    @torch.no_grad()
    def logits(self, rows: list[Row]) -> Array:
        return np.asarray(self.model([self._views(row) for row in rows], tensor(self.overlaps(rows))).cpu().numpy())


@dataclass
class Ditto(Judge):
    """A pretrained encoder, fine-tuned on both sides as one text (Li et al., 2020)."""

    encoder: str = "sentence-transformers/all-mpnet-base-v2"
    epochs: PositiveInt = 4
    rate: PositiveFloat = 5e-5

    def learn(self, exam: Exam) -> None:
        labels = labels_of(exam).tolist()
        self.model = CrossEncoder(self.encoder, 128)
        examples = [
            (*(self.text(row, side) for side in SIDES), label) for row, label in zip(exam.train, labels, strict=True)
        ]
        self.model.fit(exam, lambda: examples, self.auc, self.epochs, self.rate)  # type: ignore[arg-type,return-value]

    def logits(self, rows: list[Row]) -> Array:
        return self.model.logits(*([self.text(row, side) for row in rows] for side in SIDES))


@dataclass
class Ensemble(Ditto):
    """Ditto, with boosted trees on string features, the untuned encoder's cosine and the words that differ."""

    def learn(self, exam: Exam) -> None:
        labels, rows = labels_of(exam), exam.inputs()
        self.place = {row["id"]: at for at, row in enumerate(rows)}
        known = [self.place[row["id"]] for row in exam.train]
        cosine = Cosine(self.encoder)
        cosine.fit(exam)
        similar = [*evidence(exam), Similarities(exam, lambda row, side: grams(row[side]))]
        columns = [*(one(rows) for one in similar), np.array(list(map(_spelling, rows))), cosine.logits(rows)]
        features = np.column_stack([*columns, _by_words(rows, known, labels, exam.seed)])
        trees = LGBMClassifier(**boosted_trees(exam.seed)).fit(features[known], labels)
        self.boosted = trees.booster_.predict(features, raw_score=True)
        self.share = 1.0
        super().learn(exam)
        tuned, boosted = (super().logits(exam.valid), self._boosted(exam.valid)) if exam.valid else (0, 0)
        self.share = chosen(
            exam, [0.5, 0.3, 0.7, 0.15, 0.85], lambda share: expit(share * tuned + (1 - share) * boosted), "auc"
        )

    def _boosted(self, rows: list[Row]) -> Array:
        return np.asarray(self.boosted)[[self.place[row["id"]] for row in rows]]

    def logits(self, rows: list[Row]) -> Array:
        return self.share * super().logits(rows) + (1 - self.share) * self._boosted(rows)


def _spelling(row: Row) -> list[float]:
    left, right = (fold(row[side]) for side in SIDES)
    a, b = left.split() or [""], right.split() or [""]
    ratios = (fuzz.ratio, fuzz.partial_ratio, fuzz.token_sort_ratio, fuzz.token_set_ratio)
    initials = [fuzz.partial_ratio("".join(word[:1] for word in x), " ".join(y)) for x, y in ((a, b), (b, a))]
    counts = [len(a), len(b), len(set(a) - set(b)), len(set(b) - set(a)), a[0] == b[0], a[-1] == b[-1]]
    return [*(one(left, right) for one in ratios), *initials, *counts, left.startswith(right), right.startswith(left)]


def _by_words(rows: list[Row], known: list[int], labels: Array, seed: int) -> Array:
    """Log-odds from which words both sides have and which only one has. A training pair's come from other folds."""
    sides = ([set(fold(row[side]).split()) for side in SIDES] for row in rows)
    matrix = tf_idf([*(f"={word}" for word in a & b), *(f"≠{word}" for word in a ^ b)] for a, b in sides)
    model = LogisticRegression(C=3)
    found = model.fit(matrix[known], labels).decision_function(matrix)
    if min(np.bincount(labels)) >= 5:
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        found[known] = cross_val_predict(model, matrix[known], labels, cv=folds, method="decision_function")
    return np.asarray(found)
