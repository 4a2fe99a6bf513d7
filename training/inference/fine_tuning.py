"""The training loop for everything except pre-training: classifiers, evaluations and the benchmarks' baselines."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from random import Random
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from oag.errors import InputError
from oag.progress import track
from oag.training.inference.options import check_range
from oag.training.inference.predictor import Predictor, chunks
from oag.training.pretrain.schedule import rate_factor

WARM_UP_SHARE = 0.1
BASE_RATE, BASE_WIDTH, MAX_RATE = 2e-5, 768, 1e-3
"""The default learning rate is `BASE_RATE` at `BASE_WIDTH`, and rises to at most `MAX_RATE` for narrower models."""
HEAD_RATE = 3e-3
"""The lowest learning rate for the new head, which starts from random weights."""
T = TypeVar("T")


@dataclass(frozen=True)
class TuningConfig:
    """The hyperparameters of fine-tuning an OAG-BERT."""

    epochs: int = 5
    learning_rate: float | None = None
    """The default is the OAG-BERT paper's rate for a model of its width, and higher for a narrower model."""
    batch_size: int = 32
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("the number of epochs", self.epochs, 1, 1000)
        check_range("the learning rate", BASE_RATE if self.learning_rate is None else self.learning_rate, 1e-9, 1)
        check_range("the batch size", self.batch_size, 1)
        check_range("the seed", self.seed, 0, 2**32 - 1)


def copy_predictor(predictor: Predictor) -> Predictor:
    """Return a predictor with its own copy of the weights, which can be fine-tuned without changing the original."""
    return Predictor(deepcopy(predictor.model), predictor.tokenizer, predictor.text_only)


def train_epochs(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    losses: Callable[[], Iterable[Tensor]],
    score: Callable[[], float] | None,
    epochs: int,
    steps: int | None = None,
    warm_up: float = 0,
    *,
    every: int = 1,
    patience: float = math.inf,
    keep_earliest: bool = False,
) -> None:
    """Train `model` in place, and leave it in evaluation mode with the weights that had the highest `score`.

    `losses` yields one epoch's batch losses, of which there are `steps`. Given a number of `warm_up` steps, the
    learning rate rises and then decays linearly, and gradients are clipped, as in BERT. Otherwise it is constant.

    `score` is called after each `every` epochs and after the last epoch. Training stops early after `patience` calls
    without an improvement. Of equal scores the latest wins, unless `keep_earliest` is set.
    """
    total, rate = epochs * (steps or 0), optimiser.defaults["lr"]
    schedule = LambdaLR(optimiser, lambda step: rate_factor(step, total, warm_up) if warm_up else 1)
    best_score, best_weights, stale_checks = -math.inf, None, 0
    for epoch in track(range(1, epochs + 1), "epochs", epochs):
        model.train()
        for loss in track(losses(), f"steps of epoch {epoch}", steps):
            if not loss.isfinite():
                raise InputError(f"training diverged at a learning rate of {rate:g}: set a lower one")
            loss.backward()
            if warm_up:
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        model.eval()
        if score and (epoch % every == 0 or epoch == epochs):
            with torch.no_grad():
                value = score()
            stale_checks = 0 if value > best_score else stale_checks + 1
            if value > best_score or (value == best_score and not keep_earliest):
                best_score, best_weights = value, deepcopy(model.state_dict())
            if stale_checks >= patience:
                break
    if best_weights:
        model.load_state_dict(best_weights)


def fine_tune(
    predictor: Predictor,
    head: nn.Module,
    examples: Sequence[T],
    loss_of: Callable[[list[T]], Tensor],
    score: Callable[[], float],
    tuning: TuningConfig,
) -> None:
    """Fine-tune the predictor's model and a new `head` in place, and keep the epoch with the highest `score`."""
    rate = tuning.learning_rate or min(MAX_RATE, BASE_RATE * (BASE_WIDTH / predictor.width) ** 3)
    optimiser = torch.optim.AdamW(predictor.model.parameters(), rate, fused=True)
    optimiser.add_param_group({"params": head.parameters(), "lr": max(rate, HEAD_RATE)})
    random, steps = Random(tuning.seed), math.ceil(len(examples) / tuning.batch_size)

    def losses() -> Iterator[Tensor]:
        """Shuffle the examples, and yield the loss of each batch of one epoch."""
        for batch in chunks(random.sample(examples, len(examples)), tuning.batch_size):
            with bf16_autocast(predictor.device):
                loss = loss_of(batch)
            yield loss  # Outside autocast, which must not cover the backward pass.

    warm_up = max(1, round(WARM_UP_SHARE * (tuning.epochs * steps)))
    train_epochs(nn.ModuleList([predictor.model, head]), optimiser, losses, score, tuning.epochs, steps, warm_up)


def bf16_autocast(device: torch.device) -> torch.autocast:
    """Return a context that computes in bf16, if the device has native bf16 arithmetic."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast(device.type, torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16")))
