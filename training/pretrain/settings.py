"""The user's settings for pre-training and retraining, and the presets that supply their defaults."""

import math
import re
import sys
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Preset:
    """A model size with the schedule that suits it."""

    layers: int
    hidden_size: int
    heads: int
    vocabulary_size: int
    max_length: int
    short_length: int
    """The most tokens in an input of the short text phase."""
    dropout: float
    text_share: float
    """The share of the steps that train on text alone, before the entity phase."""
    steps: int
    batch_size: int
    micro_batch_tokens: int
    """The usual number of tokens that one rank processes at once. A larger share uses gradient accumulation."""
    learning_rate: float
    sample_papers: int
    """The number of training papers on which the vocabulary and the unigram baselines are fitted."""
    validation_papers: int
    """The number of papers to validate on. A smaller split is repeated with other masks."""


PRESETS = {
    "tiny": Preset(
        layers=2, hidden_size=128, heads=4, vocabulary_size=4096, max_length=128, short_length=64, dropout=0.0,
        text_share=0.1, steps=800, batch_size=16, micro_batch_tokens=8192, learning_rate=3e-3, sample_papers=20_000,
        validation_papers=1024,
    ),
    "mini": Preset(
        layers=4, hidden_size=256, heads=4, vocabulary_size=8192, max_length=256, short_length=128, dropout=0.0,
        text_share=0.1, steps=5_000, batch_size=32, micro_batch_tokens=16_384, learning_rate=1.5e-3,
        sample_papers=100_000, validation_papers=2048,
    ),
    "small": Preset(
        layers=6, hidden_size=512, heads=8, vocabulary_size=32_000, max_length=512, short_length=128, dropout=0.1,
        text_share=0.5, steps=20_000, batch_size=1024, micro_batch_tokens=65_536, learning_rate=1e-3,
        sample_papers=500_000, validation_papers=8192,
    ),
    "base": Preset(
        layers=12, hidden_size=768, heads=12, vocabulary_size=44_000, max_length=512, short_length=128, dropout=0.1,
        text_share=0.8, steps=20_000, batch_size=32_768, micro_batch_tokens=32_768, learning_rate=6e-4,
        sample_papers=1_000_000, validation_papers=16_384,
    ),
}  # fmt: skip
AUTO = "auto"
AUTO_VALIDATION_PAPERS = 2048
RECIPE = ("preset", "steps", "batch_size", "learning_rate", "seed", "text_share", "similarity_steps", "start")
"""The settings that decide what the model learns. The others concern hardware, and may change when a run resumes."""
OPTIONAL_RECIPE = ("minutes", "long_share")
"""Further such settings. They count only if they are set, so that stored recipes that lack them stay valid."""


