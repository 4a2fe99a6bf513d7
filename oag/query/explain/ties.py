"""Explain a *tie*: a link that was refused because one of its items fitted a conflicting rival just as well."""

from oag.etl.link.clustering import list_marks
from oag.etl.link.greedy import TIE, Clusters
from oag.etl.link.rows import Row
from oag.query.explain.evidence import EvidenceReader

MAX_RIVALS = 20


def describe_decision(evidence: EvidenceReader, kind: str, link: Row) -> str:
    """Say why the linker made or refused a link. If another candidate fitted as well, name it and give its score."""
    if link["decision"] != TIE:
        return link["decision"]
    # Find the other tied links of the two items. `partner` is the cluster that the rival competes with.
    query = f"""
        WITH ends AS (SELECT id, cluster FROM {kind}_items WHERE id IN ($1, $2)),
        both_ways AS (FROM {kind}_links UNION ALL SELECT b, a, score, decision FROM {kind}_links)
        SELECT e.id, label, score, i.cluster, (SELECT cluster FROM ends WHERE ends.id != l.a) AS partner
        FROM both_ways l JOIN {kind}_items i ON i.id = l.b
        JOIN entities e ON e.kind = '{kind}' AND e.cluster = i.cluster
        WHERE l.a IN ($1, $2) AND decision = $3 AND i.cluster NOT IN (SELECT cluster FROM ends)
        ORDER BY score DESC, e.id LIMIT {MAX_RIVALS}
    """
    if not (rivals := evidence.rows(query, link["a"], link["b"], TIE)):
        return TIE
    # One of the two items may have unrelated ties of its own, so prefer a rival that really conflicts.
    rival = next((row for row in rivals if mark_conflict(evidence, kind, row["cluster"], row["partner"])), rivals[0])
    return f"{TIE}: {kind} {rival['id']}, {rival['label']}, with score {rival['score']:+.1f}"


def mark_conflict(evidence: EvidenceReader, kind: str, first: int, second: int) -> str | None:
    """Return why two clusters cannot be one entity, such as different countries or ORCIDs, or None if they can be."""
    sides = (evidence.items(kind, "cluster = ?", cluster) for cluster in (first, second))
    return Clusters([[mark for marks in list_marks(side) for mark in marks] for side in sides]).veto(0, 1)
