"""Score a model on the validation papers, and score the unigram baselines on the same masked tokens."""

import numpy as np
import torch
from tokenizers import Tokenizer

from oag.graph.lake.layout import Json
from oag.graph.lake.locations import locate
from oag.progress import track
from oag.training.data.batches import split_range
from oag.training.data.shards import RowStream, paper_stream
from oag.training.data.spans import PaperTokenizer
from oag.training.data.unigram import Unigram
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.job import Job
from oag.training.pretrain.objectives import PAIR_GROUP_SIZE, PAIR_KEYS, MaskedObjective, PairObjective

BATCH_SIZE = 32


class Validator:
    """Scores models on a run's validation papers, always with the same masks."""

    def __init__(self, job: Job, state: Checkpoint) -> None:
        self._state, self._count = state, job.validation_papers
        self._papers = paper_stream(locate(job.shards), "valid", 0)
        self._pairs = RowStream(job.pairs("valid"), PAIR_KEYS, 0)

    def scores(self, model: OagBert) -> Json:
        """Return the manifest's validation metrics, or nothing if there are no validation papers."""
        if not self._papers.size:
            return {}
        papers = self._masked_objective(model, self._state.tokenizer)
        losses = validate(model, Unigram(self._state.counts), papers, self._count)
        scores = {"valid_papers": self._papers.size, **losses}
        if self._pairs.size >= PAIR_GROUP_SIZE:
            pairs = PairObjective(self._pairs, papers.tokenizer, PAIR_GROUP_SIZE)
            scores["similarity_accuracy"] = validate_similarity(model, pairs, self._count)
        return scores

    def nats_per_character(self, model: OagBert, tokenizer: Tokenizer) -> float:
        """Return the loss per masked character of another run's model, which may have another vocabulary."""
        papers = self._masked_objective(model, tokenizer)
        uniform = Unigram(np.zeros((len(EntityType), papers.tokenizer.vocab_size)))
        return float(validate(model, uniform, papers, self._count)["nats_per_character"])

    def _masked_objective(self, model: OagBert, tokenizer: Tokenizer) -> MaskedObjective:
        """Return the source of masked validation batches, in the model's own vocabulary and input length."""
        length = min(self._state.schedule.length, model.config.max_position_embeddings)
        return MaskedObjective(self._papers, PaperTokenizer(tokenizer, length), 0, hide_all=True)


@torch.inference_mode()
def validate(model: OagBert, unigram: Unigram, papers: MaskedObjective, count: int) -> Json:
    """Return the mean losses in nats over the first `count` papers, overall and for each entity type.

    To compare models with different vocabularies, use `nats_per_character`.
    """
    # For each type: the number of masked tokens, and the summed losses of the model and of the two unigram baselines.
    totals, characters = np.zeros((len(EntityType), 4)), 0
    batches = -(-count // BATCH_SIZE)
    for positions in track(split_range(range(count), batches), "validation batches", batches):
        batch = papers.batch(positions)
        labels, types = batch.labels.numpy(), batch.kinds.numpy()
        losses = batch.to(model.head.bias.device).losses(model).cpu().numpy()
        columns = [np.ones(len(labels)), losses, -unigram.overall[labels], -unigram.by_type[types, labels]]
        np.add.at(totals, types, np.column_stack(columns))
        characters += int(papers.tokenizer.token_lengths[labels].sum())
    by_type = {kind.name.lower(): _mean_losses(totals[kind]) for kind in EntityType if totals[kind, 0]}
    per_character = round(float(totals[:, 1].sum()) / max(1, characters), 5)
    return {**_mean_losses(totals.sum(axis=0)), "nats_per_character": per_character, "by_type": by_type}


@torch.inference_mode()
def validate_similarity(model: OagBert, pairs: PairObjective, count: int) -> float:
    """Return the share of papers that are nearer to their own related paper than to the others in their batch."""
    hits, count = 0, min(count, pairs.stream.size) // pairs.group_size * pairs.group_size
    for start in range(0, count, pairs.group_size):
        batch = pairs.batch(range(start, start + pairs.group_size)).to(model.head.bias.device)
        hits += int((batch.scores(model).argmax(1) == batch.partners).sum())
    return round(hits / count, 4)


def _mean_losses(totals: np.ndarray) -> Json:
    """Convert a token count and three summed losses to named means: the model's and two unigram baselines'."""
    count, *sums = totals
    losses = zip(("validation_loss", "unigram_loss", "typed_unigram_loss"), sums, strict=True)
    return {"masked_tokens": int(count)} | {name: round(float(total / count), 4) for name, total in losses}
