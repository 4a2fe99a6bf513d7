"""The linker's models: a weight, in log-odds, for each named piece of evidence."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from etl.link.arrays import Array

FOLDER = Path(__file__).with_name("models")


@dataclass(frozen=True)
class Model:
    bias: float
    weights: Mapping[str, float]

    @classmethod
    def load(cls, name: str) -> "Model":
        content = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
        return cls(content["bias"], content["weights"])

    def save(self, name: str, fitted_on: str) -> None:
        weights = {feature: round(weight, 2) for feature, weight in self.weights.items()}
        content = {"fitted_on": fitted_on, "bias": round(self.bias, 2), "weights": weights}
        (FOLDER / f"{name}.json").write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def score(self, features: Mapping[str, Array]) -> Array:
        """Log-odds that each pair is one thing, rounded so that ties do not hang on the order of a sum."""
        total = sum(np.multiply(values, self.weights[name], dtype=np.float64) for name, values in features.items())
        return np.round(self.bias + np.asarray(total), 3)
