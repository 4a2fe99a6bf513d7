"""One rank's batches, from any step on, prepared ahead in other processes if it has any."""

import signal
from collections.abc import Iterator
from functools import cached_property

from tokenizers import Tokenizer
from torch.utils.data import DataLoader, Dataset

from oag.graph.lake.layout import PASSAGES
from oag.graph.lake.locations import locate
from oag.training.data.batches import Batch, divided
from oag.training.data.shards import RowStream, paper_stream
from oag.training.data.spans import Speller
from oag.training.pretrain.job import Job
from oag.training.pretrain.objectives import PAIR_KEYS, PAIRS_IN_A_GROUP, PASSAGE_KEYS, MaskedRows, Pairs, as_document
from oag.training.pretrain.schedule import Schedule

SAMPLED = 128
PARTS_AHEAD = 8


class Parts(Dataset[Batch]):
    """Each step is cut into the same number of parts for every rank, so no rank can run short."""

    def __init__(self, job: Job, schedule: Schedule, tokenizer: Tokenizer, rank: int) -> None:
        self._job, self._schedule, self._tokenizer, self._rank = job, schedule, tokenizer, rank

    def __getitem__(self, index: int) -> Batch:
        """Each step has `accumulated` indices, of which a phase with fewer parts uses the first."""
        step, part = divmod(index, self._job.accumulated)
        count = self._job.parts(phase := self._schedule.phase(step))
        own = list(divided(self._schedule.positions(step), self._job.world * count))[self._rank * count + part]
        return self._lessons[phase].batch(own)

    def losses_a_step(self, phase: str) -> float:
        """On average. A step's sum is divided by this and not by its own count, which no rank knows in advance."""
        return max(1, len(self._lessons[phase].batch(range(SAMPLED)).kinds)) / SAMPLED * self._schedule.batch_size

    def from_step(self, step: int) -> Iterator[Batch]:
        indices = (
            one * self._job.accumulated + part
            for one in range(step, self._schedule.total)
            for part in range(self._job.parts(self._schedule.phase(one)))
        )
        if not self._job.loaders:
            return map(self.__getitem__, indices)
        loader = DataLoader(
            Parts(self._job, self._schedule, self._tokenizer, self._rank),  # With no stream open, it can be sent.
            batch_size=None,
            sampler=indices,
            num_workers=self._job.loaders,
            prefetch_factor=PARTS_AHEAD,
            multiprocessing_context="spawn",
            worker_init_fn=_outlast_signals,
        )
        return iter(loader)

    @cached_property
    def _lessons(self) -> dict[str, MaskedRows | Pairs]:
        schedule, seed, shards = self._schedule, self._schedule.seed, locate(self._job.shards)
        papers, passages = paper_stream(shards, "train", seed), RowStream(shards / PASSAGES, PASSAGE_KEYS, seed)
        text = passages if passages.size else papers
        short, long = (Speller(self._tokenizer, length) for length in (schedule.short_length, schedule.length))
        pairs = RowStream(self._job.pairs("train"), PAIR_KEYS, seed)
        return {
            "short text": MaskedRows(text, short, seed, as_document),
            "long text": MaskedRows(text, long, seed, as_document),
            "entities": MaskedRows(papers, long, seed),
            "similarity": Pairs(pairs, long, min(PAIRS_IN_A_GROUP, schedule.batch_size, max(1, pairs.size))),
        }


def _outlast_signals(worker: int) -> None:
    """A scheduler signals every process of a job, and the rank needs its loaders to finish the step."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
