"""Score a model and the unigram baselines on the very same masked tokens."""

import numpy as np
import torch

from graph.lake import Json
from training.batches import MaskedPapers, divided
from training.model import OagBert
from training.papers import EntityType
from training.unigram import Unigram

PAPERS_AT_ONCE = 32


@torch.inference_mode()
def validate(model: OagBert, unigram: Unigram, papers: MaskedPapers, count: int) -> Json:
    """Mean losses in nats over the first `count` papers, in all and for each entity type that was masked.

    The loss for each character is the one to compare between models whose vocabularies differ.
    """
    totals, characters = np.zeros((len(EntityType), 4)), 0
    for positions in divided(range(count), -(-count // PAPERS_AT_ONCE)):
        batch = papers.batch(positions)
        labels, types = batch.labels.cpu().numpy(), batch.inputs.types[batch.masked].cpu().numpy()
        losses = (model(batch).cpu().numpy(), -unigram.overall[labels], -unigram.typed[types, labels])
        np.add.at(totals, types, np.column_stack([np.ones(len(labels)), *losses]))
        characters += int(papers.speller.characters[labels].sum())
    by_type = {kind.name.lower(): _means(totals[kind]) for kind in EntityType if totals[kind, 0]}
    comparable = round(float(totals[:, 1].sum()) / max(1, characters), 5)
    return {**_means(totals.sum(axis=0)), "nats_per_character": comparable, "by_type": by_type}


def _means(totals: np.ndarray) -> Json:
    model, unigram, typed = (round(float(total / totals[0]), 4) for total in totals[1:])
    return {
        "masked_tokens": int(totals[0]),
        "validation_loss": model,
        "unigram_loss": unigram,
        "typed_unigram_loss": typed,
    }
