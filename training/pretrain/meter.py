"""Measure a run's losses, its speed, and the share of the hardware's peak speed that it uses.

The measurements are kept in one vector of totals, which can be summed over micro-batches, ranks and steps.
"""

import time

import torch
from torch import Tensor

from oag.training.data.adapter_batches import AdapterBatch
from oag.training.data.batches import LOSS_KINDS, MaskedBatch
from oag.training.model.layers import ModelConfig, to_device
from oag.training.pretrain.loader import Batch

LOSSES, COUNTS = slice(0, len(LOSS_KINDS)), slice(len(LOSS_KINDS), 2 * len(LOSS_KINDS))
"""The slices of the totals that have the sum and the number of the losses of each kind."""
TOKENS, OPERATIONS, WAITED = range(2 * len(LOSS_KINDS), 2 * len(LOSS_KINDS) + 3)
"""The indices of the token count, the operation count, and the seconds spent waiting for data."""
TOTALS_SIZE = WAITED + 1


def batch_totals(batch: Batch, losses: Tensor, config: ModelConfig, waited: float) -> Tensor:
    """Return one micro-batch's measurements as a vector that can be summed, without waiting for the GPU.

    It has the summed losses of each kind, their counts, the tokens, the operations and the seconds waited for data.
    """
    by_kind = torch.zeros(2, len(LOSS_KINDS), device=losses.device)
    by_kind.index_add_(1, batch.kinds, torch.stack([losses, torch.ones_like(losses)]))
    work = torch.tensor([batch.tokens, count_flops(batch, config), waited], dtype=torch.float64)
    return torch.cat([by_kind.flatten().double(), to_device(work, losses.device)])


def count_flops(batch: Batch, config: ModelConfig) -> float:
    """Count the floating-point operations in a batch's matrix products, forwards and backwards."""
    if isinstance(batch, AdapterBatch):
        return 0.0  # The work depends on which texts are cached, so no utilisation is reported.
    width, layers, tokens = config.hidden_size, config.num_hidden_layers, len(batch.inputs.tokens)
    masked = len(batch.masked) if isinstance(batch, MaskedBatch) else 0
    qkv = layers * tokens * 3 * width
    # The output projection and the feed-forward block. In the last layer they run only on the masked tokens.
    after_attention = ((layers - 1) * tokens + (masked or tokens)) * (width + 2 * config.intermediate_size)
    attention = layers * 2 * sum(length**2 for length in batch.inputs.lengths)
    # A multiply-add is 2 operations, and the backward pass costs twice as much as the forward pass.
    return 6.0 * width * (qkv + after_attention + attention + masked * (width + config.vocab_size))


def peak_speed(device: torch.device, bf16: bool) -> float:
    """Measure the device's operations per second, as the best of a few large matrix products."""
    size = 8192 if device.type == "cuda" else 768
    square = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    times = []
    for _ in range(6):
        started = time.perf_counter()
        (square @ square)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def to_metrics(totals: Tensor, seconds: float, ranks: int, peak: float) -> dict[str, float]:
    """Convert summed `batch_totals` to mean losses and speeds, keyed by their names in TensorBoard.

    `peak` is the operations per second that one process can reach.
    """
    losses, counts = totals[LOSSES].tolist(), totals[COUNTS].tolist()
    utilisation = float(totals[OPERATIONS]) / (seconds * ranks * peak)
    return {
        "loss/all": sum(losses) / max(1, sum(counts)),
        **{f"loss/{kind}": loss / count for kind, loss, count in zip(LOSS_KINDS, losses, counts, strict=True) if count},
        "speed/tokens_per_second": float(totals[TOKENS]) / seconds,
        **({"speed/utilisation": utilisation} if utilisation else {}),
        "speed/waiting_for_data": float(totals[WAITED]) / (seconds * ranks),
    }
