"""Prepare the first checkpoint of the `auto` recipe: a pretrained encoder, with a new or an earlier month's adapter."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location
from oag.progress import info, step, track
from oag.training.data.batches import pack
from oag.training.data.shards import RowStream
from oag.training.data.spans import PaperTokenizer, Span
from oag.training.data.unigram import Unigram
from oag.training.model.adapter import number_spans, span_keys
from oag.training.model.initialisation import initial_adapter
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType, Paper, kind_names
from oag.training.model.pretrained import DownloadError, load_pretrained
from oag.training.pretrain import auto
from oag.training.pretrain.adapter_objective import COLUMNS, MAX_NAMES
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.hardware import Hardware
from oag.training.pretrain.settings import PretrainSettings

ADAPTER_SIZE, ADAPTER_LAYERS = 128, 2
MAX_NAME_EMBEDDINGS = {False: 2**16, True: 2**20}
"""By whether the run is on GPUs. Every step updates the whole table, so its size limits the speed."""
PAIRS_PER_NAME_EMBEDDING = 2
"""Names are counted in up to this many pairs for each row of the table."""
Names = Counter[tuple[EntityType, str]]
SamplePairs = Callable[[int], Location]
"""A function that writes up to a given number of training pairs, and returns their folder."""


def first_adapter_checkpoint(
    papers: RowStream,
    settings: PretrainSettings,
    hardware: Hardware,
    origin: Json,
    sample_pairs: SamplePairs,
    earlier: Location | None,
) -> Checkpoint:
    """Return the checkpoint of step 0. With `earlier`, the model in that folder is trained further."""
    if settings.similarity_steps or settings.text_share is not None:
        info("  pretrain.similarity_steps and text_share are ignored: `auto` has one phase, which includes similarity")
    model, tokenizer = _load_start(str(earlier or settings.start), hardware, settings.seed)
    paper_tokenizer = PaperTokenizer(tokenizer, min(auto.MAX_LENGTH, model.config.max_position_embeddings))
    budget = auto.plan_budget(settings, hardware, model.config, papers, paper_tokenizer)
    pairs, max_names = RowStream(sample_pairs(budget.distinct_pairs), COLUMNS, 0), MAX_NAME_EMBEDDINGS[hardware.on_gpu]
    with step("choosing the names that get an embedding"):
        names = _count_names(pairs, PAIRS_PER_NAME_EMBEDDING * max_names)
        counts = np.zeros((len(EntityType), model.config.vocab_size), np.int64)
        for (kind, name), count in names.items():
            np.add.at(counts[kind], paper_tokenizer.name_tokens(name), count)
        keys = name_keys([name for name, count in names.most_common(max_names) if count > 1], paper_tokenizer)
    kinds = {
        *kind_names(bool(row.any()) for row in counts),
        *(model.config.entity_kinds or () if model.adapter else ()),
    }
    model = _with_adapter(model, keys, max_names, torch.from_numpy(Unigram(counts).overall), paper_tokenizer, settings)
    config = replace(model.config, entity_kinds=sorted(kinds))
    schedule = auto.plan_adapter_schedule(settings, hardware, config, budget, pairs.size, bool(earlier))
    info(f"  the recipe: {pairs.size:,} pairs of related papers, {budget.abstract_share:.0%} of their abstracts")
    return Checkpoint(config, tokenizer, schedule, counts, origin, {"weights": model.state_dict()})


def default_encoder(hardware: Hardware) -> str:
    return auto.GPU_ENCODER if hardware.on_gpu else auto.CPU_ENCODER


def _load_start(start: str, hardware: Hardware, seed: int) -> tuple[OagBert, Tokenizer]:
    """Load the model to start from: `start`, or else the encoder that suits the hardware."""
    name = start or default_encoder(hardware)
    try:
        with step(f"loading {name}"):
            model, tokenizer = load_pretrained(name, seed)
    except DownloadError:
        if start:
            raise
        raise InputError(
            f"pretrain.preset=auto starts from {name}, which could not be downloaded. On a machine with a network, run "
            f"`hf download {name} --local-dir DIR`, then copy DIR here and set pretrain.start=DIR"
        ) from None
    if model.get_input_embeddings().embedding_dim != model.config.hidden_size:
        raise InputError(f"pretrain.start: the token embeddings of {name} must be as wide as its layers")
    return model, tokenizer


def _count_names(pairs: RowStream, max_pairs: int) -> Names:
    """Count the entities of the first papers of a sample of the pairs."""
    names: Names = Counter()
    for row in track(pairs.sample(max_pairs), "pairs", min(pairs.size, max_pairs)):
        entities = Paper.from_row(row["paper"]).entities
        names.update((kind, name) for kind, group in entities.items() for name in group[:MAX_NAMES])
        names.update([(EntityType.AUTHOR, row["shared_author"])] if row["shared_author"] else [])
    return names


def name_keys(names: list[tuple[EntityType, str]], tokenizer: PaperTokenizer) -> Tensor:
    """Return the hash by which the adapter recognises each name."""
    spans = [[Span(kind, tokens)] for kind, name in names if (tokens := tokenizer.name_tokens(name))]
    if not spans:
        return torch.zeros(1, dtype=torch.int64)  # The table cannot be empty.
    numbers, is_first = number_spans(inputs := pack(spans))
    return span_keys(inputs, numbers)[is_first]


def _with_adapter(
    start: OagBert,
    keys: Tensor,
    max_names: int,
    log_frequencies: Tensor,
    tokenizer: PaperTokenizer,
    settings: PretrainSettings,
) -> OagBert:
    """Return a model with the start's encoder, and with embeddings for the names that have these `keys`.

    If the start has an adapter, that is kept too, with as many of its other names as fit in `max_names`.
    """
    weights, config = start.state_dict(), start.config
    if start.adapter:
        others = start.adapter.name_keys[~torch.isin(start.adapter.name_keys, keys)]
        keys = torch.cat([keys, others])[:max_names]
    else:
        weights = {name: value for name, value in weights.items() if not name.startswith("head.")}
        config = replace(config, adapter_size=ADAPTER_SIZE, adapter_layers=ADAPTER_LAYERS, has_token_head=True)
    keys = keys.unique()  # This also sorts them.
    config = replace(config, name_vocab_size=len(keys), mask_token_id=tokenizer.mask)
    model = initial_adapter(config, log_frequencies, settings.seed)
    names = torch.zeros(len(keys), config.adapter_size)
    if start.adapter:
        old_keys = start.adapter.name_keys
        names[torch.isin(keys, old_keys)] = weights["adapter.names.weight"][torch.isin(old_keys, keys)]
    model.load_state_dict(model.state_dict() | weights | {"adapter.name_keys": keys, "adapter.names.weight": names})
    return model
