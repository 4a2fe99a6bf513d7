"""The description of a training job, which the first node sends to every rank."""

import json
from dataclasses import asdict, dataclass

from oag.graph.lake.locations import Location, locate

STOPPED = 75
"""The exit status of a rank that was asked to stop, and has saved a checkpoint."""
JOB_KEY, NODES_KEY, FAILURE_KEY = "oag/job", "oag/nodes", "oag/failure"
"""The keys in torch's TCPStore, through which the nodes and ranks communicate."""


def pairs_folder(work: Location, split: str) -> Location:
    """Return the folder of a split's pairs of related papers, within a run's working folder."""
    return work / "pairs" / split


@dataclass(frozen=True)
class Job:
    """Where a run's files are, and how the run uses the hardware. What the run learns is set by its `Schedule`."""

    shards: str
    work: str
    """The folder of the checkpoint and the similarity pairs. Like the shards, it has the same path on every node."""
    events: str
    """The folder of the TensorBoard events, on the first node."""
    nodes: int
    ranks: int
    """The number of ranks on each node."""
    on_gpu: bool
    zero_stage: int
    bf16: bool
    compiles: bool
    must_compile: bool
    """Whether a failure to compile ends the run. Otherwise it continues in eager mode."""
    micro_batches: dict[str, int]
    """For each phase, the number of micro-batches in which a rank computes its share of a step."""
    loaders: int
    """The number of processes that prepare batches for each rank."""
    checkpoint_seconds: float
    validation_papers: int

    @property
    def world_size(self) -> int:
        """The number of ranks on all nodes together."""
        return self.nodes * self.ranks

    def pairs(self, split: str) -> Location:
        return pairs_folder(locate(self.work), split)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: bytes) -> "Job":
        return cls(**json.loads(text))
