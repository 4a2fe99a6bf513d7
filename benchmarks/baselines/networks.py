"""The training loop of the neural methods."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from oag.benchmarks.baselines.dataset import Exam
from oag.errors import InputError
from oag.progress import counted
from oag.training.inference.fitting import is_quick_in_bf16
from oag.training.pretrain.schedule import trapezium

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(values: Any, kind: torch.dtype = torch.float32) -> Tensor:
    return torch.as_tensor(np.asarray(values), dtype=kind, device=DEVICE)


def mixed_precision() -> AbstractContextManager[Any]:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=is_quick_in_bf16(DEVICE))


def shuffled(count: int, size: int) -> Iterator[list[int]]:
    return (batch.tolist() for batch in torch.randperm(count).split(size))


def train(
    model: nn.Module,
    losses: Callable[[], Iterable[Tensor]],
    exam: Exam,
    score: Callable[[], float],
    epochs: int,
    rate: float,
    *,
    every: int = 1,
    patience: int = 5,
    decay: float = 0.01,
    steps: int | None = None,
) -> None:
    """`losses` gives one epoch's. The weights that `score` best are kept, if the set has validation rows to score.

    Given the `steps` in an epoch, the rate warms up and falls, and gradients are clipped, as a transformer needs.
    """
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True)
    total = (steps or 0) * epochs
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: trapezium(step, total, total / 10) if total else 1
    )
    best, kept, waited = -np.inf, None, 0
    for epoch in counted(range(1, epochs + 1), "epochs", epochs):
        model.train()
        for loss in counted(losses(), f"steps of epoch {epoch}", steps):
            if not loss.isfinite():
                raise InputError(f"training diverged at a rate of {rate:g}: set a lower one")
            loss.backward()
            if steps:
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        model.eval()
        if exam.valid and (epoch % every == 0 or epoch == epochs):
            with torch.no_grad():
                found = score()
            waited = 0 if found > best else waited + 1
            if found >= best:
                best, kept = found, deepcopy(model.state_dict())
            if waited >= patience:
                break
    if kept:
        model.load_state_dict(kept)
