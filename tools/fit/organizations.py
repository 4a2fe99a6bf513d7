"""Fit the model that resolves affiliation strings to a registry's organisations."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oag.etl.link.institutions.registry.matcher import HOPELESS_SCORE, Matcher, ScoredCandidate
from oag.etl.link.scoring import Model
from tools import affiliations
from tools.fit.logistic import Examples, fit_logistic

FITTED_ON = "crossref-publisher-train, ror-api-logs-train, and the train and val strings of s2aff-gold"
PRIOR_STD = 0.2
"""The standard deviation of the normal prior around each hand-set weight."""
CLEARLY_NAMED_SCORE = -1.0
"""The training sets mostly label only one organisation of a string, so another with this score is not a negative."""


def fit_organizations(prior: Model, data: Path, work: Path) -> Model:
    """Fit a logistic model to the candidates that the `prior` model finds in the training strings."""
    matcher = Matcher(registry := affiliations.load_registry(data), prior)
    strings = affiliations.training_strings(data, registry)
    rows = [row for text, labels in strings for row in _label_candidates(matcher, text, labels)]
    features = {name: np.array([scored.features.get(name, 0.0) for scored, _ in rows]) for name in prior.weights}
    labels = np.array([label for _, label in rows])
    return fit_logistic(prior, [Examples(features, labels, np.ones(len(rows)))], PRIOR_STD)


def _label_candidates(matcher: Matcher, text: str, labels: set[str]) -> Iterator[tuple[ScoredCandidate, bool]]:
    """Yield each organisation's best candidate with whether it is right, unless the labels leave that in doubt."""
    right = {organization.key for label in labels if (organization := matcher.registry.find(label))}
    for _, candidates in matcher.score_parts(text):
        best = {c.organization.key: c for c in sorted(candidates, key=lambda c: c.score) if c.score > HOPELESS_SCORE}
        labelled = [scored for key, scored in best.items() if key in right]
        for key, scored in best.items():
            is_rival = any(scored.overlaps(other) and other.length >= scored.length for other in labelled)
            if key in right:
                if "within_longer_name" not in scored.features:  # If it is, the label is the named body's parent.
                    yield scored, True
            elif is_rival or scored.score < CLEARLY_NAMED_SCORE:
                yield scored, False
