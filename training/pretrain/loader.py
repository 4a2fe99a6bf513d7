"""Load one rank's micro-batches, starting at any step. Worker processes can prepare them in advance."""

import signal
from collections.abc import Iterator
from functools import cached_property

from tokenizers import Tokenizer
from torch.utils.data import DataLoader, Dataset

from oag.graph.lake.locations import locate
from oag.training.data.batches import Batch, split_range
from oag.training.data.shards import RowStream, paper_stream, passage_stream
from oag.training.data.spans import PaperTokenizer
from oag.training.pretrain.job import Job
from oag.training.pretrain.objectives import PAIR_GROUP_SIZE, PAIR_KEYS, MaskedObjective, PairObjective, document_spans
from oag.training.pretrain.schedule import Schedule

SAMPLE_SIZE = 128
PREFETCHED_BATCHES = 8


class MicroBatches(Dataset[Batch]):
    """One rank's micro-batches. Every rank has the same number in each step, so no rank can run out early."""

    def __init__(self, job: Job, schedule: Schedule, tokenizer: Tokenizer, rank: int) -> None:
        self._job, self._schedule, self._tokenizer, self._rank = job, schedule, tokenizer, rank

    def __getitem__(self, index: int) -> Batch:
        """Build a micro-batch. Each step has `job.micro_batches` indices, and a phase may use only the first few."""
        step, part = divmod(index, self._job.micro_batches)
        count = self._job.micro_batches_in(phase := self._schedule.phase(step))
        shares = list(split_range(self._schedule.positions(step), self._job.world_size * count))
        return self._objectives[phase].batch(shares[self._rank * count + part])

    def losses_per_step(self, phase: str) -> float:
        """Estimate how many predictions (masked tokens or pairs) one step of a phase makes, from a sample of papers.

        A step's total loss is divided by this estimate, because no rank knows the exact number in advance.
        """
        sample = self._objectives[phase].batch(range(SAMPLE_SIZE))
        return max(1, len(sample.kinds)) / SAMPLE_SIZE * self._schedule.batch_size

    def from_step(self, start: int) -> Iterator[Batch]:
        """Iterate over the micro-batches from step `start` to the end of the schedule."""
        job, schedule, steps = self._job, self._schedule, range(start, self._schedule.total)
        parts = ((step, part) for step in steps for part in range(job.micro_batches_in(schedule.phase(step))))
        indices = (step * job.micro_batches + part for step, part in parts)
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
    def _objectives(self) -> dict[str, MaskedObjective | PairObjective]:
        """The source of batches for each phase. The text phases read passages of full texts, if there are any."""
        schedule, seed, shards = self._schedule, self._schedule.seed, locate(self._job.shards)
        papers, passages = paper_stream(shards, "train", seed), passage_stream(shards, seed)
        text = passages if passages.size else papers
        short, long = (PaperTokenizer(self._tokenizer, length) for length in (schedule.short_length, schedule.length))
        pairs = RowStream(self._job.pairs("train"), PAIR_KEYS, seed)
        return {
            "short text": MaskedObjective(text, short, seed, document_spans),
            "long text": MaskedObjective(text, long, seed, document_spans),
            "entities": MaskedObjective(papers, long, seed),
            "similarity": PairObjective(pairs, long, min(PAIR_GROUP_SIZE, schedule.batch_size, max(1, pairs.size))),
        }


def _ignore_signals(worker: int) -> None:
    """Ignore stop signals in a worker.

    A scheduler signals every process, but the rank needs its workers until it has finished its step.
    """
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
