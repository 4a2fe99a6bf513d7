"""The queries that compute the index's tables of source records, and of the linker's evidence.

A *member* is what the linker clusters into an entity: a record, an author of a paper, or a name of a venue or an
institution. A purge deletes a snapshot's evidence, and `oag gc` may delete its parsed dumps. The tables then lack what
came from there.
"""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from oag.etl.link.greedy import JOINED
from oag.graph.duckdb.connection import parquet_sql
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import LINKED_KINDS, NAME_LINKED_KINDS

RECORD_COLUMNS = (
    "title", "year", "date", "kind", "doi", "pmid", "arxiv_id", "publisher", "volume", "issue", "first_page",
    "last_page",
)  # fmt: skip
"""The columns of a paper that are shown for each of its records."""
MAX_VALUES = 5
"""The most ids, names or affiliations that are kept of a person or another entity, for each source."""

_NO_EVIDENCE = {
    "items_": "NULL::BIGINT AS owner_id, 0::BIGINT AS item, '' AS kind, '' AS member, '' AS label, 0::BIGINT AS uses",
    "decisions_": "'' AS kind, 0::BIGINT AS a, 0::BIGINT AS b, 0::DOUBLE AS score, '' AS decision, false AS is_weakest",
    "provenance_": "'' AS source, '' AS source_id, []::VARCHAR[] AS columns",
}


def add_source_views(db: DuckDBPyConnection, snapshot: Snapshot, parsed: Sequence[Location]) -> None:
    """Create the views and temporary tables that the queries of `SOURCE_TABLES` read."""
    columns = ", ".join(RECORD_COLUMNS)
    records = [
        f"SELECT source, source_id, {columns}, venue.name FROM {parquet_sql(path / 'records')}" for path in parsed
    ]
    no_records = f"SELECT '' AS source, '' AS source_id, {columns}, '' AS venue FROM papers WHERE false"
    db.execute(f"CREATE VIEW parsed_ AS {' UNION ALL '.join([no_records, *records])}")
    if not snapshot.evidence.is_dir():
        for name, empty_columns in _NO_EVIDENCE.items():
            db.execute(f"CREATE VIEW {name} AS SELECT {empty_columns} WHERE false")
        return
    items, decisions = [], []
    for kind in LINKED_KINDS:
        own, links, resolved = (parquet_sql(snapshot.evidence / kind / name) for name in ("items", "links", "resolved"))
        items.append(f"""
            SELECT e.id AS owner_id, i.id AS item, e.kind, members[1] AS member, label,
                {"uses" if kind in NAME_LINKED_KINDS else 1} AS uses
            FROM {own} i LEFT JOIN {resolved} r USING (id) JOIN {parquet_sql(snapshot.evidence / "entities")} e
                ON e.kind = '{kind}' AND e.cluster = coalesce(r.cluster, i.id)""")
        decisions.append(f"""
            SELECT '{kind}' AS kind, id AS a, link."right" AS b, link.score, link.decision,
                abs(link.score - weakest) < 0.001 AS is_weakest
            FROM (SELECT id, weakest, unnest(links) AS link FROM {resolved})
            UNION ALL SELECT '{kind}', "left", "right", score, veto, false FROM {links} WHERE veto IS NOT NULL""")
    db.execute(f"CREATE TEMP TABLE items_ AS {' UNION ALL '.join(items)}")
    db.execute(f"CREATE VIEW decisions_ AS {' UNION ALL '.join(decisions)}")
    db.execute(f"CREATE VIEW provenance_ AS FROM {parquet_sql(snapshot.evidence / 'provenance')}")


_KINDS_WITH_IDS = ("author", *NAME_LINKED_KINDS, "funder")
_SOURCE_VALUES = " UNION ALL ".join([
    *(f"SELECT {kind}_id, source, 'ids', source_id FROM {kind}_sources" for kind in _KINDS_WITH_IDS),
    "SELECT author_id, source, 'names', raw_name FROM mentions",
    "SELECT author_id, source, 'affiliations', raw_affiliation FROM mentions WHERE raw_affiliation IS NOT NULL",
])  # fmt: skip
_LINKS = f"""
    WITH links AS (
        SELECT x.owner_id, y.owner_id AS other_id, a, b, score, decision, d.kind, is_weakest
        FROM decisions_ d
            JOIN items_ x ON x.kind = d.kind AND x.item = a JOIN items_ y ON y.kind = d.kind AND y.item = b
    )
    FROM links UNION ALL
    SELECT other_id, owner_id, b, a, score, decision, kind, false FROM links
    WHERE decision != '{JOINED}' AND other_id != owner_id"""

SOURCE_TABLES = {
    # The parsed dumps keep what a takedown removed until `oag gc` purges them. So authors are read from `mentions`, and
    # the name of a venue is kept only if the snapshot still knows it.
    "records": f"""
        SELECT paper_id, source, source_id, {", ".join(f"r.{column}" for column in RECORD_COLUMNS)},
            IF(r.venue IN (SELECT label FROM items_ WHERE kind = 'venue' UNION SELECT name FROM venues), r.venue, NULL)
                AS venue,
            n_citations, p.columns AS chosen
        FROM paper_sources LEFT JOIN parsed_ r USING (source, source_id)
            LEFT JOIN (SELECT source, source_id, columns FROM provenance_) p USING (source, source_id)""",
    "mentions": """
        SELECT paper_id, source, source_id, position, raw_name, author_id
        FROM mentions JOIN paper_sources USING (source, source_id)""",
    "source_values": f"""
        SELECT owner_id, source, heading, value, count(*) AS n
        FROM ({_SOURCE_VALUES}) t(owner_id, source, heading, value) GROUP BY 1, 2, 3, 4
        QUALIFY row_number() OVER (PARTITION BY owner_id, source, heading ORDER BY n DESC, value) <= {MAX_VALUES}""",
    "members": "SELECT owner_id, item, member, label, uses FROM items_",
    "links": _LINKS,
}
"""The query for each table. A link joins the members whose `item` is `a` and `b`.

A refused link between two entities has a row for each of them.
"""
