"""Plan the `auto` recipe: how much of the corpus to read, and in what steps, for the hardware and the time allowed.

The plan uses fixed estimates of speed, not measurements, so the same machine and corpus always give the same model.
"""

import math
from dataclasses import dataclass

from oag.training.data.shards import RowStream
from oag.training.data.spans import PaperTokenizer
from oag.training.model.layers import ModelConfig
from oag.training.model.papers import Paper
from oag.training.pretrain.hardware import MAX_ADAPTER_MICRO_BATCH, Hardware
from oag.training.pretrain.schedule import NO_STEPS, Schedule, peak_rate
from oag.training.pretrain.settings import PretrainSettings

CPU_ENCODER, GPU_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"
CPU_MINUTES = 30
CORE_FLOPS, GPU_FLOPS = 55e9, 100e12
"""The encoder's speed on one core, as measured, and on one GPU, as assumed."""
CORE_PAIRS_PER_SECOND, GPU_PAIRS_PER_SECOND = 600, 5000
"""The adapter's speed, likewise."""
MAX_USEFUL_CORES = 4
"""More cores do not speed up the adapter, because one core prepares its batches."""
ENCODER_SHARE = 0.3
"""The share of a CPU's time in which the encoder reads texts. It reads each once, and its vector is then cached."""
MAX_TITLE_SHARE = 0.75
"""The most of the encoder's time that goes to titles. The rest goes to abstracts."""
MAX_CACHED_TEXTS = 2**20
MIN_GPU_PAIRS = 2_000_000
MAX_EPOCHS, MAX_CONTINUED_EPOCHS = 6, 2
MIN_STEPS, MIN_BATCH_SIZE, CPU_BATCH_SIZE = 1000, 32, 512
"""A small corpus shrinks the batch to keep `MIN_STEPS` steps, until the batch is `MIN_BATCH_SIZE`."""
MAX_LENGTH = 256
SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class Budget:
    """How much a run can read."""

    distinct_pairs: int
    total_pairs: int
    """The number of pairs in all steps together, with repeats."""
    abstract_share: float


def plan_budget(
    settings: PretrainSettings, hardware: Hardware, config: ModelConfig, papers: RowStream, tokenizer: PaperTokenizer
) -> Budget:
    """Decide how many pairs of papers to train on, and how many of their abstracts to read."""
    sample = list(papers.sample(SAMPLE_SIZE))
    title, whole = (
        sum(len(tokenizer.spans(Paper(text, {}))[0].tokens) for text in texts) / len(sample)
        for texts in ([row["title"] or "" for row in sample], [Paper.from_row(row).text for row in sample])
    )
    token_flops = (
        2 * config.num_hidden_layers * config.hidden_size * (4 * config.hidden_size + 2 * config.intermediate_size)
    )
    if hardware.on_gpu:
        pair_seconds = (2 * whole * token_flops / GPU_FLOPS + 1 / GPU_PAIRS_PER_SECOND) / hardware.world_size
        total = int(min(max(papers.size, MIN_GPU_PAIRS), 60 * (settings.minutes or math.inf) / pair_seconds))
        return Budget(max(2, total), total, 1.0)
    seconds, cores = 60 * (settings.minutes or CPU_MINUTES), hardware.cores
    total = int((1 - ENCODER_SHARE) * seconds * CORE_PAIRS_PER_SECOND * min(cores, MAX_USEFUL_CORES) * hardware.nodes)
    tokens = ENCODER_SHARE * seconds * CORE_FLOPS * cores / token_flops
    titles = min(papers.size, MAX_CACHED_TEXTS // 2, int(MAX_TITLE_SHARE * tokens / title))
    abstract_share = min(1.0, (tokens - titles * title) / max(1.0, titles * (whole - title)))
    # The pairs of a corpus that is read whole share their papers. In a sample, each pair brings two new ones.
    return Budget(max(2, total if titles == papers.size else min(total, titles // 2)), total, round(abstract_share, 3))


def plan_adapter_schedule(
    settings: PretrainSettings, hardware: Hardware, config: ModelConfig, budget: Budget, pairs: int, continues: bool
) -> Schedule:
    """Choose the batch size and the steps, given the number of distinct `pairs` that the corpus provided."""
    total = min(budget.total_pairs, (MAX_CONTINUED_EPOCHS if continues else MAX_EPOCHS) * pairs)
    largest = MAX_ADAPTER_MICRO_BATCH * hardware.world_size if hardware.on_gpu else CPU_BATCH_SIZE
    batch_size = min(largest, pairs, max(MIN_BATCH_SIZE, total // MIN_STEPS))
    batch_size = settings.batch_size or max(batch_size, hardware.world_size)
    steps = {"adapter": settings.steps or max(1, total // batch_size), **NO_STEPS}
    length, rate = min(MAX_LENGTH, config.max_position_embeddings), peak_rate(settings, config, batch_size)
    return Schedule(steps, length, length, batch_size, rate, settings.seed, budget.abstract_share)
