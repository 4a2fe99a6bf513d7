"""One rank's steps, from a checkpoint to the end of the schedule or a request to stop."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TextIO

import torch
from torch import Tensor

from oag.errors import OagError
from oag.graph.lake.locations import locate
from oag.progress import duration
from oag.training.data.batches import Batch
from oag.training.pretrain import meter
from oag.training.pretrain.board import Board
from oag.training.pretrain.checkpoints import Checkpoint, Tensors
from oag.training.pretrain.engine import Engine
from oag.training.pretrain.job import Job
from oag.training.pretrain.loader import Parts
from oag.training.pretrain.validation import Examiner

SECONDS_BETWEEN_LINES = 15
POINTS, VALIDATIONS = 200, 10
"""On a run's curves, at most."""
LEAST_STEPS_A_VALIDATION = 400


class Loop:
    def __init__(self, job: Job, rank: int, device: torch.device, terminal: TextIO) -> None:
        self._job, self._rank, self._device, self._terminal = job, rank, device, terminal
        self._state = state = Checkpoint.read(locate(job.work))
        self._parts = Parts(job, state.schedule, state.tokenizer, rank)
        self._batches: Iterator[Batch] = self._parts.from_step(state.progress.step)
        self._engine = Engine(state, job, device, self._say)
        state.tensors = {}
        self._weights = {name: 1 / self._parts.losses_a_step(name) for name, n in state.schedule.steps.items() if n}
        self._peak = meter.peak_speed(device, job.bf16)
        self._board = Board(Path(job.events), state.progress.curves) if rank == 0 else None
        self._kept_step = state.progress.step
        self._saved = self._reported = time.monotonic()

    def run(self, stop: Event) -> None:
        schedule, progress = self._state.schedule, self._state.progress
        sums, seconds = torch.zeros(meter.SUMS, dtype=torch.float64), 0.0
        is_stopping = False
        while progress.step < schedule.total and not is_stopping:
            started, phase = time.monotonic(), schedule.phase(progress.step)
            is_due = started - self._saved >= self._job.checkpoint_seconds
            own = self._step(progress.step, phase)
            shared = torch.cat([own, own.new_tensor([stop.is_set(), is_due])])
            torch.distributed.all_reduce(shared)  # So that the ranks stop, save and fail together.
            *step_sums, is_stopping, is_due = shared.tolist()
            sums += torch.tensor(step_sums, dtype=torch.float64)
            progress.step += 1
            if not sums.isfinite().all():
                raise self._diverged("the loss is")
            if self._engine.has_skipped:
                raise self._diverged("the gradients are")
            spent = time.monotonic() - started
            seconds += spent
            progress.seconds += spent
            progress.tokens += round(step_sums[meter.TOKENS])
            ends_phase = progress.step == schedule.start(phase) + schedule.steps[phase]
            is_slow = time.monotonic() - self._reported > SECONDS_BETWEEN_LINES
            if ends_phase or is_slow or progress.step % -(-schedule.total // POINTS) == 0:
                self._record(phase, meter.figures(sums, seconds, self._job.world, self._peak), is_slow)
                sums, seconds = torch.zeros_like(sums), 0.0
            if not is_stopping and self._validates(progress.step, ends_phase):
                self._validate(phase)
            if is_due or is_stopping or progress.step == schedule.total:
                self._save()
        if progress.step < schedule.total:
            self._say(f"saved a checkpoint at step {progress.step:,}")
            raise KeyboardInterrupt

    def _step(self, step: int, phase: str) -> Tensor:
        schedule, count, tallies = self._state.schedule, self._job.parts(phase), []
        self._engine.set_rate(schedule.rate(step))
        own = range(self._rank * count, (self._rank + 1) * count)
        for part in own:
            asked = time.monotonic()
            batch = next(self._batches)
            waited, batch = time.monotonic() - asked, batch.to(self._device)
            dice = torch.cuda.default_generators[self._device.index] if self._job.on_gpu else torch.default_generator
            dice.manual_seed(hash((schedule.seed, step, part)) % 2**63)  # Dropout, too, is resumed.
            losses = self._engine.learn(batch, self._weights[phase], ends_step=part == own[-1])
            tallies.append(meter.tally(batch, losses, self._state.config, waited))
        return torch.stack(tallies).sum(0)

    def _validates(self, step: int, ends_phase: bool) -> bool:
        total = self._state.schedule.total
        between = max(LEAST_STEPS_A_VALIDATION, total // VALIDATIONS)
        return total >= LEAST_STEPS_A_VALIDATION and (ends_phase or step % between == 0)

    def _validate(self, phase: str) -> None:
        tensors = self._gathered(with_moments=False)
        if self._rank == 0:
            model = replace(self._state, tensors=tensors).model().to(self._device).eval()
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._job.bf16):
                scores = Examiner(self._job, self._state).scores(model)
            figures = {kind: one["validation_loss"] for kind, one in scores.get("by_type", {}).items()}
            named = {"all": "validation_loss", "similarity_accuracy": "similarity_accuracy"}
            figures |= {name: scores[key] for name, key in named.items() if key in scores}
            self._add_point(phase, {f"validation/{name}": value for name, value in figures.items()})
            if "all" in figures:
                self._say(f"step {self._state.progress.step:,}: validation loss {figures['all']:.2f}")

    def _save(self) -> None:
        tensors = self._gathered(with_moments=self._state.progress.step < self._state.schedule.total)
        if self._rank == 0:
            replace(self._state, tensors=tensors).write(locate(self._job.work))
        torch.distributed.barrier()
        self._saved, self._kept_step = time.monotonic(), self._state.progress.step

    def _gathered(self, with_moments: bool) -> Tensors:
        tensors = self._engine.gathered(self._rank == 0, with_moments)
        if not all(one.isfinite().all() for part in tensors.values() for one in part.values()):
            raise self._diverged("the weights are")
        return tensors

    def _diverged(self, what: str) -> OagError:
        return OagError(
            f"{what} not finite at step {self._state.progress.step:,}. "
            f"The checkpoint of step {self._kept_step:,} is kept: go on from it with a lower pretrain.learning_rate"
        )

    def _record(self, phase: str, figures: dict[str, float], is_shown: bool) -> None:
        step, schedule, seconds = self._state.progress.step, self._state.schedule, self._state.progress.seconds
        figures["learning_rate"] = schedule.rate(step - 1)
        if self._job.on_gpu:
            figures["speed/gpu_memory_gib"] = torch.cuda.max_memory_allocated() / 2**30
        self._add_point(phase, figures)
        if is_shown:
            self._reported = time.monotonic()
            self._say(
                f"step {step:,} of {schedule.total:,}, {phase}: loss {figures['loss/all']:.2f}, "
                f"{figures['speed/tokens_per_second']:,.0f} tokens/s, "
                f"about {duration(seconds / step * (schedule.total - step))} left"
            )

    def _add_point(self, phase: str, figures: dict[str, float]) -> None:
        if self._board:
            progress, rounded = self._state.progress, {name: float(f"{one:.5g}") for name, one in figures.items()}
            progress.curves.append({"step": progress.step, "phase": phase, "time": time.time(), "figures": rounded})
            self._board.add(progress.curves[-1])

    def _say(self, text: str) -> None:
        if self._rank == 0:
            print(f"  {text}", file=self._terminal)
