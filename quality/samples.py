"""Sample rows that show why a gate failed.

A row that is gone may have been taken down, so the queries show only its ids.
"""

from oag.graph.duckdb.engine import Engine, portable_literal
from oag.graph.lake.layout import Json
from oag.graph.schema.entities import ENTITY_KINDS
from oag.graph.schema.tables import TABLES

SAMPLE_ROWS = 3
SAMPLE_WIDTH = 120
"""A value in a sample row is cut to this many characters."""
_KIND_OF_TABLE = {kind.table.name: kind for kind in ENTITY_KINDS.values()}
QUERIES = {
    "loss": """
        SELECT source, source_id AS gone, paper_id FROM old_paper_sources
        ANTI JOIN paper_sources USING (source, source_id) WHERE {of_source} ORDER BY ALL
    """,
    "loss.citations": """
        SELECT citing_id, cited_id AS no_longer_cited FROM old_citations ANTI JOIN citations USING (citing_id, cited_id)
        SEMI JOIN (SELECT paper_id FROM old_paper_sources WHERE {of_source}) ON paper_id = citing_id ORDER BY ALL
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
        WHERE {of_source} AND papers.{subject} IS NULL AND old_papers.{subject} IS NOT NULL ORDER BY ALL
    """,
    "links": """
        SELECT source, source_id, old.paper_id AS was, new.paper_id AS now
        FROM old_paper_sources old JOIN paper_sources new USING (source, source_id)
        SEMI JOIN (SELECT paper_id AS was_shared FROM old_paper_sources WHERE NOT {of_source})
            ON was_shared = old.paper_id
        ANTI JOIN (SELECT paper_id AS is_shared FROM paper_sources WHERE NOT {of_source}) ON is_shared = new.paper_id
        WHERE {of_source} ORDER BY ALL
    """,
    "ids": "SELECT old_id, new_id, reason FROM redirects JOIN old_{subject} ON old_id = {kind.id_column} ORDER BY ALL",
    "ids.records": """
        SELECT source, source_id, old.paper_id AS was, new.paper_id AS now
        FROM old_paper_sources old LEFT JOIN paper_sources new USING (source, source_id)
        WHERE {of_source} AND old.paper_id IS DISTINCT FROM new.paper_id ORDER BY ALL
    """,
    "cluster": """
        SELECT {kind.id_column}, {kind.label_column}, count(*) AS {kind.members}
        FROM {kind.member_table} JOIN {subject} USING ({kind.id_column})
        WHERE {of_source} GROUP BY ALL ORDER BY {kind.members} DESC, {kind.id_column}
    """,
}
"""A gate is named `GROUP[.SUBJECT][.SOURCE]`, as in `fill.year.mag`. Its query is under `GROUP.SUBJECT` or `GROUP`.

In a query, `of_source` is the condition that a row is of the gate's source. If `subject` is the name of an entity
table, `kind` is its `EntityKind`. Each query ends with its ORDER BY clause.
"""


def gate_samples(engine: Engine, gate: str) -> list[Json]:
    """Return a few of the rows that made a gate fail, or none if no query can show them."""
    group, *parts = gate.split(".")
    source = parts.pop() if group == "links" or len(parts) == 2 else None
    subject = parts[0] if parts else ""
    query = QUERIES.get(f"{group}.{subject}") or QUERIES.get(group)
    subject = "venue_id" if subject == "venue" else subject  # A record has a `venue`, and a paper a `venue_id`.
    if query is None or (group == "fill" and subject not in TABLES["papers"].names):
        return []
    of_source = f"source = {portable_literal(source)}" if source else "true"
    query = query.format(of_source=of_source, subject=subject, kind=_KIND_OF_TABLE.get(subject))
    rows = engine.fetch_dicts(f"{query} NULLS LAST LIMIT {SAMPLE_ROWS}")
    return [{name: str(cell)[:SAMPLE_WIDTH] for name, cell in row.items() if cell is not None} for row in rows]
