"""Methods for `qa` and `aqa` that retrieve papers with a text encoder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModelForSequenceClassification

from oag.benchmarks.baselines.arrays import standardise
from oag.benchmarks.baselines.dataset import Dataset, best_option, training_rows
from oag.benchmarks.baselines.encoders import TextEncoder
from oag.benchmarks.baselines.methods.retrieval import Bm25Index, Retriever, question_text
from oag.benchmarks.baselines.networks import DEVICE, random_batches, train
from oag.benchmarks.baselines.texts import DEFAULT_ENCODER, paper_text, stemmed_words
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.questions import TOP_K
from oag.metrics import Array

BATCH_SIZE = 16


class Shortlist(NamedTuple):
    """The indices of some papers for one question, and their scores, which run along the last axis."""

    papers: Array
    scores: Array

    def best_first(self) -> "Shortlist":
        """Sort by descending score, keeping the order of ties. Each paper must have a single score."""
        order = np.argsort(-self.scores, kind="stable")
        return Shortlist(self.papers[order], self.scores[order])


@dataclass
class DualEncoder(Retriever):
    """Ranks papers by their cosine with the question. With `epochs`, the encoder is first fine-tuned on the answers."""

    encoder: str = DEFAULT_ENCODER
    longest: PositiveInt = 256
    question_prefix: str = ""
    paper_prefix: str = ""
    """Some models need their inputs marked, as E5 does with `query:` and `passage:`."""
    epochs: NonNegativeInt = 0
    rate: PositiveFloat = 2e-5

    def learn(self, dataset: Dataset) -> None:
        torch.manual_seed(dataset.seed)
        self.model = TextEncoder(self.encoder, self.longest)
        self.texts = [f"{self.paper_prefix} {paper_text(paper)}".strip() for paper in self.papers]
        if self.epochs:
            self._fine_tune(dataset)
        self.vectors = self.model.embed(self.texts)

    def _question_texts(self, rows: Sequence[Row]) -> list[str]:
        """Return the text to encode for each question: the encoder's prefix, the question and its body."""
        return [f"{self.question_prefix} {question_text(row)}".strip() for row in rows]

    def _fine_tune(self, dataset: Dataset) -> None:
        """Train on pairs of a question and an answer, with the other answers in the batch as negatives."""
        pairs = [(row, self.index[p]) for row in training_rows(dataset) for p in row["papers"] if p in self.index]
        questions = self.model.tokenize(self._question_texts([row for row, _ in pairs]))
        answers = self.model.tokenize([self.texts[paper] for _, paper in pairs])

        def losses() -> Iterator[Tensor]:
            for batch in random_batches(len(pairs), BATCH_SIZE):
                left, right = (F.normalize(self.model([side[i] for i in batch])) for side in (questions, answers))
                yield F.cross_entropy(20 * left @ right.T, torch.arange(len(batch), device=DEVICE))

        # Validating an epoch would mean embedding every paper again, so the last epoch's weights are kept.
        steps = ceil(len(pairs) / BATCH_SIZE)
        train(self.model, losses, dataset, lambda: 0.0, self.epochs, self.rate, every=self.epochs, steps=steps)

    def scores(self, rows: list[Row]) -> Array:
        return np.asarray(self.model.embed(self._question_texts(rows)) @ self.vectors.T)


@dataclass
class LateInteraction(Retriever):
    """Reranks BM25's best `depth` papers as ColBERT does, but with no training.

    A paper's score is the sum, over the question's tokens, of the cosine with the nearest token in the paper.
    """

    encoder: str = DEFAULT_ENCODER
    longest: PositiveInt = 256
    depth: PositiveInt = 30

    def learn(self, dataset: Dataset) -> None:
        self.model, self.texts = TextEncoder(self.encoder, self.longest), list(map(paper_text, self.papers))
        self.bm25 = Bm25Index(self.texts, stemmed_words)

    def scores(self, rows: list[Row]) -> Array:
        return self.bm25.scores(rows)

    def _token_vectors(self, texts: Sequence[str]) -> Iterator[tuple[int, Tensor]]:
        """Yield each text's index and the unit vectors of its tokens, in no particular order."""
        inputs = self.model.tokenize(texts)
        for batch in self.model.batches(inputs):
            outputs, masks = self.model.run_model([inputs[i] for i in batch])
            states = F.normalize(outputs.last_hidden_state.float(), dim=2)
            yield from ((i, vectors[mask]) for i, vectors, mask in zip(batch, states, masks, strict=True))

    @torch.no_grad()
    def predict(self, rows: list[Row]) -> list[list[str]]:
        shortlists = [Shortlist(papers, np.zeros(len(papers))) for papers in self.retrieve(rows, self.depth)]
        occurrences = defaultdict(list)  # Each paper is encoded once, however many shortlists have it.
        for question, shortlist in enumerate(shortlists):
            for rank, paper in enumerate(shortlist.papers.tolist()):
                occurrences[paper].append((question, rank))
        questions, papers = dict(self._token_vectors(list(map(question_text, rows)))), list(occurrences)
        for i, vectors in self._token_vectors([self.texts[paper] for paper in papers]):
            for question, rank in occurrences[papers[i]]:
                shortlists[question].scores[rank] = (questions[question] @ vectors.T).amax(1).sum().item()
        return self.to_ids([shortlist.best_first().papers for shortlist in shortlists])


