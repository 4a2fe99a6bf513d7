"""Lasting names for what the linker clustered. Its integer keys change from run to run; these do not."""

from collections.abc import Sequence

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, meet
from oag.graph.schema.tables import TEXT

_BOTH = "unnest(['paper', 'family']) AS kind, unnest([paper, family]) AS cluster"


def all_members(records: Stored, mentions: Stored, venues: Flow, affiliations: Flow, fields: Flow) -> Flow:
    """`kind, cluster, member, weight` for all kinds. Records come with their `paper` and `family`."""
    named = records.select("source", "source_id", "paper", "family").with_columns(member="source || ':' || source_id")
    papers = named.select("member", "paper", "family") + _absorbed(records, named)
    return (
        papers.sql(f"SELECT {_BOTH}, member, 1::BIGINT AS weight FROM piece")
        + mentions.select("author", "member").sql(
            "SELECT 'author' AS kind, author AS cluster, member, 1::BIGINT AS weight FROM piece"
        )
        + _items("venue", venues)
        + _items("affiliation", affiliations)
        + _items("field", fields)
    )


def _absorbed(records: Stored, named: Flow) -> Flow:
    """Records that their own source merged into another. They stay members, so that their ids redirect to it."""
    stated = records.select("source", "paper", "family", "same_as").sql("""
        FROM (SELECT source, paper, family, unnest(same_as) AS member FROM piece)
        WHERE starts_with(member, source || ':')
    """)
    return meet("member", stated=stated, named=named.select("member")).sql("""
        SELECT member, min(paper) AS paper, arg_min(family, paper) AS family
        FROM stated ANTI JOIN named USING (member) GROUP BY member
    """)


def removed_members(takedowns: Sequence[Correction]) -> pa.Table:
    """`kind, member` of what was taken down, so that its tombstone can say so."""
    members = sorted({member for line in takedowns if line.fingerprint for member in line.fingerprint.members})
    rows = [{"kind": kind, "member": member} for kind, member in members]
    return pa.Table.from_pylist(rows, pa.schema([("kind", TEXT), ("member", TEXT)]))


def _items(kind: str, items: Flow) -> Flow:
    """Items weigh as much as they are used. Where several have one name, the lesser are numbered.

    Those within one cluster are numbered last. They matter when two namesakes merge, so that both ids still resolve.
    """
    return items.select("member", "cluster", "uses", "name").by("member").sql(f"""
        SELECT
            '{kind}' AS kind, cluster, concat_ws('#', member, nullif(rank, 1)) AS member,
            greatest(uses, 1)::BIGINT AS weight
        FROM (
            SELECT member, cluster, IF(place = 1, total, 0) AS uses,
                row_number() OVER (PARTITION BY member ORDER BY place > 1, total DESC, first, cluster) AS rank
            FROM (
                SELECT member, cluster, sum(uses) OVER own AS total, min(name) OVER own AS first,
                    row_number() OVER own AS place
                FROM piece WINDOW own AS (PARTITION BY member, cluster)
            )
        )
    """)  # fmt: skip
