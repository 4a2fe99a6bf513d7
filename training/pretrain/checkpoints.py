"""All that a run has reached, in one safetensors file. It holds whole tensors, so any number of ranks can resume it."""

import json
from dataclasses import asdict, dataclass, field

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from tokenizers import Tokenizer
from torch import Tensor

from oag.errors import InputError, refuse_newer
from oag.graph.lake.layout import Json
from oag.graph.lake.locations import Location, replace_bytes
from oag.training.model.model import ModelConfig, OagBert
from oag.training.pretrain.schedule import Schedule

FORMAT = 1
FILE = "checkpoint.safetensors"
Tensors = dict[str, dict[str, Tensor]]
"""`weights`, and once there has been a step Adam's `exp_avg` and `exp_avg_sq`, each by the parameter's name."""


@dataclass
class Progress:
    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    """Spent on steps, without validation and saving."""
    curves: list[Json] = field(default_factory=list)


@dataclass
class Checkpoint:
    config: ModelConfig
    tokenizer: Tokenizer
    schedule: Schedule
    counts: np.ndarray
    """For the unigram baseline."""
    origin: Json
    """What the run was started with, and may be resumed only with."""
    tensors: Tensors
    progress: Progress = field(default_factory=Progress)

    def model(self) -> OagBert:
        with torch.device("meta"):
            model = OagBert(self.config)
        model.load_state_dict(self.tensors["weights"], assign=True)
        return model

    def write(self, folder: Location) -> None:
        state = {
            "format": FORMAT,
            "tokenizer": self.tokenizer.to_str(),
            "origin": self.origin,
            **{name: asdict(getattr(self, name)) for name in ("config", "schedule", "progress")},
        }
        flat = {f"{part}/{name}": one for part, tensors in self.tensors.items() for name, one in tensors.items()}
        flat["state"] = torch.frombuffer(bytearray(json.dumps(state).encode()), dtype=torch.uint8)
        replace_bytes(folder / FILE, save(flat | {"counts": torch.from_numpy(self.counts)}))

    @classmethod
    def read(cls, folder: Location) -> "Checkpoint":
        try:
            flat = load((folder / FILE).read_bytes())
            state = json.loads(flat.pop("state").numpy().tobytes())
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{folder / FILE} is damaged ({error}): remove it to start again") from None
        refuse_newer(folder, state["format"], FORMAT)
        counts = flat.pop("counts").numpy()
        tensors: Tensors = {}
        for key, one in flat.items():
            part, name = key.split("/")
            tensors.setdefault(part, {})[name] = one
        config, tokenizer = ModelConfig(**state["config"]), Tokenizer.from_str(state["tokenizer"])
        schedule, progress = Schedule(**state["schedule"]), Progress(**state["progress"])
        return cls(config, tokenizer, schedule, counts, state["origin"], tensors, progress)
