"""Name the rival of a link that was refused as a tie."""

from oag.etl.link.clustering import marks_of
from oag.etl.link.greedy import TIE, Clusters
from oag.query.explain.evidence import Evidence

RIVALS_READ = 20


def with_rival(evidence: Evidence, kind: str, decision: str, one: int, other: int) -> str:
    """The decision on the link between two items and, if it is a tie, the entity that fitted one of them as well."""
    if decision != TIE:
        return decision
    rivals = evidence.rows(
        f"""
        WITH ends AS (SELECT id, cluster FROM {kind}_items WHERE id IN ($1, $2)),
        both_ways AS (FROM {kind}_links UNION ALL SELECT other, one, score, decision FROM {kind}_links)
        SELECT e.id, label, score, i.cluster, (SELECT cluster FROM ends WHERE ends.id != l.one) AS partner
        FROM both_ways l JOIN {kind}_items i ON i.id = l.other
        JOIN entities e ON e.kind = '{kind}' AND e.cluster = i.cluster
        WHERE l.one IN ($1, $2) AND decision = $3 AND i.cluster NOT IN (SELECT cluster FROM ends)
        ORDER BY score DESC, e.id LIMIT {RIVALS_READ}
        """,
        *(one, other, TIE),
    )
    # The settled end of the link may have ties of its own, with items that conflict with nothing.
    conflicting = (rival for rival in rivals if conflict(evidence, kind, rival["cluster"], rival["partner"]))
    if rival := next(conflicting, rivals[0] if rivals else None):
        return f"{decision}: {kind} {rival['id']}, {rival['label']}, with score {rival['score']:+.1f}"
    return decision


def conflict(evidence: Evidence, kind: str, first: int, second: int) -> str | None:
    """What in the marks of two clusters keeps them apart."""
    sides = (evidence.items(kind, "cluster = ?", cluster) for cluster in (first, second))
    return Clusters([[mark for marks in marks_of(side) for mark in marks] for side in sides]).veto(0, 1)
