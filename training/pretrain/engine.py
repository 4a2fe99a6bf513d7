"""Train the model with DeepSpeed. All the code that is specific to DeepSpeed is in this module."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import deepspeed
import torch
from torch import Tensor, nn
from torch._dynamo.exc import TorchDynamoException

from oag.training.data.adapter_batches import AdapterBatch
from oag.training.data.batches import MaskedBatch, pack
from oag.training.data.spans import Span
from oag.training.data.text_vectors import TextVectors
from oag.training.model.model import OagBert
from oag.training.model.papers import EntityType
from oag.training.pretrain.auto import MAX_CACHED_TEXTS
from oag.training.pretrain.checkpoints import Checkpoint, Tensors
from oag.training.pretrain.job import Job
from oag.training.pretrain.loader import Batch

MOMENTS = ("exp_avg", "exp_avg_sq")
"""The keys of Adam's state for each parameter."""
WEIGHT_DECAY = 0.01
GPU_CACHED_TEXTS = 2**17
MAX_BUCKET_SIZE = 50_000_000
"""The most gradient values to reduce at once. DeepSpeed's default reserves 2 GB, whatever the model's size."""


class LossModule(nn.Module):
    """The module that DeepSpeed wraps. Its forward pass returns a batch's losses.

    Its children are the parts to train. The encoder below an adapter is not among them, so DeepSpeed leaves it alone.
    """

    def __init__(self, model: OagBert, cached_texts: int) -> None:
        super().__init__()
        self.trained = nn.ModuleList([model.adapter, model.head] if model.adapter else [model])
        model.eval().requires_grad_(False)
        self.trained.train().requires_grad_(True)
        self._uses = (model, TextVectors(model, cached_texts))  # Within a tuple, the model does not become a child.

    def forward(self, batch: Batch) -> Tensor:
        model, text_vectors = self._uses
        return (
            batch.losses(model, text_vectors(batch.texts)) if isinstance(batch, AdapterBatch) else batch.losses(model)
        )


