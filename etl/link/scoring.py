"""The models that turn the comparison features of a pair into its match score, the log-odds that it is a match."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np

from oag.etl.kernels.arrays import Array
from oag.etl.link.trees import Ensemble, Tree

MODELS_FOLDER = files("oag.etl.link") / "models"
"""Not always a real folder: on a cluster, executors import oag from a zip file."""


@dataclass(frozen=True)
class Model:
    """A linear model, optionally plus boosted trees. `python -m tools.fit` fits the models that ship with oag."""

    bias: float
    weights: Mapping[str, float]
    trees: Sequence[Tree] = ()

    @classmethod
    def load(cls, name: str) -> "Model":
        """Load one of the shipped models, such as `papers`."""
        content = json.loads((MODELS_FOLDER / f"{name}.json").read_text(encoding="utf-8"))
        return cls(content["bias"], content["weights"], content.get("trees", ()))

    def save(self, name: str, fitted_on: str, folder: Path) -> None:
        """Write the model as JSON, with rounded weights, one line for each tree, and a note of its training data."""
        weights = {feature: round(weight, 2) for feature, weight in self.weights.items()}
        text = json.dumps({"fitted_on": fitted_on, "bias": round(self.bias, 2), "weights": weights}, indent=2)
        if self.trees:
            lines = ",\n".join(f"    {json.dumps(tree)}" for tree in self.trees)
            text = text.removesuffix("\n}") + f',\n  "trees": [\n{lines}\n  ]\n}}'
        (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")

    @cached_property
    def _ensemble(self) -> Ensemble:
        """The trees, compiled for fast evaluation on first use."""
        return Ensemble(self.trees)

    def score(self, features: Mapping[str, Array]) -> Array:
        """Return each pair's match score, rounded so that ties do not depend on the order of a floating-point sum.

        A linear model may be given only some of its features, and then returns their part of the score.
        """
        names = self.weights if self.trees else features
        linear = sum(np.multiply(features[name], self.weights[name], dtype=np.float64) for name in names)
        return np.round(self.bias + np.asarray(linear) + (self._ensemble.predict(features) if self.trees else 0), 3)

    def contributions(self, features: Mapping[str, Array]) -> tuple[float, dict[str, float]]:
        """Explain the first pair: return its score with all features at 0, and what each then adds in turn."""
        steps = np.arange(len(features) + 1)  # At step n, the first n features have their values.
        scores = self.score({name: values[0] * (steps > i) for i, (name, values) in enumerate(features.items())})
        return float(scores[0]), dict(zip(features, np.diff(scores).tolist(), strict=True))
