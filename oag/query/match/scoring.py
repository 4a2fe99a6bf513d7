"""Score a candidate paper with the model that `python -m tools.fit matching` fits."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from oag.query.match.features import Features

IMPOSSIBLE_SCORE = -30.0
"""The score of a paper that has neither the reference's title nor its volume and page."""


@cache
def load_weights() -> tuple[float, Mapping[str, float]]:
    """Load the bias and the feature weights of the linear model that matches references to papers.

    The linker's `Model` is not used: it needs SciPy, which is only in an extra.
    """
    content = json.loads((files("oag.etl.link") / "models" / "matching.json").read_text(encoding="utf-8"))
    return content["bias"], content["weights"]


def score(features: Features | None, bias: float, weights: Mapping[str, float]) -> float:
    """Return the log-odds that the reference means this paper and not a paper outside the snapshot."""
    if features is None:
        return IMPOSSIBLE_SCORE
    return round(bias + sum(weights[name] * value for name, value in features.items()), 6)
