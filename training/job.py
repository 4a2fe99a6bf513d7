"""What the launcher tells each rank."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from training.settings import PRESETS, Preset

RESULT = "result.json"


@dataclass(frozen=True)
class Job:
    shards: str
    folder: str
    """Where the model goes. Its tokenizer is there already."""
    scratch: str
    preset_name: str
    steps: int
    batch_size: int
    learning_rate: float
    seed: int
    ranks: int
    on_gpu: bool
    current: str | None
    """The folder of a model to score on the same papers."""
    continues: bool
    """Whether to start from that model."""

    @property
    def preset(self) -> Preset:
        return PRESETS[self.preset_name]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def temporary(self, name: str) -> Path:
        return Path(self.scratch, name)
