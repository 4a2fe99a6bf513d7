"""A linear layer on a paper's vector (Liu et al. 2022, section 4.2), fitted to labelled papers, saved and used."""

import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from oag.errors import InputError, one_line, refuse_newer
from oag.graph.lake.layout import Json
from oag.training.data.batches import length_of, pack
from oag.training.inference.fitting import Tuning, copy_of, fit
from oag.training.inference.options import Row, papers_of
from oag.training.inference.predictor import DESCRIPTION, Reader, Vectors
from oag.training.model.papers import KEYS, Paper
from oag.training.model.saved import load, save

FORMAT = 1
WEIGHTS = "classifier.safetensors"
MOST_PAPERS, MOST_LABELS = 500_000, 10_000
VALID_SHARE = 0.1
PENALTIES = (0.003, 0.03, 0.3)
"""scikit-learn's C, for features of unit variance."""
Labels = NDArray[np.int64]


class Labelled(NamedTuple):
    papers: Sequence[Paper]
    labels: Labels


class Prediction(NamedTuple):
    label: str
    probability: float


def logistic(
    train: Any, labels: Labels, valid: Any, answers: Labels, balanced: bool, penalties: Iterable[float]
) -> Any:
    """Logistic regression, with the penalty that does best on the validation rows."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        weights = "balanced" if balanced else None
        fitted = [LogisticRegression(C=one, class_weight=weights).fit(train, labels) for one in penalties]
    return max(fitted, key=lambda one: accuracy(one.predict(valid), answers, balanced))


def accuracy(found: Labels, answers: Labels, balanced: bool = False) -> float:
    """If `balanced`, the mean of that in each class."""
    weights = 1 / np.bincount(answers)[answers] if balanced else None
    return float(np.average(found == answers, weights=weights))


def frozen_head(train: Vectors, labels: Labels, valid: Vectors, answers: Labels, balanced: bool = False) -> nn.Linear:
    """Solved outright, where a few epochs of gradient steps would leave it unfinished."""
    mean, spread = train.mean(0), train.std(0).clip(1e-6)
    found = logistic((train - mean) / spread, labels, (valid - mean) / spread, answers, balanced, PENALTIES)
    weight = torch.from_numpy(found.coef_ / spread)
    bias = torch.from_numpy(found.intercept_ - found.coef_ @ (mean / spread))
    if len(weight) == 1:  # Of two classes, it scores the second alone.
        weight, bias = F.pad(weight, (0, 0, 1, 0)), F.pad(bias, (1, 0))
    head = nn.Linear(train.shape[1], len(weight))
    head.load_state_dict({"weight": weight, "bias": bias})
    return head


def tuned_head(
    reader: Reader, train: Labelled, valid: Labelled, tuning: Tuning, balanced: bool = False
) -> tuple[Reader, nn.Linear]:
    """With a tuned copy of the model."""
    torch.manual_seed(tuning.seed)
    reader, counts = copy_of(reader), torch.from_numpy(np.bincount(train.labels)).to(reader.device)
    head = nn.Linear(reader.width, len(counts)).to(reader.device)
    inputs, checked = list(map(reader.spans, train.papers)), list(map(reader.spans, valid.papers))

    def loss_of(batch: list[int]) -> Tensor:
        batch = sorted(batch, key=lambda at: length_of(inputs[at]))
        logits = head(reader.model.embed(pack([inputs[at] for at in batch]).to(reader.device))).float()
        labels = torch.from_numpy(train.labels[batch]).to(reader.device)
        return F.cross_entropy(logits, labels, 1 / counts if balanced else None)

    def score() -> float:
        return accuracy(probabilities(head, reader.embed_spans(checked)).argmax(1), valid.labels, balanced)

    fit(reader, head, range(len(inputs)), loss_of, score, tuning)
    return reader, head


@torch.no_grad()
def probabilities(head: nn.Linear, vectors: Vectors) -> Vectors:
    return head(torch.from_numpy(vectors).to(head.weight.device)).softmax(1).cpu().numpy()


def held_back(labels: Labels, seed: int, share: float = VALID_SHARE) -> NDArray[np.bool_]:
    """That share of each class, and at least one paper of each that has two."""
    members, random, chosen = defaultdict(list), Random(seed), np.zeros(len(labels), bool)
    for at, label in enumerate(labels.tolist()):
        members[label].append(at)
    for some in members.values():
        chosen[random.sample(some, min(len(some) - 1, max(1, round(share * len(some)))))] = True
    return chosen


class Classifier:
    def __init__(self, reader: Reader, head: nn.Linear, description: Json) -> None:
        self._reader, self._head, self._description = reader, head, description

    @property
    def labels(self) -> list[str]:
        return list(self._description["labels"])

    @property
    def scores(self) -> dict[str, float]:
        """Its `accuracy` on the papers that were held back, and that of always giving the `majority` label."""
        return dict(self._description["scores"])

    def predict(self, papers: Iterable[Row]) -> list[Prediction]:
        """The likeliest label of each paper."""
        found = probabilities(self._head, self._reader.embed(papers_of(papers, self._description["without"])))
        labels = self.labels
        return [Prediction(labels[row.argmax()], float(row.max())) for row in found]


def finetune(
    reader: Reader, papers: Iterable[Row], label: str, without: list[str], frozen: bool, tuning: Tuning, folder: Path
) -> Classifier:
    if len(rows := list(islice(papers, MOST_PAPERS + 1))) > MOST_PAPERS:
        raise InputError(f"there are more than the limit of {MOST_PAPERS:,} labelled papers")
    read = list(papers_of(rows, without))
    # What training never showed would only mislead it later.
    without = [key for key in KEYS if key in without or not any(_has(row, key) for row in rows)]
    if len(without) == len(KEYS):
        raise InputError("the labelled papers are empty")
    names, labels = _numbered([row.get(label) for row in rows], label)
    if not (is_valid := held_back(labels, tuning.seed)).any():
        raise InputError(f"every paper has its own value of {label!r}, so there is nothing to learn")
    train, valid = (Labelled([read[at] for at in np.flatnonzero(one)], labels[one]) for one in (~is_valid, is_valid))
    if frozen:
        head = frozen_head(reader.embed(train.papers), train.labels, reader.embed(valid.papers), valid.labels)
    else:
        reader, head = tuned_head(reader, train, valid, tuning)
    scores = {
        "accuracy": accuracy(probabilities(head, reader.embed(valid.papers)).argmax(1), valid.labels),
        "majority": float((valid.labels == np.bincount(train.labels).argmax()).mean()),
    }
    sizes = {"train_papers": len(train.papers), "valid_papers": len(valid.papers)}
    description = {"labels": names, "without": without, "flat": reader.flat, "frozen": frozen, "scores": scores}
    save(reader.model, reader.tokenizer, folder)
    save_file(head.state_dict(), folder / WEIGHTS)
    (folder / DESCRIPTION).write_text(json.dumps({"format": FORMAT, **description, **sizes}, indent=2), "utf-8")
    return Classifier(reader, head, description)


def _has(row: Row, key: str) -> bool:
    return not Paper.of({key: row.get(key)}).is_empty


def _numbered(given: Sequence[object], key: str) -> tuple[list[str], Labels]:
    """Labels that differ only in case or spacing are one, under their commonest spelling."""
    written = []
    for number, label in enumerate(given):
        label = label.get("name") if isinstance(label, dict) else label
        if not isinstance(label, str | int | float | np.number) or label != label or not str(label).strip():
            raise InputError(f"paper {number} has no single value under {key!r}")
        written.append(" ".join(str(int(label) if isinstance(label, float) and label.is_integer() else label).split()))
    spellings: dict[str, str] = {}
    for spelling, _ in Counter(written).most_common():
        spellings.setdefault(spelling.casefold(), spelling)
    if not 2 <= len(spellings) <= MOST_LABELS:
        raise InputError(f"a classifier needs from 2 to {MOST_LABELS:,} labels, and {key!r} has {len(spellings):,}")
    numbers = {folded: number for number, folded in enumerate(sorted(spellings))}
    return [spellings[folded] for folded in numbers], np.array([numbers[one.casefold()] for one in written])


def load_classifier(folder: Path) -> Classifier:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no classifier: make one with `oag model finetune`")
    try:
        description = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        refuse_newer(folder, description["format"], FORMAT)
        reader = Reader(*load(folder), description["flat"])
        head = nn.Linear(reader.width, len(description["labels"]))
        head.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{folder} is not a whole classifier: {one_line(error)[:300]}") from None
    return Classifier(reader, head, description)
