"""Fine-tuning a model on one NLP set, and scoring it beside the trivial answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from oag.progress import step
from oag.training.data.batches import pack
from oag.training.data.spans import Span
from oag.training.evaluation.metrics import attachment, label_f1, span_f1, token_f1
from oag.training.evaluation.models import Contender
from oag.training.evaluation.nlp.files import Example, NlpSet
from oag.training.evaluation.nlp.heads import Head, head_for
from oag.training.evaluation.scores import Score, over_seeds
from oag.training.inference.fitting import Tuning, copy_of, fit
from oag.training.inference.predictor import Reader, chunks

EXAMPLES_AT_ONCE = 64


def unit_vectors(reader: Reader, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """The mean of each unit's tokens, padded, and which are real. A long example is read in several windows."""
    speller = reader.speller
    windows: list[list[int]] = []
    sizes = []
    for example in examples:
        windows.append([])
        for unit in example.units:
            tokens = speller.tokens(unit, speller.room) or [speller.unknown]
            if len(windows[-1]) + len(tokens) > speller.room:
                windows.append([])
            windows[-1] += tokens
            sizes.append(len(tokens))
    spans: list[list[Span]] = [[speller.text_span(window)] for window in windows]
    edge = [False] * bool(speller.frame)
    is_text = torch.tensor(list(chain.from_iterable([*edge, *[True] * len(window), *edge] for window in windows)))
    states = reader.model.encode(pack(spans).to(reader.device))[is_text.to(reader.device)].float()
    units = torch.segment_reduce(states, "mean", lengths=torch.tensor(sizes, device=reader.device))
    counts = [len(example.units) for example in examples]
    real = torch.arange(max(counts)) < torch.tensor(counts)[:, None]
    return pad_sequence(list(units.split(counts)), batch_first=True), real.to(reader.device)


def measured(kind: str, found: Sequence[Example], true: Sequence[Example]) -> dict[str, float]:
    """The first is the one that chooses the epoch."""
    if kind == "DEP":
        return attachment(
            (ours.heads[at], ours.labels[at], theirs.heads[at], theirs.labels[at])
            for ours, theirs in zip(found, true, strict=True)
            for at, is_scored in enumerate(theirs.is_scored)
            if is_scored
        )
    labels = [one.labels for one in found], [one.labels for one in true]
    return span_f1(*labels) if kind == "NER" else token_f1(*labels) if kind == "PICO" else label_f1(*labels)


def predictions(reader: Reader, head: Head, examples: Sequence[Example]) -> list[Example]:
    with reader.predicting():
        batches = chunks(examples, EXAMPLES_AT_ONCE)
        return [one for batch in batches for one in head.predict(*unit_vectors(reader, batch), batch)]


def _tuned_scores(reader: Reader, data: NlpSet, tuning: Tuning) -> dict[str, float]:
    torch.manual_seed(tuning.seed)
    reader, head = copy_of(reader), head_for(data.kind, reader.width, data.train).to(reader.device)

    def scores(examples: Sequence[Example]) -> dict[str, float]:
        examples = sorted(examples, key=lambda one: len(one.units))
        return measured(data.kind, predictions(reader, head, examples), examples)

    def loss_of(batch: list[Example]) -> Tensor:
        return head.loss(*unit_vectors(reader, batch), batch)

    tuning = replace(tuning, batch_size=4) if data.kind == "SSC" else tuning  # An abstract has about eight sentences.
    fit(reader, head, data.train, loss_of, lambda: next(iter(scores(data.dev).values())), tuning)
    return scores(data.test)


def trivial_answers(data: NlpSet) -> dict[str, list[Example]]:
    """`commonest` is the commonest label and, in a parse, distance. `lookup` gives a word its own commonest tag."""
    ((label, _),) = Counter(label for one in data.train for label in one.labels).most_common(1)
    answers = {"commonest": [one._replace(labels=[label] * len(one.labels)) for one in data.test]}
    if data.kind == "DEP":
        ((away, _),) = Counter(head - at for one in data.train for at, head in enumerate(one.heads, 1)).most_common(1)
        answers["commonest"] = [
            one._replace(heads=tuple((at + away) % (len(one.heads) + 1) for at in range(1, len(one.heads) + 1)))
            for one in answers["commonest"]
        ]
    elif data.kind in ("NER", "PICO"):
        seen: dict[str, Counter[str]] = defaultdict(Counter)
        for word, tag in chain.from_iterable(zip(one.units, one.labels, strict=True) for one in data.train):
            seen[word.lower()][tag] += 1
        usual = {word: tags.most_common(1)[0][0] for word, tags in seen.items()}
        answers["lookup"] = [one._replace(labels=[usual.get(w.lower(), label) for w in one.units]) for one in data.test]
    return answers


def nlp(data: NlpSet, contenders: Sequence[Contender], seeds: int, tuning: Tuning) -> Iterator[Score]:
    for name, reader, _ in contenders:
        if reader:
            with step(f"{data.name}: {name}"):
                runs = [_tuned_scores(reader, data, replace(tuning, seed=seed)) for seed in range(seeds)]
            for metric in runs[0]:
                yield Score(data.kind, data.name, name, metric, *over_seeds([run[metric] for run in runs]))
    for name, found in trivial_answers(data).items():
        for metric, value in measured(data.kind, found, data.test).items():
            yield Score(data.kind, data.name, name, metric, value)
