"""Prepare the first checkpoint of a preset that trains the whole network, from random weights or from a model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import torch

from oag.errors import InputError
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.progress import step, track
from oag.training.data.shards import Row, RowStream
from oag.training.data.spans import PaperTokenizer
from oag.training.data.unigram import Unigram, count_tokens
from oag.training.model import initialisation, pretrained, vocabulary
from oag.training.model.layers import ModelConfig
from oag.training.model.papers import Paper, kind_names
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.hardware import find_hardware
from oag.training.pretrain.schedule import plan_schedule
from oag.training.pretrain.settings import PRESETS, PretrainSettings


def first_checkpoint(
    papers: RowStream, passages: RowStream, settings: PretrainSettings, origin: Json, earlier: Location | None
) -> Checkpoint:
    """Return the checkpoint of step 0.

    The weights and vocabulary come from the model in `earlier` or from `settings.start`. Without either, they are new.
    """
    preset, start = PRESETS[settings.preset], str(earlier or settings.start)

    def sample(stream: RowStream, name: str) -> Iterator[Row]:
        """Return the preset's number of rows from the start of the stream, with progress shown under `name`."""
        return track(stream.sample(preset.sample_papers), name, min(stream.size, preset.sample_papers))

    with step(f"continuing from {start}" if start else "training the vocabulary"):
        if start:
            model, tokenizer = pretrained.load_pretrained(start, settings.seed)
            if model.adapter or model.external:
                raise InputError(f"pretrain.start: {start} is not a plain BERT, so it needs pretrain.preset=auto")
        else:
            texts = map(_passage_to_paper, sample(passages, "passages"))
            corpus = chain(map(Paper.from_row, sample(papers, "papers")), texts)
            model, tokenizer = None, vocabulary.train_tokenizer(corpus, preset.vocabulary_size)
        paper_tokenizer = PaperTokenizer(tokenizer, preset.max_length)
        counts = count_tokens(map(Paper.from_row, sample(papers, "papers")), paper_tokenizer)
        if model is None:
            shape = (preset.hidden_size, preset.layers, preset.heads, 4 * preset.hidden_size, preset.max_length)
            config = ModelConfig(tokenizer.get_vocab_size(), *shape, hidden_dropout_prob=preset.dropout)
            model = initialisation.initial_model(config, torch.from_numpy(Unigram(counts).overall), settings.seed)
    model.pooler = None  # No objective trains the pooler, so it would no longer match the layers below it.
    config = replace(model.config, has_pooler=False, pooling="mean", has_token_head=True)
    ranks = find_hardware(settings).world_size
    schedule = plan_schedule(settings, config, papers.size, passages.size, bool(earlier), ranks)
    if schedule.steps["entities"]:
        config = replace(
            config, entity_kinds=sorted({*kind_names(bool(row.any()) for row in counts), *(config.entity_kinds or ())})
        )
    return Checkpoint(config, tokenizer, schedule, counts, origin, {"weights": model.state_dict()})


def _passage_to_paper(passage: Row) -> Paper:
    """Read a passage of a full text as a paper, with its sentences as the abstract."""
    return Paper.from_row({**passage, "abstract": " ".join(passage["sentences"])})
