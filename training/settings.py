"""What a user may set about pre-training, and the presets that fill in the rest."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Preset:
    """A model size with the schedule that suits it."""

    layers: int
    hidden_size: int
    heads: int
    vocabulary_size: int
    max_length: int
    dropout: float
    steps: int
    batch_size: int
    micro_batch_size: int
    """The most papers that one rank holds at once. A larger share of the batch is accumulated."""
    learning_rate: float
    sample_papers: int
    """Training papers that the vocabulary and the unigram models are fitted on."""
    validation_papers: int
    """Masked papers that are scored. A smaller split is gone through again with other masks."""


PRESETS = {
    "tiny": Preset(
        layers=2, hidden_size=128, heads=4, vocabulary_size=4096, max_length=128, dropout=0.0, steps=800,
        batch_size=16, micro_batch_size=64, learning_rate=3e-3, sample_papers=20_000, validation_papers=1024,
    ),
    "base": Preset(
        layers=12, hidden_size=768, heads=12, vocabulary_size=44_000, max_length=512, dropout=0.1, steps=20_000,
        batch_size=32_768, micro_batch_size=32, learning_rate=6e-4, sample_papers=1_000_000, validation_papers=16_384,
    ),
}  # fmt: skip


@dataclass(frozen=True)
class PretrainSettings:
    preset: str = "tiny"
    """The model's size and schedule: `tiny` suits a laptop, and `base` is the paper's size."""
    steps: int = 0
    """Optimiser steps. 0 takes the preset's, or fewer where those would go over a small corpus too often."""
    batch_size: int = 0
    """Papers in one step, over all ranks. 0 takes the preset's."""
    learning_rate: float = 0.0
    """The peak learning rate. 0 takes the preset's."""
    ranks: int = 0
    """Training processes. 0 is one for each GPU, or a single one where there is no GPU."""
    seed: int = 0
    """Decides the first weights, the order of the papers and the masks."""

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}, not {self.preset!r}")
        for name in ("steps", "batch_size", "learning_rate", "ranks", "seed"):
            if not 0 <= getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be 0 or a positive number")
        if self.seed >= 2**32:
            raise ValueError("seed must be below 2^32")
        if self.ranks > (self.batch_size or PRESETS[self.preset].batch_size):
            raise ValueError("ranks must not exceed batch_size: every rank needs a paper in every step")


@dataclass(frozen=True)
class RetrainSettings:
    min_change: float = 0.01
    """The share of the graph that must have changed since the current model's snapshot."""
    from_current: bool = True
    """Whether to continue from an earlier snapshot's model, with its vocabulary."""
    promote: Literal["no-worse", "always", "never"] = "no-worse"
    """When a new model becomes the current one."""

    def __post_init__(self) -> None:
        if not 0 <= self.min_change <= 1:
            raise ValueError("min_change must be between 0 and 1")
