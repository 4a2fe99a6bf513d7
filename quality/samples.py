"""Rows that show why a gate failed.

What is gone may have been taken down, so only its ids are shown.
"""

from oag.graph.duckdb.connection import literal, over_parquet
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TABLES
from oag.quality.comparison import add_parent_views

SAMPLED = 3
WIDTH = 120
SAMPLES = {
    "loss": """
        SELECT source, source_id AS gone, paper_id FROM old_paper_sources
        ANTI JOIN paper_sources USING (source, source_id) WHERE {of_source} ORDER BY ALL
    """,
    "loss.citations": """
        SELECT citing_id, cited_id AS no_longer_cited FROM old_citations ANTI JOIN citations USING (citing_id, cited_id)
        WHERE citing_id IN (SELECT paper_id FROM old_paper_sources WHERE {of_source}) ORDER BY ALL
    """,
    "loss.mentions": """
        SELECT source, source_id, position AS gone
        FROM old_mentions ANTI JOIN mentions USING (source, source_id, position)
        SEMI JOIN paper_sources USING (source, source_id) WHERE {of_source} ORDER BY ALL
    """,
    "loss.authorships": """
        SELECT paper_id, position AS gone FROM old_authorships ANTI JOIN authorships USING (paper_id, position)
        SEMI JOIN papers USING (paper_id) ORDER BY ALL
    """,
    "loss.organizations": """
        SELECT ror AS gone, name FROM old_affiliations ANTI JOIN affiliations USING (ror)
        WHERE ror IS NOT NULL ORDER BY ALL
    """,
    "fill": """
        SELECT source, source_id, paper_id, papers.title FROM paper_sources JOIN papers USING (paper_id)
        JOIN old_papers USING (paper_id)
        WHERE {of_source} AND papers.{what} IS NULL AND old_papers.{what} IS NOT NULL ORDER BY ALL
    """,
    "links": """
        SELECT source, source_id, old.paper_id AS was, new.paper_id AS now
        FROM old_paper_sources old JOIN paper_sources new USING (source, source_id)
        WHERE {of_source} AND old.paper_id IN (SELECT paper_id FROM old_paper_sources WHERE NOT {of_source})
            AND new.paper_id NOT IN (SELECT paper_id FROM paper_sources WHERE NOT {of_source}) ORDER BY ALL
    """,
    "ids": "SELECT old_id, new_id, reason FROM redirects JOIN old_{what} ON old_id = {key} ORDER BY ALL",
    "ids.records": """
        SELECT source, source_id, old.paper_id AS was, new.paper_id AS now
        FROM old_paper_sources old LEFT JOIN paper_sources new USING (source, source_id)
        WHERE {of_source} AND old.paper_id IS DISTINCT FROM new.paper_id ORDER BY ALL
    """,
    "cluster.papers": """
        SELECT paper_id, title, count(*) AS records FROM paper_sources JOIN papers USING (paper_id)
        WHERE {of_source} GROUP BY ALL ORDER BY records DESC, paper_id
    """,
    "cluster.authors": """
        SELECT author_id, name, count(*) AS mentions FROM mentions JOIN authors USING (author_id)
        WHERE {of_source} GROUP BY ALL ORDER BY mentions DESC, author_id
    """,
}
"""By a gate's name, or by its beginning."""


def gate_samples(gate: str, parent: Snapshot | None, snapshot: Snapshot, scratch: Location) -> list[Json]:
    """A few of the rows behind the failure of a gate."""
    family, *rest = gate.split(".")
    source = rest.pop() if family == "links" or len(rest) == 2 else None
    what = rest[0] if rest else ""
    query = SAMPLES.get(f"{family}.{what}") or SAMPLES.get(family)
    what = "venue_id" if what == "venue" else what
    if query is None or (family == "fill" and what not in TABLES["papers"].names):
        return []
    with over_parquet(snapshot, scratch) as db:
        if parent:
            add_parent_views(db, parent)
        of_source = f"source = {literal(source)}" if source else "true"
        rows = db.sql(f"{query.format(of_source=of_source, what=what, key=what[:-1] + '_id')} LIMIT {SAMPLED}")
        return [
            {name: str(value)[:WIDTH] for name, value in zip(rows.columns, row, strict=True) if value is not None}
            for row in rows.fetchall()
        ]
