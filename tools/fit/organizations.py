"""Fit the model that resolves affiliation strings to a registry's organisations."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from oag.etl.link.institutions.registry.matcher import HOPELESS, Matcher, Scored
from oag.etl.link.scoring import Model
from tools import affiliations
from tools.fit.logistic import Examples, fit

FITTED_ON = "crossref-publisher-train, ror-api-logs-train, and the train and val strings of s2aff-gold"
SPREAD = 0.2
PLAINLY_NAMED = -1.0
"""The training sets mostly label one organisation of a string. Another that scores this much is no counter-example."""


def fit_organizations(prior: Model, data: Path, work: Path) -> Model:
    registry = affiliations.registry(data)
    return fitted(Matcher(registry, prior), affiliations.training_strings(data, registry))


def fitted(matcher: Matcher, strings: Iterable[tuple[str, set[str]]]) -> Model:
    rows = [row for printed, labels in strings for row in _labelled(matcher, printed, labels)]
    names = matcher.model.weights
    features = {name: np.array([one.features.get(name, 0.0) for one, _ in rows]) for name in names}
    labels = np.array([label for _, label in rows])
    return fit(matcher.model, [Examples(features, labels, np.ones(len(rows)))], SPREAD)


def _labelled(matcher: Matcher, printed: str, labels: set[str]) -> Iterator[tuple[Scored, bool]]:
    """The best candidate of each organisation, with whether it is right, where the labels can tell."""
    right = {found.key for label in labels if (found := matcher.registry.find(label))}
    for _, scored in matcher.scored_parts(printed):
        best = {one.organization.key: one for one in sorted(scored, key=lambda one: one.score) if one.score > HOPELESS}
        labelled = [one for key, one in best.items() if key in right]
        for key, one in best.items():
            is_rival = any(one.overlaps(other) and other.length >= one.length for other in labelled)
            if key in right:
                if "within_longer_name" not in one.features:  # The label is the parent of what is printed.
                    yield one, True
            elif is_rival or one.score < PLAINLY_NAMED:
                yield one, False
