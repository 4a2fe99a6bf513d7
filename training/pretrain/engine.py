"""The model under DeepSpeed. All that is particular to DeepSpeed is here."""

from collections.abc import Callable, Iterator
from functools import partial

import deepspeed
import torch
from deepspeed import utils as fragments
from torch import Tensor, nn
from torch._dynamo.exc import TorchDynamoException

from oag.training.data.batches import Batch, MaskedBatch, pack
from oag.training.data.spans import Span
from oag.training.model.model import Layer, OagBert
from oag.training.model.papers import EntityType
from oag.training.pretrain.checkpoints import Checkpoint, Tensors
from oag.training.pretrain.job import Job

MOMENTS = ("exp_avg", "exp_avg_sq")
WEIGHT_DECAY = 0.01
BUCKET = 50_000_000
"""Gradients that are reduced at once. DeepSpeed's default reserves 2 GB for them, whatever the model's size."""


class Objective(nn.Module):
    def __init__(self, model: OagBert) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch) -> Tensor:
        return batch.losses(self.model)


class Engine:
    """Every rank must make the same calls. Weights and Adam's state stay in fp32 under bf16."""

    def __init__(self, checkpoint: Checkpoint, job: Job, device: torch.device, say: Callable[[str], None]) -> None:
        self._job, self._device = job, device
        self._model = model = checkpoint.model().to(device)
        groups = [
            {"params": [one for one in model.parameters() if (one.ndim > 1) == decays], "weight_decay": decay}
            for decays, decay in ((True, WEIGHT_DECAY), (False, 0.0))
        ]
        self._adam = torch.optim.AdamW(groups, 0.0, betas=(0.9, 0.98), eps=1e-6, fused=True)
        bucket = min(BUCKET, sum(one.numel() for one in model.parameters()))
        config = {
            "train_micro_batch_size_per_gpu": -(-checkpoint.schedule.batch_size // (job.world * job.accumulated)),
            "gradient_accumulation_steps": job.accumulated,
            "gradient_clipping": 1.0,
            "timers": {"throughput": {"enabled": False}},  # It would wait for the GPU twice in each part.
            "zero_optimization": {"stage": job.zero_stage, "reduce_bucket_size": bucket},
            "torch_autocast": {"enabled": job.bf16, "dtype": "bfloat16", "lower_precision_safe_modules": []},
        }
        # DeepSpeed would compile this operator on first use, which needs a C++ compiler, and has no setting against it.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        objective = Objective(model)
        self._engine = deepspeed.initialize(model=objective, optimizer=self._adam, config=config)[0]
        if job.zero_stage == 3:  # The head uses the token embeddings, which another module owns.
            deepspeed.zero.register_external_parameter(objective, model.embeddings.tokens.weight)
        if job.zero_stage in (1, 2):
            # DeepSpeed looks for Adam's state once, after the first group's first step, and would miss the second's.
            for share in (one for group in self._adam.param_groups for one in group["params"]):
                self._adam.state[share] = {
                    "step": share.new_zeros(()),
                    **{part: share.detach() * 0 for part in MOMENTS},
                }
        if checkpoint.progress.step:
            self._restore(checkpoint)
        if job.compiles:
            warning = "training in eager mode, which is slower, since the model could not be compiled"
            compile_parts(model, None if job.must_compile else lambda cause: say(f"{warning}: {cause}"))

    @property
    def has_skipped(self) -> bool:
        """ZeRO passes over a step whose gradients are not finite, and says nothing."""
        return bool(self._engine.skipped_steps)

    def set_rate(self, rate: float) -> None:
        for group in self._adam.param_groups:
            group["lr"] = rate

    def learn(self, batch: Batch, weight: float, ends_step: bool) -> Tensor:
        """Take one part of a step, and return its losses. Each of them counts `weight` in the step's gradient."""
        self._engine.set_gradient_accumulation_boundary(ends_step)  # The phases differ in their number of parts.
        losses: Tensor = self._engine(batch)
        self._engine.backward(losses.sum() * (weight * self._job.world * self._job.accumulated))  # DeepSpeed averages.
        self._engine.step()
        return losses.detach()

    def gathered(self, is_wanted: bool, with_moments: bool) -> Tensors:
        """Whole copies on the CPU, for the rank that wants them."""
        parts = ("weights", *MOMENTS) if with_moments else ("weights",)
        return {part: {name: one.detach().to("cpu", copy=True) for name, one in self._whole(part) if is_wanted}
                for part in parts}  # fmt: skip

    def _whole(self, part: str) -> Iterator[tuple[str, Tensor]]:
        for name, one in self._model.named_parameters():
            if not self._job.zero_stage:
                yield name, one if part == "weights" else self._adam.state[one][part]
            elif part == "weights":
                yield name, fragments.safe_get_full_fp32_param(one)
            else:
                yield name, fragments.safe_get_full_optimizer_state(one, part)

    def _restore(self, checkpoint: Checkpoint) -> None:
        """Adam's state can be reached only after a step. So one is taken, at a rate of nought."""
        first = torch.zeros(1, dtype=torch.int64)
        batch = MaskedBatch(pack([[Span(EntityType.TEXT, [0, 0])]]), first, first)
        self.learn(batch.to(self._device), 0.0, ends_step=True)
        for part in MOMENTS:
            for name, one in self._model.named_parameters():
                value = checkpoint.tensors[part][name].to(self._device)
                if self._job.zero_stage:
                    fragments.safe_set_full_optimizer_state(one, value, part)
                else:
                    self._adam.state[one][part].copy_(value)
        for state in self._adam.state.values():
            state["step"].fill_(checkpoint.progress.step)


def compile_parts(model: OagBert, on_failure: Callable[[str], None] | None) -> None:
    """Compile all but attention, which is one fused kernel already. The layers share their compiled code.

    Compiling happens at a part's first call. If it fails, `on_failure` gets the cause and the whole model returns to
    eager mode. Without `on_failure`, the error is raised.
    """
    parts: list[tuple[nn.Module, str]] = [(model.embeddings, "forward"), (model, "token_losses")]
    for layer in model.layers:
        parts += [(layer, method.__name__) for method in (Layer.before_attention, Layer.after_attention)]

    has_failed = False

    def call(compiled: Callable[..., Tensor], eager: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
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
