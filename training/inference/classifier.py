"""Train, save and use a paper classifier: a linear layer on the paper's vector (Liu et al. 2022, section 4.2)."""

import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from oag.errors import InputError, check_format_version, one_line
from oag.graph.lake.layout import Json
from oag.training.data.batches import pack, token_count
from oag.training.inference.fine_tuning import TuningConfig, copy_predictor, fine_tune
from oag.training.inference.options import Row, parse_papers
from oag.training.inference.predictor import CLASSIFIER_FILE, Predictor, Vectors
from oag.training.model import storage
from oag.training.model.papers import KEYS, Paper

FORMAT = 1
WEIGHTS = "classifier.safetensors"
MAX_PAPERS, MAX_LABELS = 500_000, 10_000
VALID_SHARE = 0.1
PENALTIES = (0.003, 0.03, 0.3)
"""The values of scikit-learn's inverse regularisation strength C to try, for features of unit variance."""
Labels = NDArray[np.int64]


class LabelledPapers(NamedTuple):
    """Papers with their class numbers."""

    papers: Sequence[Paper]
    labels: Labels

    def split(self, is_valid: NDArray[np.bool_]) -> tuple["LabelledPapers", "LabelledPapers"]:
        """Return the training papers, and then the validation papers."""
        train, valid = (list(compress(self.papers, mask)) for mask in (~is_valid, is_valid))
        return LabelledPapers(train, self.labels[~is_valid]), LabelledPapers(valid, self.labels[is_valid])


class Prediction(NamedTuple):
    """A paper's likeliest label, and its probability."""

    label: str
    probability: float


def fit_logistic(
    train: Any, labels: Labels, valid: Any, answers: Labels, balanced: bool, penalties: Iterable[float]
) -> Any:
    """Fit a logistic regression with each penalty, and return the one that does best on the validation papers.

    `train` and `valid` are matrices of features, and `labels` and `answers` are their true classes.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        weights = "balanced" if balanced else None
        models = [LogisticRegression(C=c, class_weight=weights).fit(train, labels) for c in penalties]
    return max(models, key=lambda model: accuracy(model.predict(valid), answers, balanced))


def accuracy(predicted: Labels, answers: Labels, balanced: bool = False) -> float:
    """Return the share of correct predictions. If `balanced`, every class has the same total weight."""
    weights = 1 / np.bincount(answers)[answers] if balanced else None
    return float(np.average(predicted == answers, weights=weights))


def fit_frozen_head(train: Vectors, labels: Labels, valid: Vectors, answers: Labels, balanced: bool) -> nn.Linear:
    """Fit a linear layer to fixed vectors by logistic regression. A few epochs of gradient steps would not converge."""
    mean, std = train.mean(0), train.std(0).clip(1e-6)
    model = fit_logistic((train - mean) / std, labels, (valid - mean) / std, answers, balanced, PENALTIES)
    # Fold the standardisation into the weights, so that the layer takes raw vectors.
    weight = torch.from_numpy(model.coef_ / std)
    bias = torch.from_numpy(model.intercept_ - model.coef_ @ (mean / std))
    if len(weight) == 1:  # With two classes, scikit-learn scores only the second.
        weight, bias = F.pad(weight, (0, 0, 1, 0)), F.pad(bias, (1, 0))
    head = nn.Linear(train.shape[1], len(weight))
    head.load_state_dict({"weight": weight, "bias": bias})
    return head


def fit_tuned_head(
    predictor: Predictor, train: LabelledPapers, valid: LabelledPapers, tuning: TuningConfig, balanced: bool = False
) -> tuple[Predictor, nn.Linear]:
    """Fine-tune a copy of the model together with a new linear layer, and return both."""
    torch.manual_seed(tuning.seed)
    predictor, counts = copy_predictor(predictor), torch.from_numpy(np.bincount(train.labels)).to(predictor.device)
    head = nn.Linear(predictor.vector_size, len(counts)).to(predictor.device)
    inputs, valid_inputs = list(map(predictor.spans, train.papers)), list(map(predictor.spans, valid.papers))

    def loss_of(batch: list[int]) -> Tensor:
        """Return the cross-entropy on the training papers with these indices."""
        batch = sorted(batch, key=lambda i: token_count(inputs[i]))
        logits = head(predictor.model.embed(pack([inputs[i] for i in batch]).to(predictor.device))).float()
        labels = torch.from_numpy(train.labels[batch]).to(predictor.device)
        return F.cross_entropy(logits, labels, 1 / counts if balanced else None)

    def score() -> float:
        """Return the accuracy on the validation papers."""
        return accuracy(probabilities(head, predictor.embed_spans(valid_inputs)).argmax(1), valid.labels, balanced)

    fine_tune(predictor, head, range(len(inputs)), loss_of, score, tuning)
    return predictor, head


@torch.no_grad()
def probabilities(head: nn.Linear, vectors: Vectors) -> Vectors:
    """Return the class probabilities: [papers, classes]."""
    return head(torch.from_numpy(vectors).to(head.weight.device)).softmax(1).cpu().numpy()


def validation_mask(labels: Labels, seed: int, share: float = VALID_SHARE) -> NDArray[np.bool_]:
    """Choose validation papers: a random `share` of each class, and at least one paper if the class has two or more."""
    members, random, is_valid = defaultdict(list), Random(seed), np.zeros(len(labels), bool)
    for i, label in enumerate(labels.tolist()):
        members[label].append(i)
    for indices in members.values():
        is_valid[random.sample(indices, min(len(indices) - 1, max(1, round(share * len(indices)))))] = True
    return is_valid


class PaperClassifier:
    """Predicts a label for each paper. `oag.load_classifier` and a model's `finetune` return one."""

    def __init__(self, predictor: Predictor, head: nn.Linear, description: Json) -> None:
        self._predictor, self._head, self._description = predictor, head, description

    @property
    def labels(self) -> list[str]:
        """The labels that the classifier can predict."""
        return list(self._description["labels"])

    @property
    def scores(self) -> dict[str, float]:
        """The `accuracy` on the validation papers, and that of always predicting the `majority` label."""
        return dict(self._description["scores"])

    def predict(self, papers: Iterable[Row]) -> list[Prediction]:
        """Return the likeliest label of each paper, with its probability."""
        rows = probabilities(self._head, self._predictor.embed(parse_papers(papers, self._description["without"])))
        labels = self.labels
        return [Prediction(labels[row.argmax()], float(row.max())) for row in rows]


