"""Save and restore the state of a run, in one safetensors file.

The file has whole tensors, not ZeRO's partitions, so a run can resume with any number of ranks.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError, check_format_version
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location, replace_bytes
from oag.training.model.layers import ModelConfig
from oag.training.model.model import OagBert
from oag.training.pretrain.schedule import Schedule

FORMAT = 2
"""Release 8b17508 wrote format 1, which has no adapter and no `start`."""
CHECKPOINT_FILE = "checkpoint.safetensors"
Tensors = dict[str, dict[str, Tensor]]
"""Tensors by group and parameter name. The groups are `weights` and, during training, Adam's two moments."""


@dataclass
class Progress:
    """How far a run has come. The field names are stored in the checkpoint."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    """The time spent on training steps, without validation and saving."""
    curves: list[Json] = field(default_factory=list)
    """The points of `curves.json`. Each has a `step`, a `phase`, a `time` and its metrics under `figures`."""


@dataclass
class Checkpoint:
    """Everything that is needed to resume a run."""

    config: ModelConfig
    tokenizer: Tokenizer
    schedule: Schedule
    counts: np.ndarray
    """The token counts for the unigram baseline: [types, vocabulary]."""
    origin: Json
    """The settings and data that the run started with. Resuming requires the same ones."""
    tensors: Tensors
    progress: Progress = field(default_factory=Progress)
    start: str | None = None
    """The name of the model that supplied the first weights, if any did."""

    def model(self) -> OagBert:
        """Build the model from the checkpoint's weights, without copying them."""
        # An external encoder has buffers that are not among its weights, and only its constructor computes them.
        with torch.device("cpu" if self.config.external_config else "meta"):
            model = OagBert(self.config)
        model.load_state_dict(self.tensors["weights"], assign=True)
        return model

    def write(self, folder: Location) -> None:
        """Replace the folder's checkpoint atomically. All other state is stored as one tensor of JSON bytes."""
        state = {"format": FORMAT, "tokenizer": self.tokenizer.to_str(), "origin": self.origin, "start": self.start}
        state |= {"config": asdict(self.config), "schedule": asdict(self.schedule), "progress": asdict(self.progress)}
        flat = {f"{group}/{name}": value for group, tensors in self.tensors.items() for name, value in tensors.items()}
        flat["state"] = torch.frombuffer(bytearray(json.dumps(state).encode()), dtype=torch.uint8)
        flat["counts"] = torch.from_numpy(self.counts)
        replace_bytes(folder / CHECKPOINT_FILE, safetensors.torch.save(flat))

    @classmethod
    def read(cls, folder: Location) -> "Checkpoint":
        """Load the folder's checkpoint, or raise `InputError` if it is damaged."""
        try:
            flat = safetensors.torch.load((folder / CHECKPOINT_FILE).read_bytes())
            state = json.loads(flat.pop("state").numpy().tobytes())
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{folder / CHECKPOINT_FILE} is damaged ({error}): remove it to start again") from None
        check_format_version(folder, state["format"], FORMAT)
        counts = flat.pop("counts").numpy()
        tensors: Tensors = {}
        for key, value in flat.items():
            group, name = key.split("/")
            tensors.setdefault(group, {})[name] = value
        config, tokenizer = ModelConfig(**state["config"]), Tokenizer.from_str(state["tokenizer"])
        schedule, progress = Schedule(**state["schedule"]), Progress(**state["progress"])
        start = state.get("start") or Path(state["origin"].get("start", "")).name or None
        return cls(config, tokenizer, schedule, counts, state["origin"], tensors, progress, start)