@dataclass(frozen=True)
class PretrainSettings:
    """The `pretrain.*` settings."""

    preset: str = AUTO
    """`auto` adapts a pretrained encoder. `tiny`, `mini`, `small` and `base` (the paper's) train from scratch."""
    minutes: float = 0.0
    """The training time that `auto` plans for. 0 means 30 minutes on a CPU, and the whole corpus on GPUs."""
    steps: int = 0
    """The number of optimiser steps on text and entities. 0 uses the preset's, or fewer on a very small corpus."""
    batch_size: int = 0
    """The number of papers in one step, over all ranks. 0 uses the preset's, or fewer on a small corpus."""
    learning_rate: float = 0.0
    """The peak learning rate. 0 uses the preset's."""
    seed: int = 0
    """The seed for the initial weights, the order of the papers and the masks."""
    text_share: float | None = None
    """The share of the steps that train on text alone. The default is the preset's. Not for `auto`."""
    long_share: float = 0.1
    """The share of those text steps that use long inputs. Not for `auto`."""
    similarity_steps: int = 0
    """The number of steps of contrastive similarity tuning, after the other steps. Not for `auto`."""
    start: str = ""
    """A lake, a model's folder or a Hugging Face model's name, to start from in place of the preset's choice."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto`, `cpu` or `gpu`. `auto` uses the GPUs if there are any, and `gpu` fails if there are none."""
    ranks: int = 0
    """The number of training processes on each node. 0 means one for each GPU, or a single one on the CPU."""
    nodes: int = 1
    """The number of machines that train together."""
    address: str = ""
    """The HOST:PORT of the first node, to which the other nodes connect."""
    zero_stage: int | None = None
    """DeepSpeed's ZeRO stage, from 0 to 3. The default is 1, or 0 for a single rank."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto`, `bf16` or `fp32`. `auto` uses bf16 on a GPU that supports it."""
    compile: Literal["auto", "always", "never"] = "auto"
    """`auto`, `always` or `never`. `auto` tries torch.compile on a GPU below ZeRO stage 3, or else uses eager mode."""
    micro_batch_size: int = 0
    """The most papers that a rank processes at once. 0 takes as many as make up the preset's number of tokens."""
    loaders: int | None = None
    """The number of processes that prepare each rank's batches. The default is up to 4 on a GPU, and 0 on a CPU."""
    checkpoint_minutes: float = 15.0
    """The number of minutes between checkpoints."""

    def __post_init__(self) -> None:
        if self.preset not in (AUTO, *PRESETS):
            raise ValueError(f"preset must be one of {', '.join((AUTO, *PRESETS))}, not {self.preset!r}")
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be 0 or a positive number")
        for name, maximum in (("seed", 2**32 - 1), ("text_share", 1), ("long_share", 1), ("zero_stage", 3)):
            if (getattr(self, name) or 0) > maximum:
                raise ValueError(f"{name} must be at most {maximum}")
        if self.nodes < 1 or (self.nodes > 1 and not self.address):
            raise ValueError("nodes must be 1, or more with address=HOST:PORT, at which the others join this one")
        if self.address:
            parse_address(self.address)
        if self.nodes * max(1, self.ranks) > self.max_ranks:
            raise ValueError("ranks must not exceed batch_size: every rank needs a paper in every step")

    @property
    def is_auto(self) -> bool:
        return self.preset == AUTO

    @property
    def max_ranks(self) -> int:
        """The most ranks that can each get a paper in every step. `auto` grows its batch to suit any number."""
        return self.batch_size or (sys.maxsize if self.is_auto else PRESETS[self.preset].batch_size)

    @property
    def validation_papers(self) -> int:
        return AUTO_VALIDATION_PAPERS if self.is_auto else PRESETS[self.preset].validation_papers

    @property
    def recipe(self) -> dict[str, Any]:
        """The settings that decide what the model learns, by name. Hardware settings are left out."""
        changed = [name for name in OPTIONAL_RECIPE if getattr(self, name) != getattr(PretrainSettings, name)]
        return {name: getattr(self, name) for name in (*RECIPE, *changed)}


def parse_address(address: str) -> tuple[str, int]:
    """Parse HOST:PORT, or raise `ValueError`."""
    match = re.fullmatch(r"\s*([\w.-]+):(\d{1,5})\s*", address)
    if not match or not 0 < int(match[2]) < 2**16:
        raise ValueError(f"an address is HOST:PORT, such as node1:29500, not {address!r}")
    return match[1], int(match[2])


@dataclass(frozen=True)
class RetrainSettings:
    """The `retrain.*` settings, which control when a monthly run trains and promotes a model."""

    min_change: float = 0.01
    """A new model is trained when this share of the graph has changed since the current model's snapshot."""
    from_current: bool = True
    """Whether to continue from the model of an earlier snapshot, and keep its vocabulary."""
    promote: Literal["no-worse", "always", "never"] = "no-worse"
    """When a new model becomes current: `no-worse` (than its baselines, on validation data), `always` or `never`."""

    def __post_init__(self) -> None:
        if not 0 <= self.min_change <= 1:
            raise ValueError("min_change must be between 0 and 1")
