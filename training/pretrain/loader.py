"""Load one rank's micro-batches, starting at any step. Worker processes can prepare them in advance."""

import signal
from collections.abc import Iterator
from functools import cached_property

from tokenizers import Tokenizer
from torch.utils.data import DataLoader, Dataset

from oag.graph.lake.locations import Location, locate
from oag.training.data.adapter_batches import AdapterBatch
from oag.training.data.batches import MaskedBatch, PairBatch, split_range
from oag.training.data.shards import RowStream, paper_stream, passage_stream
from oag.training.data.spans import PaperTokenizer
from oag.training.pretrain.adapter_objective import COLUMNS, AdapterObjective
from oag.training.pretrain.job import Job
from oag.training.pretrain.objectives import PAIR_GROUP_SIZE, PAIR_KEYS, MaskedObjective, PairObjective, document_spans
from oag.training.pretrain.schedule import Schedule

SAMPLE_SIZE = 128
PREFETCHED_BATCHES = 8
Batch = MaskedBatch | PairBatch | AdapterBatch
Objective = MaskedObjective | PairObjective | AdapterObjective


class MicroBatches(Dataset[Batch]):
    """One rank's micro-batches. Every rank has the same number in each step, so no rank can run out early."""

    def __init__(self, job: Job, schedule: Schedule, tokenizer: Tokenizer, rank: int) -> None:
        self._job, self._schedule, self._tokenizer, self._rank = job, schedule, tokenizer, rank

    def __getitem__(self, index: tuple[int, int]) -> Batch:
        """Build the micro-batch that has this step, and this number within the rank's share of the step."""
        step, part = index
        count = self._job.micro_batches[phase := self._schedule.phase(step)]
        shares = list(split_range(self._schedule.positions(step), self._job.world_size * count))
        return self._objectives[phase].batch(shares[self._rank * count + part])

    def losses_per_step(self, phase: str) -> float:
        """Estimate how many predictions (masked tokens or pairs) one step of a phase makes, from a sample of papers.

        A step's total loss is divided by this estimate, because no rank knows the exact number in advance.
        """
        return max(1, len(self.sample(phase).kinds)) / SAMPLE_SIZE * self._schedule.batch_size

    def sample(self, phase: str) -> Batch:
        """Return a batch of the phase's first rows."""
        return self._objectives[phase].batch(range(SAMPLE_SIZE))

    def from_step(self, start: int) -> Iterator[Batch]:
        """Iterate over the micro-batches from step `start` to the end of the schedule."""
        job, schedule, steps = self._job, self._schedule, range(start, self._schedule.total)
        indices = ((step, part) for step in steps for part in range(job.micro_batches[schedule.phase(step)]))
        if not job.loaders:
            return map(self.__getitem__, indices)
        loader = DataLoader(
            MicroBatches(job, schedule, self._tokenizer, self._rank),  # A copy without cached streams to pickle.
            batch_size=None,
            sampler=indices,
            num_workers=job.loaders,
            prefetch_factor=PREFETCHED_BATCHES,
            multiprocessing_context="spawn",
            worker_init_fn=_ignore_signals,
        )
        return iter(loader)

    @cached_property
    def _objectives(self) -> dict[str, Objective]:
        job = self._job
        return dict(build_objectives(locate(job.shards), job.pairs("train"), self._schedule, self._tokenizer))


def build_objectives(
    shards: Location, pairs: Location, schedule: Schedule, tokenizer: Tokenizer
) -> Iterator[tuple[str, Objective]]:
    """Yield each phase that has steps, with its source of batches. Text phases read full texts, if there are any."""
    seed, phases = schedule.seed, [phase for phase, steps in schedule.steps.items() if steps]
    for phase in phases:
        words = PaperTokenizer(tokenizer, schedule.short_length if phase == "short text" else schedule.length)
        if phase == "adapter":
            yield phase, AdapterObjective(RowStream(pairs, COLUMNS, seed), words, seed, schedule.abstract_share)
        elif phase == "similarity":
            rows = RowStream(pairs, PAIR_KEYS, seed)
            yield phase, PairObjective(rows, words, min(PAIR_GROUP_SIZE, schedule.batch_size, max(1, rows.size)))
        elif phase == "entities":
            yield phase, MaskedObjective(paper_stream(shards, "train", seed), words, seed)
        else:
            rows = passages if (passages := passage_stream(shards, seed)).size else paper_stream(shards, "train", seed)
            yield phase, MaskedObjective(rows, words, seed, document_spans)


def _ignore_signals(worker: int) -> None:
    """Ignore stop signals in a worker.

    A scheduler signals every process, but the rank needs its workers until it has finished its step.
    """
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
