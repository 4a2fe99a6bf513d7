"""Fine-tuning a model with a new head, as in BERT: AdamW, a slanted triangular rate, and the best epoch kept."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from random import Random
from typing import TypeVar

import torch
from torch import Tensor, nn

from oag.errors import InputError
from oag.progress import counted
from oag.training.inference.options import within
from oag.training.inference.predictor import Reader, chunks
from oag.training.pretrain.schedule import trapezium

WARM_UP = 0.1
BASE_RATE, BASE_WIDTH, HIGHEST_RATE = 2e-5, 768, 1e-3
HEAD_RATE = 3e-3
T = TypeVar("T")


@dataclass(frozen=True)
class Tuning:
    epochs: int = 5
    learning_rate: float | None = None
    """By default the paper's for a model of its width, and higher for a narrower one."""
    batch_size: int = 32
    seed: int = 0

    def __post_init__(self) -> None:
        within("the number of epochs", self.epochs, 1, 1000)
        within("the learning rate", BASE_RATE if self.learning_rate is None else self.learning_rate, 1e-9, 1)
        within("the batch size", self.batch_size, 1)
        within("the seed", self.seed, 0, 2**32 - 1)


def copy_of(reader: Reader) -> Reader:
    return Reader(deepcopy(reader.model), reader.tokenizer, reader.flat)


def fit(
    reader: Reader,
    head: nn.Module,
    examples: Sequence[T],
    loss_of: Callable[[list[T]], Tensor],
    score: Callable[[], float],
    tuning: Tuning,
) -> None:
    """Trains the reader's model and `head` in place, and leaves them at the last epoch with the highest `score`."""
    rate = tuning.learning_rate or min(HIGHEST_RATE, BASE_RATE * (BASE_WIDTH / reader.width) ** 3)
    whole, random = nn.ModuleList([reader.model, head]), Random(tuning.seed)
    optimiser = torch.optim.AdamW(reader.model.parameters(), rate, fused=True)
    optimiser.add_param_group({"params": head.parameters(), "lr": max(rate, HEAD_RATE)})
    in_epoch = -(-len(examples) // tuning.batch_size)
    steps = tuning.epochs * in_epoch
    warm = max(1, round(WARM_UP * steps))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: trapezium(step, steps, warm))
    shuffled = (random.sample(examples, len(examples)) for _ in range(tuning.epochs))
    batches = (batch for epoch in shuffled for batch in chunks(epoch, tuning.batch_size))
    best, kept = -torch.inf, {}
    for step, batch in enumerate(counted(batches, "steps of fine-tuning", steps), 1):
        whole.train()
        with torch.autocast(reader.device.type, torch.bfloat16, enabled=is_quick_in_bf16(reader.device)):
            loss = loss_of(batch)
        if not loss.isfinite():
            raise InputError(f"fine-tuning diverged at a learning rate of {rate:g}: set a lower one")
        loss.backward()
        nn.utils.clip_grad_norm_(whole.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        whole.eval()
        if step % in_epoch == 0 and (found := score()) >= best:
            best, kept = found, deepcopy(whole.state_dict())
    whole.load_state_dict(kept)


def is_quick_in_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
