"""The model of `oag match`, which `python -m tools.fit matching` fits."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from oag.query.match.features import Features

IMPOSSIBLE = -30.0
"""The score of a paper that has neither the reference's title nor its volume and page."""


@cache
def fitted_weights() -> tuple[float, Mapping[str, float]]:
    """The bias and the weights. The linker's `Model` would load SciPy, which a plain install lacks."""
    content = json.loads((files("oag.etl.link") / "models" / "matching.json").read_text(encoding="utf-8"))
    return content["bias"], content["weights"]


def score(evidence: Features | None, bias: float, weights: Mapping[str, float]) -> float:
    """The log-odds of a paper against none."""
    if evidence is None:
        return IMPOSSIBLE
    return round(bias + sum(weights[name] * value for name, value in evidence.items()), 6)
