"""Score a model on the validation papers, and the unigram baselines on the very same masked tokens."""

import numpy as np
import torch
from tokenizers import Tokenizer

from oag.graph.lake.layout import Json
from oag.graph.lake.locations import locate
from oag.training.data.batches import divided
from oag.training.data.shards import RowStream, paper_stream
from oag.training.data.spans import Speller
from oag.training.data.unigram import Unigram
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.job import Job
from oag.training.pretrain.objectives import PAIR_KEYS, PAIRS_IN_A_GROUP, MaskedRows, Pairs

PAPERS_AT_ONCE = 32


class Examiner:
    """Sets every model of a run the same papers."""

    def __init__(self, job: Job, state: Checkpoint) -> None:
        self._state, self._count = state, job.validation_papers
        self._papers = paper_stream(locate(job.shards), "valid", 0)
        self._pairs = RowStream(job.pairs("valid"), PAIR_KEYS, 0)

    def scores(self, model: OagBert) -> Json:
        if not self._papers.size:
            return {}
        papers = self._masked(model, self._state.tokenizer)
        scores = {
            "valid_papers": self._papers.size,
            **validate(model, Unigram(self._state.counts), papers, self._count),
        }
        if self._pairs.size >= PAIRS_IN_A_GROUP:
            pairs = Pairs(self._pairs, papers.speller, PAIRS_IN_A_GROUP)
            scores["similarity_accuracy"] = validate_similarity(model, pairs, self._count)
        return scores

    def nats_per_character(self, model: OagBert, tokenizer: Tokenizer) -> float:
        """Of another run's model."""
        papers = self._masked(model, tokenizer)
        uniform = Unigram(np.zeros((len(EntityType), papers.speller.size)))
        return float(validate(model, uniform, papers, self._count)["nats_per_character"])

    def _masked(self, model: OagBert, tokenizer: Tokenizer) -> MaskedRows:
        length = min(self._state.schedule.length, model.config.max_position_embeddings)
        return MaskedRows(self._papers, Speller(tokenizer, length), 0, hide_all=True)


@torch.inference_mode()
def validate(model: OagBert, unigram: Unigram, papers: MaskedRows, count: int) -> Json:
    """Mean losses in nats over the first `count` papers, in all and for each entity type that was masked.

    The loss for each character is the one to compare between models whose vocabularies differ.
    """
    totals, characters = np.zeros((len(EntityType), 4)), 0
    for positions in divided(range(count), -(-count // PAPERS_AT_ONCE)):
        batch = papers.batch(positions)
        labels, types = batch.labels.numpy(), batch.kinds.numpy()
        losses = (
            batch.to(model.head.bias.device).losses(model).cpu().numpy(),
            -unigram.overall[labels],
            -unigram.typed[types, labels],
        )
        np.add.at(totals, types, np.column_stack([np.ones(len(labels)), *losses]))
        characters += int(papers.speller.characters[labels].sum())
    by_type = {kind.name.lower(): _means(totals[kind]) for kind in EntityType if totals[kind, 0]}
    comparable = round(float(totals[:, 1].sum()) / max(1, characters), 5)
    return {**_means(totals.sum(axis=0)), "nats_per_character": comparable, "by_type": by_type}


@torch.inference_mode()
def validate_similarity(model: OagBert, pairs: Pairs, count: int) -> float:
    """The share of papers that are nearer to their partner than to any other of the group."""
    hits, count = 0, min(count, pairs.stream.size) // pairs.group * pairs.group
    for start in range(0, count, pairs.group):
        batch = pairs.batch(range(start, start + pairs.group)).to(model.head.bias.device)
        hits += int((batch.scores(model).argmax(1) == batch.partners).sum())
    return round(hits / count, 4)


def _means(totals: np.ndarray) -> Json:
    model, unigram, typed = (round(float(total / totals[0]), 4) for total in totals[1:])
    return {
        "masked_tokens": int(totals[0]),
        "validation_loss": model,
        "unigram_loss": unigram,
        "typed_unigram_loss": typed,
    }
