"""The text of `oag explain`, for one id or for two."""

from oag.graph.lake.layout import Snapshot
from oag.query.explain.entity import explain_entity
from oag.query.explain.evidence import EvidenceReader
from oag.query.explain.pair import explain_pair


def explain(snapshot: Snapshot, first: str, second: str | None = None) -> str:
    """Say how one entity was linked or, for two ids, why they were or were not merged."""
    evidence = EvidenceReader(snapshot)
    # An id that is gone gives a line that says why. Any other id gives a subject, which may have a remark.
    lookups = [evidence.find(text) for text in (first, second) if text is not None]
    lines = [lookup if isinstance(lookup, str) else lookup.remark for lookup in lookups]
    subjects = [lookup for lookup in lookups if not isinstance(lookup, str)]
    if len(subjects) == 2 and subjects[0].differs_from(subjects[1]):
        lines += explain_pair(evidence, *subjects)
    elif subjects:
        if len(subjects) == 2:
            lines.append(f"Joined: both are {subjects[0].kind} {subjects[0].id}.\n")
        lines += explain_entity(evidence, subjects[0])
    return "\n".join(filter(None, lines))