@dataclass
class Hybrid(DualEncoder):
    """A weighted sum of three retrievers, whose best `depth` papers are then reranked by a cross-encoder.

    The retrievers are BM25, the encoder, and BM25 on the training questions that each paper answered. Their weights
    and the reranker's are tuned on the validation split.
    """

    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """The cross-encoder's name, or an empty text for no reranking."""
    depth: PositiveInt = 5
    remembers: bool = True
    """Whether the training questions are used."""

    def learn(self, dataset: Dataset) -> None:
        super().learn(dataset)
        answered = defaultdict(list)
        for row in dataset.train if self.remembers else ():
            for paper in row["papers"]:
                answered[paper].append(row["question"])
        self.text_bm25 = Bm25Index(self.texts, stemmed_words)
        self.question_bm25 = Bm25Index([" ".join(answered[paper]) for paper in self.ids], stemmed_words, b=0)
        loader = AutoModelForSequenceClassification
        self.cross_encoder = TextEncoder(self.reranker, self.longest, loader) if self.reranker else None
        options = [np.array(weights) for weights in product([1.0], (1.0, 0.5, 2.0, 4.0), (0.0, 0.1, 0.2, 0.4))]
        shortlists = self._shortlists(dataset.valid)
        self.weights = best_option(dataset, options, lambda w: self.to_ids([s.papers for s in _fuse(shortlists, w)]))
        fused = _fuse(shortlists, self.weights)
        logits = self._reranker_logits(dataset.valid, fused)
        weights = [0.3, 0.0, 0.15, 0.6, 1.2] if self.reranker else [0.0]
        self.reranker_weight = best_option(dataset, weights, lambda weight: self._rerank(fused, logits, weight))

    def _shortlists(self, rows: list[Row]) -> list[Shortlist]:
        """Return, for each question, the papers that any of three retrievers ranks high, with scores as [3, papers].

        The retrievers are BM25 on the papers' text, the encoder, and BM25 on the training questions that a paper
        answered.
        """
        shortlists = []
        for batch in self.batches(rows):
            by_text, by_question = self.text_bm25.scores(batch), self.question_bm25.scores(batch)
            scale = by_text.std(1, keepdims=True) + 1e-9
            scores = np.stack([standardise(by_text), standardise(self.scores(batch)), by_question / scale])
            for i, row in enumerate(batch):
                papers = np.unique(np.concatenate([self.best_in_pool(row, s, 5 * TOP_K) for s in scores[:, i]]))
                shortlists.append(Shortlist(papers, scores[:, i, papers]))
        return shortlists

    def _reranker_logits(self, rows: list[Row], shortlists: list[Shortlist]) -> list[Array]:
        """Return the cross-encoder's scores for the first papers of each shortlist, or zeros without a reranker."""
        heads = [shortlist.papers[: self.depth] for shortlist in shortlists]
        pairs = [(question_text(row), self.texts[i]) for row, head in zip(rows, heads, strict=True) for i in head]
        logits = iter(np.zeros(len(pairs)))
        if (model := self.cross_encoder) and pairs:
            inputs = model.tokenize(*zip(*pairs, strict=True))
            logits = iter(model.map_batches(inputs, lambda batch: model.run_model(batch)[0].logits[:, -1]))
        return [np.array([next(logits) for _ in head]) for head in heads]

    def _rerank(self, shortlists: list[Shortlist], all_logits: list[Array], weight: float) -> list[list[str]]:
        """Return each question's ranked paper ids, after reordering its first papers by score plus `weight` * logit."""
        rankings = []
        for (papers, scores), logits in zip(shortlists, all_logits, strict=True):
            head = Shortlist(papers[: len(logits)], scores[: len(logits)] + weight * logits).best_first()
            rankings.append(np.append(head.papers, papers[len(logits) :]))
        return self.to_ids(rankings)

    def predict(self, rows: list[Row]) -> list[list[str]]:
        fused = _fuse(self._shortlists(rows), self.weights)
        return self._rerank(fused, self._reranker_logits(rows, fused), self.reranker_weight)


def _fuse(shortlists: list[Shortlist], weights: Array) -> list[Shortlist]:
    """Replace the retrievers' scores by their weighted sum, and sort each shortlist by it."""
    return [Shortlist(papers, weights @ scores).best_first() for papers, scores in shortlists]
