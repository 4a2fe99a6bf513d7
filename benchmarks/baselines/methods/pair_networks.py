"""Neural methods for the alignment tasks."""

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

from oag.benchmarks.baselines.arrays import paired_dot
from oag.benchmarks.baselines.dataset import Dataset, best_option, lightgbm_options
from oag.benchmarks.baselines.encoders import CrossEncoder, TextEncoder
from oag.benchmarks.baselines.methods.pairs import SIDES, Similarity, best_f1_threshold, make_similarities, pair_labels
from oag.benchmarks.baselines.networks import DEVICE, random_batches, tensor, train
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER, char_ngrams, papers_by_id, tf_idf
from oag.benchmarks.reading import Row
from oag.etl.normalize.folding import fold
from oag.metrics import Array

MAX_PAPERS_IN_TEXT = 3


class PairClassifier:
    """The base class of the neural methods that decide whether two names are the same entity.

    A subclass gives log-odds, and their threshold is tuned on `valid`.
    """

    def learn(self, dataset: Dataset) -> None:
        """Fit the subclass's model."""
        raise NotImplementedError

    def logits(self, rows: list[Row]) -> Array:
        """Return the log-odds that each pair is a match."""
        raise NotImplementedError

    def fit(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        self.dataset = dataset
        self.papers = papers_by_id(dataset) if dataset.task == "author-alignment" else None
        self.learn(dataset)
        self.threshold = best_f1_threshold(dataset, self.logits)

    def predict(self, rows: list[Row]) -> Array:
        return np.asarray(expit(self.logits(rows).astype(float) - self.threshold))

    def side_text(self, row: Row, side: str) -> str:
        """Return the `left` or `right` name of a pair as text. An author's is followed by a few of their papers."""
        papers = [self.papers[paper] for paper in row[f"{side}_papers"][:MAX_PAPERS_IN_TEXT]] if self.papers else []
        details = (text for p in papers for text in (p["title"], p["venue"], *(a["name"] for a in p["authors"][:5])))
        return ", ".join([row[side], *filter(None, details)])

    def validation_auc(self) -> float:
        return self.dataset.validate(expit(self.logits(self.dataset.valid)), "auc")


@dataclass
class Cosine(PairClassifier):
    """The cosine of a text encoder's vectors of the two sides, with no training."""

    encoder: str = DEFAULT_ENCODER

    def learn(self, dataset: Dataset) -> None:
        self.model = TextEncoder(self.encoder, 128)

    def logits(self, rows: list[Row]) -> Array:
        vectors = self.model.embed([self.side_text(row, side) for row in rows for side in SIDES])
        return 10 * (paired_dot(vectors, slice(0, None, 2), slice(1, None, 2)) - 0.8)  # A cosine of 0.8 scores 0.


class _TwoLstms(nn.Module):
    """One LSTM for each side's words and one for the words that both sides share, with a head that compares them."""

    def __init__(self, vocabulary_size: int, width: int = 64) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(vocabulary_size, width), nn.Dropout(0.3)
        nn.init.normal_(self.embedding.weight, std=0.2)
        self.lstms = nn.ModuleList(nn.LSTM(width, width, bidirectional=True) for _ in ("all words", "shared words"))
        self.head = nn.Sequential(nn.Linear(8 * width + 2, width), nn.ReLU(), nn.Dropout(0.3), nn.Linear(width, 1))

    def forward(self, pairs: list[list[Tensor]], overlaps: Tensor) -> Tensor:
        """Return each pair's log-odds of a match, from its four sequences of word ids and its word overlaps."""

        def encode(sequence: int) -> Tensor:
            """Run an LSTM over the word sequence with this index (0 to 3) in every pair, giving one vector for each."""
            packed = pack_sequence([pair[sequence] for pair in pairs], enforce_sorted=False)
            embedded = packed._replace(data=self.dropout(self.embedding(packed.data)))
            return torch.cat(tuple(self.lstms[sequence // 2](embedded)[1][0]), 1)  # Both directions' last states.

        left, right, shared_left, shared_right = map(encode, range(4))
        features = [(left - right).abs(), left * right, (shared_left - shared_right).abs(), shared_left + shared_right]
        logits: Tensor = self.head(torch.cat([*features, 4 * overlaps], 1))[:, 0]
        return logits


@dataclass
class LinkgLstm(PairClassifier):
    """LinKG's model (Zhang et al., 2019): LSTMs over each name and over their shared words, and their word overlap."""

    epochs: PositiveInt = 20
    rate: PositiveFloat = 2e-3

    def learn(self, dataset: Dataset) -> None:
        labels, self.overlap = tensor(pair_labels(dataset)), Similarity(dataset, self._words)
        all_words = [word for row in dataset.train for side in SIDES for word in self._words(row, side)]
        words, counts = np.unique(all_words, return_counts=True)
        self.word_ids = {word: i for i, word in enumerate(words[counts > 2].tolist(), 2)}  # 0 starts, 1 is unknown.
        self.model = _TwoLstms(len(self.word_ids) + 2).to(DEVICE)
        pairs, overlaps = [self._sequences(row) for row in dataset.train], tensor(self.overlap(dataset.train))

        def losses() -> Iterator[Tensor]:
            for batch in random_batches(len(pairs), 64):
                logits = self.model([pairs[i] for i in batch], overlaps[batch])
                yield F.binary_cross_entropy_with_logits(logits, labels[batch])

        train(self.model, losses, dataset, self.validation_auc, self.epochs, self.rate)

    def _words(self, row: Row, side: str) -> list[str]:
        """Return the first 40 normalised words of the `left` or `right` side of a pair."""
        return fold(self.side_text(row, side)).split()[:40]

    def _sequences(self, row: Row) -> list[Tensor]:
        """Return a pair's four sequences of word ids: each side's words, then each side's shared words."""
        left, right = (self._words(row, side) for side in SIDES)
        sequences = left, right, [word for word in left if word in right], [word for word in right if word in left]
        return [tensor([0, *(self.word_ids.get(word, 1) for word in words)], torch.long) for words in sequences]

    @torch.no_grad()
    def logits(self, rows: list[Row]) -> Array:
        return np.asarray(self.model(list(map(self._sequences, rows)), tensor(self.overlap(rows))).cpu().numpy())


@dataclass
class Ditto(PairClassifier):
    """Ditto (Li et al., 2020): a pretrained encoder that is fine-tuned on both sides as one text."""

    encoder: str = "sentence-transformers/all-mpnet-base-v2"
    epochs: PositiveInt = 4
    rate: PositiveFloat = 5e-5

    def learn(self, dataset: Dataset) -> None:
        labels = pair_labels(dataset).tolist()
        examples = list(zip(*self._texts(dataset.train), labels, strict=True))
        self.model = CrossEncoder(self.encoder, 128)
        self.model.fit(dataset, lambda: examples, self.validation_auc, self.epochs, self.rate)

    def _texts(self, rows: list[Row]) -> list[list[str]]:
        """Return two lists: the left texts of the pairs, and their right texts."""
        return [[self.side_text(row, side) for row in rows] for side in SIDES]

    def logits(self, rows: list[Row]) -> Array:
        return self.model.logits(*self._texts(rows))


@dataclass
class Ensemble(Ditto):
    """A blend of Ditto and boosted trees. The trees see string features, `Cosine`'s score and `_word_logits`."""

    def learn(self, dataset: Dataset) -> None:
        labels, rows = pair_labels(dataset), dataset.inputs()
        self.index = {row["id"]: i for i, row in enumerate(rows)}
        labelled = [self.index[row["id"]] for row in dataset.train]
        cosine = Cosine(self.encoder)
        cosine.fit(dataset)
        similarities = [*make_similarities(dataset), Similarity(dataset, lambda row, side: char_ngrams(row[side]))]
        columns = [*(similarity(rows) for similarity in similarities), np.array(list(map(_string_features, rows)))]
        features = np.column_stack([*columns, cosine.logits(rows), _word_logits(rows, labelled, labels, dataset.seed)])
        trees = LGBMClassifier(**lightgbm_options(dataset.seed)).fit(features[labelled], labels)
        self.all_tree_logits = np.asarray(trees.booster_.predict(features, raw_score=True))
        self.ditto_weight = 1.0  # Ditto's best epoch is chosen without the trees.
        super().learn(dataset)
        ditto, tree = (super().logits(dataset.valid), self._tree_logits(dataset.valid)) if dataset.valid else (0, 0)
        weights = [0.5, 0.3, 0.7, 0.15, 0.85]
        self.ditto_weight = best_option(dataset, weights, lambda w: expit(w * ditto + (1 - w) * tree), "auc")

    def _tree_logits(self, rows: list[Row]) -> Array:
        """Look up the boosted trees' log-odds of a match for each pair. `learn` has computed them all."""
        return self.all_tree_logits[[self.index[row["id"]] for row in rows]]

    def logits(self, rows: list[Row]) -> Array:
        return self.ditto_weight * super().logits(rows) + (1 - self.ditto_weight) * self._tree_logits(rows)


def _string_features(row: Row) -> list[float]:
    """Return a pair's edit similarities, how well each side abbreviates the other, and word counts and overlaps."""
    left, right = (fold(row[side]) for side in SIDES)
    a, b = left.split() or [""], right.split() or [""]
    ratios = [f(left, right) for f in (fuzz.ratio, fuzz.partial_ratio, fuzz.token_sort_ratio, fuzz.token_set_ratio)]
    initials = [fuzz.partial_ratio("".join(word[:1] for word in x), " ".join(y)) for x, y in ((a, b), (b, a))]
    counts = [len(a), len(b), len(set(a) - set(b)), len(set(b) - set(a)), a[0] == b[0], a[-1] == b[-1]]
    return [*ratios, *initials, *counts, left.startswith(right), right.startswith(left)]


def _word_logits(rows: list[Row], labelled: list[int], labels: Array, seed: int) -> Array:
    """Return each pair's log-odds from a linear model of the words that both sides have and that only one has.

    The training pairs, at the indices `labelled`, are predicted by cross-validation, so that no label leaks.
    """
    sides = ([set(fold(row[side]).split()) for side in SIDES] for row in rows)
    matrix = tf_idf([*(f"={word}" for word in a & b), *(f"≠{word}" for word in a ^ b)] for a, b in sides)
    model = LogisticRegression(C=3)
    logits = model.fit(matrix[labelled], labels).decision_function(matrix)
    if min(np.bincount(labels)) >= 5:
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        logits[labelled] = cross_val_predict(model, matrix[labelled], labels, cv=folds, method="decision_function")
    return np.asarray(logits)
