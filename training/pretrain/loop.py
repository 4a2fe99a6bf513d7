"""The training loop of one rank, from a checkpoint to the end of the schedule or a request to stop."""

import math
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import torch
from torch import Tensor

from oag.errors import OagError
from oag.graph.lake.locations import locate
from oag.progress import format_duration
from oag.training.pretrain import meter
from oag.training.pretrain.auto import MAX_EPOCHS
from oag.training.pretrain.checkpoints import Checkpoint, Tensors
from oag.training.pretrain.curves import CurveWriter
from oag.training.pretrain.display import Display
from oag.training.pretrain.engine import Engine
from oag.training.pretrain.job import Job
from oag.training.pretrain.loader import MicroBatches
from oag.training.pretrain.validation import Validator, describe_scores

SECONDS_BETWEEN_LINES = 15
CURVE_POINTS, VALIDATIONS = 200, 10
"""The approximate numbers of training points and of validations on a run's curves."""
MIN_VALIDATION_INTERVAL = 400
"""The fewest steps between two validations within a phase."""


class TrainingLoop:
    """Trains one rank. Only rank 0 reports progress, validates and writes checkpoints."""

    def __init__(self, job: Job, rank: int, device: torch.device, display: Display) -> None:
        self._job, self._rank, self._device, self._display = job, rank, device, display
        self._state = state = Checkpoint.read(locate(job.work))
        loader = MicroBatches(job, state.schedule, state.tokenizer, rank)
        self._batches = loader.from_step(state.progress.step)
        self._engine = Engine(state, job, device, display.print)
        if state.progress.step:
            self._engine.restore(state, loader.sample("adapter") if state.config.adapter_size else None)
        self._validator = Validator(job, state) if rank == 0 else None
        state.tensors = {}  # The engine has the weights now.
        phases = [phase for phase, steps in state.schedule.steps.items() if steps]
        self._loss_weights = {phase: 1 / loader.losses_per_step(phase) for phase in phases}
        self._peak_speed = meter.peak_speed(device, job.bf16)
        self._curves = CurveWriter(Path(job.events), state.progress.curves) if rank == 0 else None
        # The meter's totals and the training time, since the last point on the curves.
        self._totals, self._seconds = torch.zeros(meter.TOTALS_SIZE, dtype=torch.float64), 0.0
        self._saved_step, self._last_line = state.progress.step, (state.progress.step, state.progress.seconds)
        self._saved_at = self._reported_at = time.monotonic()

    def run(self, stop: Event) -> None:
        """Train to the end of the schedule. If `stop` is set on any rank, save and raise `KeyboardInterrupt`."""
        schedule, progress = self._state.schedule, self._state.progress
        with closing(self._display.track_steps(range(progress.step, schedule.total))) as steps:
            for step in steps:
                is_stopping = self._run_step(step, stop)
                if is_stopping and progress.step < schedule.total:
                    self._display.print(f"saved a checkpoint at step {progress.step:,}")
                    raise KeyboardInterrupt

    def _run_step(self, step: int, stop: Event) -> bool:
        """Train one step, and then report, validate and save if that is due. Return whether any rank has to stop."""
        schedule, progress = self._state.schedule, self._state.progress
        started, phase = time.monotonic(), schedule.phase(step)
        should_save = started - self._saved_at >= self._job.checkpoint_seconds
        rank_totals = self._train_micro_batches(step, phase)

        # Sum the totals and two flags over the ranks, so that they all stop, save and fail together.
        shared = torch.cat([rank_totals, rank_totals.new_tensor([stop.is_set(), should_save])])
        torch.distributed.all_reduce(shared)
        *step_totals, is_stopping, should_save = shared.tolist()
        self._totals += torch.tensor(step_totals, dtype=torch.float64)
        progress.step += 1
        if not self._totals.isfinite().all():
            raise self._divergence_error("the loss is")
        if self._engine.has_skipped_step:
            raise self._divergence_error("the gradients are")

        elapsed = time.monotonic() - started
        self._seconds += elapsed
        progress.seconds += elapsed
        progress.tokens += round(step_totals[meter.TOKENS])
        ends_phase = progress.step == schedule.start(phase) + schedule.steps[phase]
        should_print = time.monotonic() - self._reported_at > SECONDS_BETWEEN_LINES
        if ends_phase or should_print or progress.step % math.ceil(schedule.total / CURVE_POINTS) == 0:
            self._record_metrics(phase, should_print)
        if not is_stopping and self._should_validate(progress.step, ends_phase):
            self._validate(phase)
        if should_save or is_stopping or progress.step == schedule.total:
            self._save()
        return bool(is_stopping)

    def _train_micro_batches(self, step: int, phase: str) -> Tensor:
        """Train on this process's share of one step, and return a vector of its summed losses, counts and timings.

        `meter.batch_totals` gives the vector's layout.
        """
        schedule, count, totals = self._state.schedule, self._job.micro_batches[phase], []
        self._engine.set_rate(schedule.rate(step))
        parts = range(self._rank * count, (self._rank + 1) * count)  # A step's micro-batches are numbered over ranks.
        for part in parts:
            started = time.monotonic()
            batch = next(self._batches)
            waited, batch = time.monotonic() - started, batch.to(self._device)
            rng = torch.cuda.default_generators[self._device.index] if self._job.on_gpu else torch.default_generator
            rng.manual_seed(hash((schedule.seed, step, part)) % 2**63)  # So a resumed run has the same dropout.
            losses = self._engine.train_batch(batch, self._loss_weights[phase], ends_step=part == parts[-1])
            totals.append(meter.batch_totals(batch, losses, self._state.config, waited))
        return torch.stack(totals).sum(0)

    def _should_validate(self, step: int, ends_phase: bool) -> bool:
        """Return whether to validate after this step. A short run is validated only when it has ended."""
        total = self._state.schedule.total
        interval = max(MIN_VALIDATION_INTERVAL, total // VALIDATIONS)
        return total >= MIN_VALIDATION_INTERVAL and (ends_phase or step % interval == 0)

    def _validate(self, phase: str) -> None:
        """Score the current weights on the validation papers, and add the result to the curves."""
        tensors = self._gather(with_moments=False)
        if self._validator:
            model = replace(self._state, tensors=tensors).model().to(self._device).eval()
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._job.bf16):
                scores = self._validator.scores(model)
            metrics = {kind: values["validation_loss"] for kind, values in scores.get("by_type", {}).items()}
            keys = {"all": "validation_loss", "similarity_accuracy": "similarity_accuracy"}
            metrics |= {name: scores[key] for name, key in keys.items() if key in scores}
            self._add_point(phase, {f"validation/{name}": value for name, value in metrics.items()})
            if "all" in metrics:
                self._display.print(f"step {self._state.progress.step:,}: {describe_scores(scores)}")

    def _save(self) -> None:
        """Write a checkpoint. The final checkpoint leaves out Adam's state."""
        tensors = self._gather(with_moments=self._state.progress.step < self._state.schedule.total)
        if self._rank == 0:
            replace(self._state, tensors=tensors).write(locate(self._job.work))
        torch.distributed.barrier()
        self._saved_at, self._saved_step = time.monotonic(), self._state.progress.step

    def _gather(self, with_moments: bool) -> Tensors:
        """Collect the whole weights, and optionally Adam's moments, on rank 0. Fail if any value is not finite."""
        tensors = self._engine.gather(self._rank == 0, with_moments)
        if not all(value.isfinite().all() for group in tensors.values() for value in group.values()):
            raise self._divergence_error("the weights are")
        return tensors

    def _divergence_error(self, subject: str) -> OagError:
        """Return the error for a run that has diverged. `subject` says what is not finite, as in "the loss is"."""
        hint = f"The checkpoint of step {self._saved_step:,} is kept: resume with a lower pretrain.learning_rate"
        return OagError(f"{subject} not finite at step {self._state.progress.step:,}. {hint}")

    def _record_metrics(self, phase: str, should_print: bool) -> None:
        """Add the mean loss and speed since the last call to the training curves, and print them if `should_print`."""
        metrics = meter.to_metrics(self._totals, self._seconds, self._job.world_size, self._peak_speed)
        self._totals, self._seconds = torch.zeros_like(self._totals), 0.0
        step, schedule = self._state.progress.step, self._state.schedule
        metrics["learning_rate"] = schedule.rate(step - 1)
        if self._job.on_gpu:
            metrics["speed/gpu_memory_gib"] = torch.cuda.max_memory_allocated() / 2**30
        self._add_point(phase, metrics)
        if should_print:
            self._reported_at = time.monotonic()
            summary = f"loss {metrics['loss/all']:.2f}, {metrics['speed/tokens_per_second']:,.0f} tokens/s"
            self._display.print(f"step {step:,} of {schedule.total:,}, {phase}: {summary}{self._time_left(phase)}")

    def _time_left(self, phase: str) -> str:
        """Estimate the time left from the steps since the last progress line."""
        progress, total = self._state.progress, self._state.schedule.total
        (step, seconds), self._last_line = self._last_line, (progress.step, progress.seconds)
        if phase == "adapter" and not self._job.on_gpu and progress.step < total / MAX_EPOCHS:
            return " (slow until the encoder has read each text once)"
        per_step = (progress.seconds - seconds) / (progress.step - step)
        return f", about {format_duration(per_step * (total - progress.step))} left"

    def _add_point(self, phase: str, metrics: dict[str, float]) -> None:
        """On rank 0, add the metrics of this step to the checkpoint's curves and to TensorBoard."""
        if self._curves:
            progress, rounded = self._state.progress, {name: float(f"{value:.5g}") for name, value in metrics.items()}
            progress.curves.append({"step": progress.step, "phase": phase, "time": time.time(), "figures": rounded})
            self._curves.add(progress.curves[-1])
