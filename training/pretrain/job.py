"""What the first node tells each rank."""

import json
from dataclasses import asdict, dataclass

from oag.graph.lake.locations import Location, locate

STOPPED = 75
"""The exit status of a rank that was asked to stop, and has saved a checkpoint."""
JOB, NODES, FAILURE = "oag/job", "oag/nodes", "oag/failure"
"""Keys in the store where the ranks meet."""


@dataclass(frozen=True)
class Job:
    shards: str
    work: str
    """The folder of the checkpoint and the pairs. Like the shards, it has the same name on every node."""
    events: str
    """For TensorBoard, on the first node."""
    nodes: int
    ranks: int
    """On each node."""
    on_gpu: bool
    zero_stage: int
    bf16: bool
    compiles: bool
    must_compile: bool
    """Whether a failure to compile ends the run. Otherwise it continues in eager mode."""
    accumulated: int
    """The parts in which a rank takes its share of a step."""
    short_accumulated: int
    """The same in the phase of short text."""
    loaders: int
    checkpoint_seconds: float
    validation_papers: int

    @property
    def world(self) -> int:
        return self.nodes * self.ranks

    def parts(self, phase: str) -> int:
        return self.short_accumulated if phase == "short text" else self.accumulated

    def pairs(self, split: str) -> Location:
        return locate(self.work) / "pairs" / split

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: bytes) -> "Job":
        return cls(**json.loads(text))