def train_classifier(
    predictor: Predictor, papers: Iterable[Row], label: str, without: list[str], frozen: bool, tuning: TuningConfig
) -> PaperClassifier:
    """Train a classifier of each paper's `label` key.

    The parts of a paper in `without` are hidden. If `frozen`, only the linear layer is trained.
    """
    if len(rows := list(islice(papers, MAX_PAPERS + 1))) > MAX_PAPERS:
        raise InputError(f"there are too many labelled papers: the limit is {MAX_PAPERS:,}")
    inputs = list(parse_papers(rows, without))
    # A part that no training paper has would only mislead the classifier, so it is hidden when predicting too.
    without = [key for key in KEYS if key in without or not any(_has_part(row, key) for row in rows)]
    if len(without) == len(KEYS):
        raise InputError("the labelled papers are empty")
    names, labels = _encode_labels([row.get(label) for row in rows], label)
    if not (is_valid := validation_mask(labels, tuning.seed)).any():
        raise InputError(f"every paper has a different value of {label!r}, so there is nothing to learn")
    train, valid = LabelledPapers(inputs, labels).split(is_valid)
    if frozen:
        train_vectors, valid_vectors = predictor.embed(train.papers), predictor.embed(valid.papers)
        head = fit_frozen_head(train_vectors, train.labels, valid_vectors, valid.labels, balanced=False)
    else:
        predictor, head = fit_tuned_head(predictor, train, valid, tuning)
    predicted = probabilities(head, predictor.embed(valid.papers)).argmax(1)
    majority = np.bincount(train.labels).argmax()
    scores = {"accuracy": accuracy(predicted, valid.labels), "majority": float((valid.labels == majority).mean())}
    description = {"labels": names, "without": without, "flat": predictor.text_only, "frozen": frozen, "scores": scores}
    description |= {"train_papers": len(train.papers), "valid_papers": len(valid.papers)}
    return PaperClassifier(predictor, head, description)


def _has_part(row: Row, key: str) -> bool:
    """Return whether the row's value for `key` gives a paper any text or entity."""
    return not Paper.from_row({key: row.get(key)}).is_empty


def _encode_labels(values: Sequence[object], key: str) -> tuple[list[str], Labels]:
    """Return the distinct labels, and each value's index among them.

    Labels that differ only in case or spacing count as one, which takes their commonest spelling.
    """
    texts = []
    for number, label in enumerate(values):
        label = label.get("name") if isinstance(label, dict) else label
        if not isinstance(label, str | int | float | np.number) or label != label or not str(label).strip():  # Or NaN.
            raise InputError(f"paper {number} has no single value under {key!r}")
        texts.append(" ".join(str(int(label) if isinstance(label, float) and label.is_integer() else label).split()))
    spellings: dict[str, str] = {}
    for spelling, _ in Counter(texts).most_common():
        spellings.setdefault(spelling.casefold(), spelling)
    if not 2 <= len(spellings) <= MAX_LABELS:
        raise InputError(f"a classifier needs from 2 to {MAX_LABELS:,} labels, and {key!r} has {len(spellings):,}")
    numbers = {folded: number for number, folded in enumerate(sorted(spellings))}
    return [spellings[folded] for folded in numbers], np.array([numbers[text.casefold()] for text in texts])


def save_classifier(classifier: PaperClassifier, folder: Path) -> None:
    """Save the model, the linear layer and their description in a local folder."""
    storage.save(classifier._predictor.model, classifier._predictor.tokenizer, folder)
    safetensors.torch.save_file(classifier._head.state_dict(), folder / WEIGHTS)
    (folder / CLASSIFIER_FILE).write_text(json.dumps({"format": FORMAT, **classifier._description}, indent=2), "utf-8")


def load_classifier(folder: Path) -> PaperClassifier:
    """Load the classifier that `save_classifier` wrote in a local folder."""
    if not (folder / CLASSIFIER_FILE).is_file():
        raise InputError(f"{folder} contains no classifier: make one with `oag model finetune`")
    try:
        description = json.loads((folder / CLASSIFIER_FILE).read_text(encoding="utf-8"))
        check_format_version(folder, description["format"], FORMAT)
        predictor = Predictor(*storage.load(folder), description["flat"])
        head = nn.Linear(predictor.vector_size, len(description["labels"]))
        head.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder} is not a complete classifier: {one_line(error)[:300]}") from None
    return PaperClassifier(predictor, head, description)