class Engine:
    """A model and its optimiser under DeepSpeed. Every rank must make the same calls in the same order.

    The weights and Adam's state stay in fp32, even when the computation is in bf16.
    """

    def __init__(self, checkpoint: Checkpoint, job: Job, device: torch.device, report: Callable[[str], None]) -> None:
        self._job, self._device = job, device
        model = checkpoint.model().to(device)
        module = LossModule(model, GPU_CACHED_TEXTS if job.on_gpu else MAX_CACHED_TEXTS)
        self._trained = {name: param for name, param in model.named_parameters() if param.requires_grad}
        self._frozen = {name: value for name, value in model.state_dict().items() if name not in self._trained}
        self._accumulation_steps = max(job.micro_batches.values())
        matrices = [param for param in module.parameters() if param.ndim > 1]
        vectors = [param for param in module.parameters() if param.ndim <= 1]
        groups = [{"params": matrices, "weight_decay": WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0.0}]
        self._adam = torch.optim.AdamW(groups, 0.0, betas=(0.9, 0.98), eps=1e-6, fused=True)
        bucket = min(MAX_BUCKET_SIZE, sum(param.numel() for param in module.parameters()))
        micro_batches = job.world_size * self._accumulation_steps
        config = {
            "train_micro_batch_size_per_gpu": math.ceil(checkpoint.schedule.batch_size / micro_batches),
            "gradient_accumulation_steps": self._accumulation_steps,
            "gradient_clipping": 1.0,
            "timers": {"throughput": {"enabled": False}},  # It would wait for the GPU twice in each micro-batch.
            "zero_optimization": {"stage": job.zero_stage, "reduce_bucket_size": bucket},
            "torch_autocast": {"enabled": job.bf16, "dtype": "bfloat16", "lower_precision_safe_modules": []},
        }
        # DeepSpeed would compile this operator on first use, which needs a C++ compiler, and has no setting against it.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        self._engine = deepspeed.initialize(model=module, optimizer=self._adam, config=config)[0]
        if job.zero_stage == 3 and not model.adapter:  # The head uses the token embeddings, which another module owns.
            deepspeed.zero.register_external_parameter(module, model.embeddings.tokens.weight)
        if job.zero_stage in (1, 2):
            # DeepSpeed looks for Adam's state once, after the first group's first step, and would miss the second's.
            for partition in (param for group in self._adam.param_groups for param in group["params"]):
                moments = {moment: partition.detach() * 0 for moment in MOMENTS}
                self._adam.state[partition] = {"step": partition.new_zeros(()), **moments}
        if job.compiles:
            warning = "training in eager mode, which is slower, since the model could not be compiled"
            compile_model(model, None if job.must_compile else lambda cause: report(f"{warning}: {cause}"))

    @property
    def has_skipped_step(self) -> bool:
        """Whether ZeRO has skipped a step, as it silently does when the gradients are not finite."""
        return bool(self._engine.skipped_steps)

    def set_rate(self, rate: float) -> None:
        """Set the learning rate."""
        for group in self._adam.param_groups:
            group["lr"] = rate

    def train_batch(self, batch: Batch, weight: float, ends_step: bool) -> Tensor:
        """Accumulate one micro-batch's gradients, and update the weights if it ends the step.

        Each loss is multiplied by `weight` in the gradient. Return the unweighted losses.
        """
        self._engine.set_gradient_accumulation_boundary(ends_step)  # The number of micro-batches varies by phase.
        losses: Tensor = self._engine(batch)
        total = batch.total(losses) if isinstance(batch, AdapterBatch) else losses.sum()
        # DeepSpeed averages over ranks and micro-batches. Scaling by their number turns that into a sum.
        self._engine.backward(total * (weight * self._job.world_size * self._accumulation_steps))
        self._engine.step()
        return losses.detach()

    def gather(self, is_receiver: bool, with_moments: bool) -> Tensors:
        """Gather whole tensors from all ranks. The receiver gets copies on the CPU, and the others get empty groups."""
        return {
            group: {name: value.detach().to("cpu", copy=True) for name, value in self._reassemble(group) if is_receiver}
            for group in (("weights", *MOMENTS) if with_moments else ("weights",))
        }

    def _reassemble(self, group: str) -> Iterator[tuple[str, Tensor]]:
        """Yield each parameter's name and whole tensor, gathered from all processes if ZeRO has partitioned it.

        `group` chooses the tensor: `weights`, or one of Adam's two moments.
        """
        if group == "weights":
            yield from self._frozen.items()
        for name, param in self._trained.items():
            if not self._job.zero_stage:
                yield name, param if group == "weights" else self._adam.state[param][group]
            elif group == "weights":
                yield name, deepspeed.utils.safe_get_full_fp32_param(param)
            else:
                yield name, deepspeed.utils.safe_get_full_optimizer_state(param, group)

    def restore(self, checkpoint: Checkpoint, adapter_batch: Batch | None) -> None:
        """Load Adam's state. It exists only after a step, so first take a dummy step at a learning rate of 0.

        For a model with an adapter, that step needs any `adapter_batch`.
        """
        zero = torch.zeros(1, dtype=torch.int64)
        batch = adapter_batch or MaskedBatch(pack([[Span(EntityType.TEXT, [0, 0])]]), masked=zero, labels=zero)
        self.train_batch(batch.to(self._device), 0.0, ends_step=True)
        for moment in MOMENTS:
            for name, param in self._trained.items():
                value = checkpoint.tensors[moment][name].to(self._device)
                if self._job.zero_stage:
                    deepspeed.utils.safe_set_full_optimizer_state(param, value, moment)
                else:
                    self._adam.state[param][moment].copy_(value)
        for state in self._adam.state.values():
            state["step"].fill_(checkpoint.progress.step)


def compile_model(model: OagBert, on_failure: Callable[[str], None] | None) -> None:
    """Compile everything but attention, which is already one fused kernel. The layers share their compiled code.

    Each method is compiled at its first call. If that fails, `on_failure` receives the cause and the whole model
    returns to eager mode. Without `on_failure`, the error is raised.
    """
    parts: list[tuple[nn.Module, str]] = [(model.embeddings, "forward"), (model, "token_losses")]
    parts += [(layer, name) for layer in model.layers for name in ("before_attention", "after_attention")]
    has_failed = False

    def call(compiled: Callable[..., Tensor], eager: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Call the compiled function. If compiling fails and `on_failure` is set, use the eager one from then on."""
        nonlocal has_failed
        if not has_failed:
            try:
                return compiled(*inputs)
            except TorchDynamoException as error:
                if on_failure is None:
                    raise
                has_failed = True
                on_failure(str(error).strip().splitlines()[0])
        return eager(*inputs)

    for module, name in parts:
        method = getattr(module, name)
        setattr(module, name, partial(call, torch.compile(method, dynamic=True), method))
