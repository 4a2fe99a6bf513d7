"""Fine-tune a model on one NLP dataset, and score it beside trivial baselines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from statistics import mode

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from oag.progress import step
from oag.training.data.batches import pack
from oag.training.evaluation.models import NamedModel
from oag.training.evaluation.nlp.files import Example, NlpDataset
from oag.training.evaluation.nlp.heads import build_head
from oag.training.evaluation.scores import Score, mean_and_std
from oag.training.evaluation.task_metrics import attachment_scores, label_f1, span_f1, token_f1
from oag.training.inference.fine_tuning import TuningConfig, copy_predictor, fine_tune
from oag.training.inference.predictor import Predictor, chunks

BATCH_SIZE = 64


def unit_vectors(predictor: Predictor, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Encode the examples, and return the mean token vector of each unit (a word, sentence or piece of text).

    The result is the vectors, as [examples, units, width], and a mask that is false for padding. An example that
    exceeds the model's input is read in several windows.
    """
    tokenizer = predictor.paper_tokenizer
    windows: list[list[int]] = []
    sizes = []  # The number of tokens in each unit.
    for example in examples:
        windows.append([])
        for unit in example.units:
            tokens = tokenizer.tokens(unit, tokenizer.budget) or [tokenizer.unknown]
            if len(windows[-1]) + len(tokens) > tokenizer.budget:
                windows.append([])
            windows[-1] += tokens
            sizes.append(len(tokens))
    spans = [[tokenizer.text_span(window)] for window in windows]
    # Drop the vectors of [CLS] and [SEP], if the model uses them.
    edge = [False] * bool(tokenizer.cls_sep)
    is_text = torch.tensor(list(chain.from_iterable([*edge, *[True] * len(window), *edge] for window in windows)))
    states = predictor.model.encode(pack(spans).to(predictor.device))[is_text.to(predictor.device)].float()
    units = torch.segment_reduce(states, "mean", lengths=torch.tensor(sizes, device=predictor.device))
    counts = [len(example.units) for example in examples]
    mask = torch.arange(max(counts)) < torch.tensor(counts)[:, None]
    return pad_sequence(list(units.split(counts)), batch_first=True), mask.to(predictor.device)


def compute_metrics(kind: str, predicted: Sequence[Example], true: Sequence[Example]) -> dict[str, float]:
    """Compute the task's metrics. The first of them is used to choose the best epoch."""
    if kind == "DEP":
        words: list[tuple[int, str, int, str]] = []
        for parse, gold in zip(predicted, true, strict=True):
            words += compress(zip(parse.heads, parse.labels, gold.heads, gold.labels, strict=True), gold.is_scored)
        return attachment_scores(words)
    labels = [example.labels for example in predicted], [example.labels for example in true]
    return span_f1(*labels) if kind == "NER" else token_f1(*labels) if kind == "PICO" else label_f1(*labels)


def _fine_tune_and_score(predictor: Predictor, data: NlpDataset, tuning: TuningConfig) -> dict[str, float]:
    """Fine-tune a copy of the model, and return its metrics on the test examples."""
    torch.manual_seed(tuning.seed)
    predictor, head = copy_predictor(predictor), build_head(data.kind, predictor.width, data.train).to(predictor.device)

    def scores(examples: Sequence[Example]) -> dict[str, float]:
        """Predict the examples with the current weights, and return the task's metrics by name."""
        examples = sorted(examples, key=lambda example: len(example.units))
        with predictor.inference():
            batches = [head.predict(*unit_vectors(predictor, batch), batch) for batch in chunks(examples, BATCH_SIZE)]
        return compute_metrics(data.kind, list(chain.from_iterable(batches)), examples)

    def loss_of(batch: list[Example]) -> Tensor:
        return head.loss(*unit_vectors(predictor, batch), batch)

    tuning = replace(tuning, batch_size=4) if data.kind == "SSC" else tuning  # An abstract has about eight sentences.
    fine_tune(predictor, head, data.train, loss_of, lambda: next(iter(scores(data.dev).values())), tuning)
    return scores(data.test)


def trivial_baselines(data: NlpDataset) -> dict[str, list[Example]]:
    """Return the test predictions of the trivial baselines, by name.

    `commonest` predicts the commonest label and, in a parse, the commonest distance to the head. `lookup` gives each
    word the tag that it has most often in training.
    """
    label = mode(label for example in data.train for label in example.labels)
    commonest = [example._replace(labels=[label] * len(example.labels)) for example in data.test]
    if data.kind == "DEP":
        offset = mode(head - word for example in data.train for word, head in enumerate(example.heads, 1))
        for i, example in enumerate(commonest):
            size = len(example.heads) + 1
            commonest[i] = example._replace(heads=tuple((word + offset) % size for word in range(1, size)))
    if data.kind not in ("NER", "PICO"):
        return {"commonest": commonest}
    tags_by_word = defaultdict(list)
    for example in data.train:
        for word, tag in zip(example.units, example.labels, strict=True):
            tags_by_word[word.lower()].append(tag)
    tags = {word: mode(word_tags) for word, word_tags in tags_by_word.items()}
    lookup = [example._replace(labels=[tags.get(w.lower(), label) for w in example.units]) for example in data.test]
    return {"commonest": commonest, "lookup": lookup}


def evaluate_nlp(data: NlpDataset, models: Sequence[NamedModel], seeds: int, tuning: TuningConfig) -> Iterator[Score]:
    """Yield each model's scores over the seeds, and those of the trivial baselines. The TF-IDF control is skipped."""
    for name, predictor, _ in models:
        if predictor:
            with step(f"{data.name}: {name}"):
                runs = [_fine_tune_and_score(predictor, data, replace(tuning, seed=seed)) for seed in range(seeds)]
            for metric in runs[0]:
                yield Score(data.kind, data.name, name, metric, *mean_and_std([run[metric] for run in runs]))
    for name, predicted in trivial_baselines(data).items():
        for metric, value in compute_metrics(data.kind, predicted, data.test).items():
            yield Score(data.kind, data.name, name, metric, value)
