"""Put the score of a link into words. This needs no Spark, so the web application uses it too."""

from oag.etl.link.linker import RULE_SCORE, SPLIT_SCORE

RULES = {"author": "by a shared person id", "affiliation": "resolved in the registry"}
"""For each kind, the rule that links items without a score."""


def describe_link(kind: str, score: float) -> str:
    """Say why a link was made: by a correction, by a rule, or with which score."""
    if score >= SPLIT_SCORE:
        return "by a correction"
    return RULES.get(kind, "by a rule") if score == RULE_SCORE else f"score {score:+.1f}"
