"""How well a run is going: its losses, its speed, and how much of the hardware it uses."""

import time

import torch
from torch import Tensor

from oag.training.data.batches import KINDS, Batch, MaskedBatch
from oag.training.model.model import ModelConfig, sent

LOSSES, COUNTS = slice(0, len(KINDS)), slice(len(KINDS), 2 * len(KINDS))
TOKENS, OPERATIONS, WAITED = range(2 * len(KINDS), 2 * len(KINDS) + 3)
SUMS = WAITED + 1
"""A tally is this many numbers, each of which adds up over parts, ranks and steps."""


def tally(batch: Batch, losses: Tensor, config: ModelConfig, waited: float) -> Tensor:
    """Without waiting for the GPU."""
    by_kind = torch.zeros(2, len(KINDS), device=losses.device)
    by_kind.index_add_(1, batch.kinds, torch.stack([losses, torch.ones_like(losses)]))
    work = torch.tensor([batch.tokens, operations(batch, config), waited], dtype=torch.float64)
    return torch.cat([by_kind.flatten().double(), sent(work, losses.device)])


def operations(batch: Batch, config: ModelConfig) -> float:
    """Floating-point operations in the matrix products that are carried out, forwards and backwards."""
    width, layers, tokens = config.hidden_size, config.num_hidden_layers, len(batch.inputs.tokens)
    scored = len(batch.masked) if isinstance(batch, MaskedBatch) else 0
    projected = layers * tokens * 3 * width
    finished = ((layers - 1) * tokens + (scored or tokens)) * (width + 2 * config.intermediate_size)
    attended = layers * 2 * sum(length**2 for length in batch.inputs.lengths)
    return 6.0 * width * (projected + finished + attended + scored * (width + config.vocab_size))


def peak_speed(device: torch.device, bf16: bool) -> float:
    """Operations a second in one large matrix product, at the best of a few tries."""
    size = 8192 if device.type == "cuda" else 768
    square = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    times = []
    for _ in range(6):
        started = time.perf_counter()
        (square @ square)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def figures(sums: Tensor, seconds: float, ranks: int, peak: float) -> dict[str, float]:
    """By their names in TensorBoard."""
    losses, counts = sums[LOSSES].tolist(), sums[COUNTS].tolist()
    return {
        "loss/all": sum(losses) / max(1, sum(counts)),
        **{f"loss/{kind}": loss / count for kind, loss, count in zip(KINDS, losses, counts, strict=True) if count},
        "speed/tokens_per_second": float(sums[TOKENS]) / seconds,
        "speed/utilisation": float(sums[OPERATIONS]) / (seconds * ranks * peak),
        "speed/waiting_for_data": float(sums[WAITED]) / (seconds * ranks),
    }
