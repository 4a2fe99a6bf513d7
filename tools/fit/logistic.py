"""Logistic regression with a prior: it starts from weights set by hand, and moves only as far as examples justify."""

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
    """Labelled pairs for training. Each array has a value for each pair, and a label is true for a match."""

    features: dict[str, Array]
    labels: Array
    weights: Array

    @classmethod
    def select(cls, features: dict[str, Array], labels: Array, rows: Array, weights: Array | None = None) -> "Examples":
        """Return the pairs in `rows`, which is a mask or an array of indexes. The weights default to 1."""
        weights = np.ones(len(labels)) if weights is None else weights
        return cls({name: values[rows] for name, values in features.items()}, labels[rows], weights[rows])


def stack_examples(parts: Sequence[Examples], names: Sequence[str]) -> tuple[Array, Array, Array]:
    """Return the matrix of the features `names`, the labels and the weights of all the parts together."""
    x = np.vstack([np.column_stack([part.features[name] for name in names]) for part in parts])
    return x, np.concatenate([part.labels for part in parts]), np.concatenate([part.weights for part in parts])


def load_prior(kind: str) -> Model:
    """Return the weights that were set by hand for one kind of model, from `priors.json`."""
    return Model(**json.loads(Path(__file__).with_name("priors.json").read_text(encoding="utf-8"))[kind])


def fit_logistic(prior: Model, examples: Sequence[Examples], prior_std: float, keep_bias: bool = False) -> Model:
    """Return the most probable model, given a normal prior of width `prior_std` around each weight of `prior`.

    A weight that no example affects keeps its prior value. If that is true of many, pass `keep_bias`, because those
    weights were set for the prior's bias.
    """
    names = list(prior.weights)
    features, y, weights = stack_examples(examples, names)
    x, start = np.column_stack([np.ones(len(y)), features]), np.array([prior.bias, *prior.weights.values()])

    def loss_and_gradient(w: Array) -> tuple[float, Array]:
        score, deviation = x @ w, (w - start) / prior_std
        loss = weights @ (np.logaddexp(0, score) - y * score) + deviation @ deviation / 2
        return loss, x.T @ (weights * (expit(score) - y)) + deviation / prior_std

    bounds = [(prior.bias, prior.bias) if keep_bias else (None, None), *[(None, None)] * len(names)]
    bias, *fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist()
    return Model(bias, dict(zip(names, fitted, strict=True)))
