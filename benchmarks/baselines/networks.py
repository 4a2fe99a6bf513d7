"""Helpers for the neural baselines: the device, tensors, batches and training."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oag.benchmarks.baselines.dataset import Dataset
from oag.training.inference.fine_tuning import bf16_autocast, train_epochs

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
    """Convert array-like values to a tensor on `DEVICE`."""
    return torch.as_tensor(np.asarray(values), dtype=dtype, device=DEVICE)


def mixed_precision() -> torch.autocast:
    """Return a context that computes in bf16, if the device is fast at it."""
    return bf16_autocast(DEVICE)


def random_batches(count: int, size: int) -> Iterator[list[int]]:
    """Split the indices below `count` into random batches of `size`."""
    return (batch.tolist() for batch in torch.randperm(count).split(size))


def train(
    model: nn.Module, losses: Callable[[], Iterable[Tensor]], dataset: Dataset, score: Callable[[], float], epochs: int,
    rate: float, *, every: int = 1, patience: int = 5, decay: float = 0.01, steps: int | None = None,
) -> None:  # fmt: skip
    """Train a baseline in place with AdamW, and keep the weights of the epoch with the best validation `score`.

    `train_epochs` explains the arguments, and `decay` is the weight decay. `score` is used only if the benchmark set
    has validation rows. Pass `steps`, the number of steps in an epoch, for a transformer: the learning rate then warms
    up and decays, and gradients are clipped.
    """
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True)
    validate = score if dataset.valid else None
    warm_up = (steps or 0) * epochs / 10
    train_epochs(model, optimiser, losses, validate, epochs, steps, warm_up, every=every, patience=patience)
