"""Run a model without gradients: in batches of a bounded number of tokens, with the fastest kernels of the device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

TOKENS_PER_BATCH = {"cpu": 2**12, "cuda": 2**15}


class _OneDnn(TorchFunctionMode):
    """Runs linear layers with oneDNN. For fp32, torch's default is MKL, which is half as fast on AMD processors."""

    def __torch_function__(self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear and len(args) == 3 and len(args[0]) and not torch.is_autocast_enabled("cpu"):
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **kwargs or {})


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """Enter inference mode, with the faster matrix kernel on a CPU."""
    has_one_dnn = device.type == "cpu" and torch.backends.mkldnn.is_available()
    with torch.inference_mode(), _OneDnn() if has_one_dnn else nullcontext():
        yield


def batches_by_length(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    """Group the inputs' indices into batches, sorted by length, since equal lengths share an attention call."""
    batch, tokens = list[int](), 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and tokens + lengths[index] > TOKENS_PER_BATCH[device.type]:
            yield batch
            batch, tokens = [], 0
        batch.append(index)
        tokens += lengths[index]
    if batch:
        yield batch
