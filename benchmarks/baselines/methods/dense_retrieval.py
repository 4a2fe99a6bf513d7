"""Retrieval with encoders."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModelForSequenceClassification

from oag.benchmarks.baselines.dataset import Exam, chosen, training_rows
from oag.benchmarks.baselines.encoders import Encoder
from oag.benchmarks.baselines.methods.retrieval import Index, Retriever, question_of
from oag.benchmarks.baselines.networks import DEVICE, shuffled, train
from oag.benchmarks.baselines.texts import ENCODER, standard, terms, text_of
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.questions import CUT
from oag.metrics import Array

PAIRS_A_STEP = 16


@dataclass
class DualEncoder(Retriever):
    """With `epochs`, it is first tuned as DPR is, with the batch's other answers as negatives."""

    encoder: str = ENCODER
    longest: PositiveInt = 256
    question_prefix: str = ""
    paper_prefix: str = ""
    """Some models want their inputs marked, as E5 does with `query:` and `passage:`."""
    epochs: NonNegativeInt = 0
    rate: PositiveFloat = 2e-5

    def learn(self, exam: Exam) -> None:
        torch.manual_seed(exam.seed)
        self.model = Encoder(self.encoder, self.longest)
        self.texts = [f"{self.paper_prefix} {text_of(paper)}".strip() for paper in self.papers]
        if self.epochs:
            self._tune(exam)
        self.vectors = self.model.embed(self.texts)

    def asked(self, rows: Sequence[Row]) -> list[str]:
        return [f"{self.question_prefix} {question_of(row)}".strip() for row in rows]

    def _tune(self, exam: Exam) -> None:
        pairs = [(row, self.place[key]) for row in training_rows(exam) for key in row["papers"] if key in self.place]
        sides = self.asked([row for row, _ in pairs]), [self.texts[at] for _, at in pairs]
        questions, answers = map(self.model.tokens, sides)

        def losses() -> Iterator[Tensor]:
            for batch in shuffled(len(pairs), PAIRS_A_STEP):
                left, right = (F.normalize(self.model([side[at] for at in batch])) for side in (questions, answers))
                yield F.cross_entropy(20 * left @ right.T, torch.arange(len(batch), device=DEVICE))

        # Scoring an epoch would mean embedding every paper again, so the last is kept.
        steps = -(-len(pairs) // PAIRS_A_STEP)
        train(self.model, losses, exam, lambda: 0.0, self.epochs, self.rate, every=self.epochs, steps=steps)

    def scores(self, rows: list[Row]) -> Array:
        return np.asarray(self.model.embed(self.asked(rows)) @ self.vectors.T)


@dataclass
class LateInteraction(Retriever):
    """ColBERT's rule on BM25's best: each token of the question takes its nearest in the paper. Nothing is tuned."""

    encoder: str = ENCODER
    longest: PositiveInt = 256
    depth: PositiveInt = 30

    def learn(self, exam: Exam) -> None:
        self.model, self.texts = Encoder(self.encoder, self.longest), list(map(text_of, self.papers))
        self.index = Index(self.texts, terms)

    def scores(self, rows: list[Row]) -> Array:
        return self.index(rows)

    def _states(self, texts: Sequence[str]) -> Iterator[tuple[int, Tensor]]:
        inputs = self.model.tokens(texts)
        for batch in self.model.batches(inputs):
            found, real = self.model.outputs([inputs[at] for at in batch])
            states = F.normalize(found.last_hidden_state.float(), dim=2)
            yield from ((at, own[kept]) for at, own, kept in zip(batch, states, real, strict=True))

    @torch.no_grad()
    def predict(self, rows: list[Row]) -> list[list[str]]:
        listed, wanted_by = self.best(rows, self.depth), defaultdict(list)
        for question, own in enumerate(listed):
            for place, paper in enumerate(own.tolist()):
                wanted_by[paper].append((question, place))
        questions, papers = dict(self._states(list(map(question_of, rows)))), list(wanted_by)
        scores = [np.zeros(len(own)) for own in listed]
        for at, states in self._states([self.texts[paper] for paper in papers]):
            for question, place in wanted_by[papers[at]]:
                scores[question][place] = (questions[question] @ states.T).amax(1).sum().item()
        return self.named([own[np.argsort(-found, kind="stable")] for own, found in zip(listed, scores, strict=True)])


@dataclass
class Hybrid(DualEncoder):
    """BM25, the encoder, and BM25 on the training questions that a paper answered; then a reranker on the best."""

    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """Empty for none."""
    depth: PositiveInt = 5
    remembers: bool = True
    """Whether the training questions are used."""

    def learn(self, exam: Exam) -> None:
        super().learn(exam)
        answered = defaultdict(list)
        for row in exam.train if self.remembers else ():
            for key in row["papers"]:
                answered[key].append(row["question"])
        self.indices = Index(self.texts, terms), Index([" ".join(answered[key]) for key in self.ids], terms, b=0)
        self.judge = Encoder(self.reranker, self.longest, AutoModelForSequenceClassification) if self.reranker else None
        options = [np.array(weights) for weights in product([1.0], (1.0, 0.5, 2.0, 4.0), (0.0, 0.1, 0.2, 0.4))]
        parts = self._shortlists(exam.valid)
        self.weights = chosen(
            exam,
            options,
            lambda weights: self.named([own[np.argsort(-weights @ found, kind="stable")] for own, found in parts]),
        )
        judged = self._judged(exam.valid, parts)
        self.share = chosen(
            exam, [0.3, 0.0, 0.15, 0.6, 1.2] if self.judge else [0.0], lambda share: self._ranked(judged, share)
        )

    def _shortlists(self, rows: list[Row]) -> list[tuple[Array, Array]]:
        """For each question, the papers that any part puts high, and each part's scores of them."""
        found = []
        for some in self.batches(rows):
            words, asked = (index(some) for index in self.indices)
            parts = np.stack(
                [standard(words), standard(self.scores(some)), asked / (words.std(1, keepdims=True) + 1e-9)]
            )
            lists = [self.best(some, 5 * CUT, lambda _, part=part: part) for part in parts]  # type: ignore[misc]
            for at, own in enumerate(zip(*lists, strict=True)):
                found.append((papers := np.unique(np.concatenate(own)), parts[:, at, papers]))
        return found

    def _judged(self, rows: list[Row], parts: list[tuple[Array, Array]]) -> list[tuple[Array, Array, Array]]:
        """The papers in order, their scores, and the reranker's of the first few."""
        orders = [(own, self.weights @ found, np.argsort(-self.weights @ found, kind="stable")) for own, found in parts]
        pairs = [
            (question_of(row), self.texts[at])
            for row, (own, _, order) in zip(rows, orders, strict=True)
            for at in own[order[: self.depth]]
        ]
        logits = iter(np.zeros(len(pairs)))
        if (judge := self.judge) and pairs:
            logits = iter(
                judge.each(judge.tokens(*zip(*pairs, strict=True)), lambda batch: judge.outputs(batch)[0].logits[:, -1])
            )
        return [
            (own[order], found[order], np.array([next(logits) for _ in order[: self.depth]]))
            for own, found, order in orders
        ]

    def _ranked(self, judged: list[tuple[Array, Array, Array]], share: float) -> list[list[str]]:
        firsts = (np.argsort(-found[: len(logits)] - share * logits, kind="stable") for _, found, logits in judged)
        return self.named(
            [np.append(own[first], own[len(first) :]) for (own, *_), first in zip(judged, firsts, strict=True)]
        )

    def predict(self, rows: list[Row]) -> list[list[str]]:
        return self._ranked(self._judged(rows, self._shortlists(rows)), self.share)
