"""The linker's models: log-odds from a weight for each named piece of evidence, and from boosted trees."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from oag.etl.kernels.arrays import Array
from oag.etl.link.trees import Ensemble, Tree

FOLDER = Path(__file__).with_name("models")


@dataclass(frozen=True)
class Model:
    bias: float
    weights: Mapping[str, float]
    trees: Sequence[Tree] = ()

    @classmethod
    def load(cls, name: str) -> "Model":
        content = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
        return cls(content["bias"], content["weights"], content.get("trees", ()))

    def save(self, name: str, fitted_on: str, folder: Path = FOLDER) -> None:
        weights = {feature: round(weight, 2) for feature, weight in self.weights.items()}
        text = json.dumps({"fitted_on": fitted_on, "bias": round(self.bias, 2), "weights": weights}, indent=2)
        if self.trees:
            lines = ",\n".join(f"    {json.dumps(tree)}" for tree in self.trees)
            text = text.removesuffix("\n}") + f',\n  "trees": [\n{lines}\n  ]\n}}'
        (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble(self.trees)

    def score(self, features: Mapping[str, Array]) -> Array:
        """Log-odds that each pair is one thing, rounded so that ties do not hang on the order of a sum."""
        weighted = self.weights if self.trees else features
        total = sum(np.multiply(features[name], self.weights[name], dtype=np.float64) for name in weighted)
        return np.round(self.bias + np.asarray(total) + (self._ensemble.total(features) if self.trees else 0), 3)

    def contributions(self, features: Mapping[str, Array]) -> tuple[float, dict[str, float]]:
        """For the first pair, the score with no evidence, and what each feature adds to those before it."""
        steps = np.arange(len(features) + 1)
        scores = self.score({name: values[0] * (steps > at) for at, (name, values) in enumerate(features.items())})
        return float(scores[0]), dict(zip(features, np.diff(scores).tolist(), strict=True))
