"""Resolve the hardware settings against this machine: the ranks, precision, compilation and micro-batches."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.training.pretrain.checkpoints import Checkpoint
from oag.training.pretrain.job import Job, pairs_folder
from oag.training.pretrain.loader import SAMPLE_SIZE, build_objectives
from oag.training.pretrain.settings import PRESETS, PretrainSettings

MAX_LOADERS = 4
MAX_ADAPTER_MICRO_BATCH = 4096
"""The most papers in an adapter's micro-batch. Each paper's negatives are the others of its micro-batch."""
MIN_ADAPTER_MICRO_BATCH = 256
"""By default, a small batch leaves some GPUs idle rather than give each fewer papers than this."""


@dataclass(frozen=True)
class Hardware:
    """The machines of a run."""

    nodes: int
    ranks: int
    """The number of ranks on each node."""
    on_gpu: bool
    cores: int
    """The number of cores on each node."""

    @property
    def world_size(self) -> int:
        return self.nodes * self.ranks


def find_hardware(settings: PretrainSettings) -> Hardware:
    """Return the hardware to train on, or raise `InputError` if the settings ask for what this machine lacks."""
    gpus = 0 if settings.device == "cpu" else torch.cuda.device_count()
    if settings.device == "gpu" and not gpus:
        raise InputError(f"pretrain.device is gpu, but torch {torch.__version__} finds no GPU")
    if gpus and settings.ranks > gpus:
        raise InputError(f"each rank needs a GPU: set pretrain.ranks to at most {gpus}, or set pretrain.device=cpu")
    if settings.compile == "always" and settings.zero_stage == 3:
        raise InputError("ZeRO stage 3 gathers weights in hooks that cannot be compiled: set pretrain.compile=auto")
    ranks = settings.ranks or min(gpus, settings.max_ranks // settings.nodes) or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Hardware(settings.nodes, ranks, bool(gpus), cores)


def plan_job(settings: PretrainSettings, state: Checkpoint, shards: Location, work: Location, events: Path) -> Job:
    """Decide how the run in `state` uses the hardware."""
    hardware, batch_size = find_hardware(settings), state.schedule.batch_size
    if state.config.adapter_size and not settings.ranks:
        useful_ranks = max(1, batch_size // hardware.nodes // MIN_ADAPTER_MICRO_BATCH)
        hardware = replace(hardware, ranks=min(hardware.ranks, useful_ranks))
    if hardware.world_size > batch_size:
        raise InputError(f"this run has {batch_size} papers in a step, so pretrain.ranks must not give more ranks")
    zero_stage = min(1, hardware.world_size - 1) if settings.zero_stage is None else settings.zero_stage
    has_bf16 = hardware.on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    compiles = hardware.on_gpu and zero_stage < 3 if settings.compile == "auto" else settings.compile == "always"
    spare_cores = min(MAX_LOADERS, max(1, hardware.cores // hardware.ranks - 1))
    sizes = _micro_batch_sizes(settings, state, shards, work)
    return Job(
        shards=str(shards.absolute()),
        work=str(work.absolute()),
        events=str(events.absolute()),
        nodes=hardware.nodes,
        ranks=hardware.ranks,
        on_gpu=hardware.on_gpu,
        zero_stage=zero_stage,
        bf16=has_bf16 if settings.precision == "auto" else settings.precision == "bf16",
        compiles=compiles and not state.config.adapter_size,  # An adapter's layers are too small to gain from it.
        must_compile=settings.compile == "always",
        micro_batches={phase: math.ceil(batch_size // hardware.world_size / size) for phase, size in sizes.items()},
        loaders=spare_cores * hardware.on_gpu if settings.loaders is None else settings.loaders,
        checkpoint_seconds=60 * settings.checkpoint_minutes,
        validation_papers=settings.validation_papers,
    )


def _micro_batch_sizes(
    settings: PretrainSettings, state: Checkpoint, shards: Location, work: Location
) -> dict[str, int]:
    """Return the number of papers in a micro-batch of each phase.

    By default, a micro-batch has about the preset's number of tokens, judged from a sample of the phase's rows.
    """
    if state.config.adapter_size:
        return {"adapter": settings.micro_batch_size or MAX_ADAPTER_MICRO_BATCH}
    sizes = {}
    for phase, objective in build_objectives(shards, pairs_folder(work, "train"), state.schedule, state.tokenizer):
        if settings.micro_batch_size:
            size = settings.micro_batch_size // (2 if phase == "similarity" else 1)  # Each paper brings its partner.
        else:
            size = (
                PRESETS[settings.preset].micro_batch_tokens * SAMPLE_SIZE // objective.batch(range(SAMPLE_SIZE)).tokens
            )
        sizes[phase] = max(1, size)
    return sizes
