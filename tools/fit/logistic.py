"""Logistic regression that starts from weights set by hand, and leaves them only as far as the examples insist."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from oag.etl.kernels.arrays import Array
from oag.etl.link.scoring import Model


@dataclass(frozen=True)
class Examples:
    features: dict[str, Array]
    labels: Array
    weights: Array

    @classmethod
    def of(cls, features: dict[str, Array], labels: Array, chosen: Array, weights: Array | None = None) -> "Examples":
        weights = np.ones(len(labels)) if weights is None else weights
        return cls({name: values[chosen] for name, values in features.items()}, labels[chosen], weights[chosen])


def prior(kind: str) -> Model:
    return Model(**json.loads(Path(__file__).with_name("priors.json").read_text(encoding="utf-8"))[kind])


def fit(prior: Model, examples: Sequence[Examples], spread: float, keep_bias: bool = False) -> Model:
    """The likeliest weights, given a normal prior of that `spread` around each. One that no example bears on stays.

    Where the examples show few of the features, `keep_bias` saves the others from a bias that they were not set for.
    """
    names = list(prior.weights)
    x = np.vstack([np.column_stack([np.ones(len(one.labels)), *(one.features[n] for n in names)]) for one in examples])
    y, weights = (np.concatenate([getattr(one, part) for one in examples]) for part in ("labels", "weights"))
    start = np.array([prior.bias, *prior.weights.values()])

    def loss(w: Array) -> tuple[float, Array]:
        score, away = x @ w, (w - start) / spread
        value = weights @ (np.logaddexp(0, score) - y * score) + away @ away / 2
        return value, x.T @ (weights * (expit(score) - y)) + away / spread

    bounds = [(prior.bias, prior.bias) if keep_bias else (None, None), *[(None, None)] * len(names)]
    bias, *found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist()
    return Model(bias, dict(zip(names, found, strict=True)))
