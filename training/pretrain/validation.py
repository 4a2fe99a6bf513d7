"""Measure a model's losses on the validation papers, and those of the unigram baselines on the same masked tokens."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from oag.graph.lake.layout import Json
from oag.graph.lake.locations import locate
from oag.progress import track
from oag.training.data.batches import MaskedBatch, split_range
from oag.training.data.shards import RowStream, paper_stream
from oag.training.data.spans import PaperTokenizer
from oag.training.data.text_vectors import TextVectors
from oag.training.data.unigram import Unigram
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.pretrain.adapter_objective import COLUMNS, AdapterObjective
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.job import Job
from oag.training.pretrain.objectives import PAIR_GROUP_SIZE, PAIR_KEYS, MaskedObjective, PairObjective

BATCH_SIZE = 32


class Validator:
    """Scores a run's model on the validation papers, always with the same masks."""

    def __init__(self, job: Job, state: Checkpoint) -> None:
        self._count, self._unigram = job.validation_papers, Unigram(state.counts)
        self._tokenizer = PaperTokenizer(state.tokenizer, state.schedule.length)
        self._papers = paper_stream(locate(job.shards), "valid", 0)
        self._pairs = RowStream(job.pairs("valid"), COLUMNS if state.config.adapter_size else PAIR_KEYS, 0)
        self._text_vectors: TextVectors | None = None

    @torch.inference_mode()
    def scores(self, model: OagBert) -> Json:
        """Return the manifest's validation metrics, or nothing if there are no validation papers."""
        if not self._papers.size:
            return {}
        scores = self._adapter_scores(model) if model.adapter else self._masked_scores(model)
        return {"valid_papers": self._papers.size, **scores}

    def _masked_scores(self, model: OagBert) -> Json:
        """Return the losses of masked papers and, if there are pairs, the share of papers that find their partner."""
        papers = MaskedObjective(self._papers, self._tokenizer, 0, hide_all=True)
        batches = map(papers.batch, _positions(self._count))
        scores = self._losses((batch, batch.to(model.device).losses(model)) for batch in batches)
        if self._pairs.size >= PAIR_GROUP_SIZE:
            pairs, hits = PairObjective(self._pairs, self._tokenizer, PAIR_GROUP_SIZE), 0
            count = min(self._count, self._pairs.size) // PAIR_GROUP_SIZE * PAIR_GROUP_SIZE
            for start in range(0, count, PAIR_GROUP_SIZE):
                batch = pairs.batch(range(start, start + PAIR_GROUP_SIZE)).to(model.device)
                hits += int((batch.scores(model).argmax(1) == batch.partners).sum())
            scores["similarity_accuracy"] = round(hits / count, 4)
        return scores

    def _adapter_scores(self, model: OagBert) -> Json:
        """Return the losses of whole names predicted from titles, and the share of titles that find their partner.

        That share is also given for the encoder alone.
        """
        assert model.adapter
        if not (count := min(self._count, self._pairs.size)):
            return {}
        self._text_vectors = self._text_vectors or TextVectors(model, 8 * count)  # The encoder never changes.
        pairs, losses, hits = AdapterObjective(self._pairs, self._tokenizer, 0, 0.0, validates=True), [], np.zeros(2)
        for batch in map(pairs.batch, _positions(count)):
            on_device, text_vectors = batch.to(model.device), F.normalize(self._text_vectors(batch.texts))
            vectors = model.adapter.embed(on_device.inputs, text_vectors)
            losses.append((batch.masked, on_device.token_losses(model, vectors)))
            for index, rows in enumerate((vectors, text_vectors)):
                cosines = rows[: batch.size] @ rows[batch.size : 2 * batch.size].T
                hits[index] += int((cosines.argmax(1).cpu() == torch.arange(batch.size)).sum())
        accuracies = zip(("similarity_accuracy", "encoder_similarity_accuracy"), hits / count, strict=True)
        return self._losses(losses) | {name: round(float(value), 4) for name, value in accuracies}

    def _losses(self, batches: Iterable[tuple[MaskedBatch, Tensor]]) -> Json:
        """Return the mean losses in nats, overall and for each entity type, of batches with their tokens' losses."""
        # For each type: the number of masked tokens, and the summed losses of the model and the two baselines.
        totals, unigram = np.zeros((len(EntityType), 4)), self._unigram
        for batch, losses in batches:
            labels, types = batch.labels.numpy(), batch.kinds.numpy()
            baselines = (-unigram.overall[labels], -unigram.by_type[types, labels])
            columns = [np.ones(len(labels)), losses.cpu().numpy(), *baselines]
            np.add.at(totals, types, np.column_stack(columns))
        by_type = {kind.name.lower(): _mean_losses(totals[kind]) for kind in EntityType if totals[kind, 0]}
        return {**_mean_losses(totals.sum(axis=0)), "by_type": by_type} if by_type else {}


def describe_scores(scores: Json) -> str:
    """Describe the result of `Validator.scores` beside the strongest of its baselines."""
    text = f"validation loss {scores['validation_loss']:.2f}, against {scores['typed_unigram_loss']:.2f} for unigrams"
    if "encoder_similarity_accuracy" not in scores:
        return text
    ours, encoder = scores["similarity_accuracy"], scores["encoder_similarity_accuracy"]
    return f"{text}; related paper found for {ours:.1%} of titles, against {encoder:.1%} by the starting encoder"


def _positions(count: int) -> Iterator[range]:
    """Divide the first `count` positions into batches, and show the progress."""
    batches = -(-count // BATCH_SIZE)
    return track(split_range(range(count), batches), "validation batches", batches)


def _mean_losses(totals: np.ndarray) -> Json:
    """Convert a token count and three summed losses to named means: the model's and two unigram baselines'."""
    count, *sums = totals
    losses = zip(("validation_loss", "unigram_loss", "typed_unigram_loss"), sums, strict=True)
    return {"masked_tokens": int(count)} | {name: round(float(total / count), 4) for name, total in losses}
