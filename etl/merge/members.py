"""List the members of all clusters under their stable names.

The linker identifies records, mentions and items by integer keys that change from run to run. The id registry uses
*member names* instead, such as `mag:1234`. They are stored, so they are part of the registry's format.
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.schema.tables import TEXT

_PAPER_AND_FAMILY = "unnest(['paper', 'family']) AS kind, unnest([paper, family]) AS cluster"


def all_members(records: Stored, mentions: Stored, items: Mapping[str, Flow]) -> Flow:
    """List what each cluster consists of, as `kind, cluster, member, weight`, so that it can inherit a stable id.

    A record is a member of its `paper` and of its `family`. `weight` is the member's vote on which id a cluster keeps.

    `member` is a name that is the same in every run, such as `mag:1234`, for a record, a mention, or one of the `items`
    (the names and source ids of venues, institutions and fields).
    """
    named = records.select("source", "source_id", "paper", "family").with_columns(member="source || ':' || source_id")
    papers = named.select("member", "paper", "family") + _absorbed_records(records, named)
    authors = mentions.select("author", "member")
    members = papers.sql(f"SELECT {_PAPER_AND_FAMILY}, member, 1::BIGINT AS weight FROM piece")
    members += authors.sql("SELECT 'author' AS kind, author AS cluster, member, 1::BIGINT AS weight FROM piece")
    return sum((_item_members(kind, rows) for kind, rows in items.items()), members)


def _absorbed_records(records: Stored, named: Flow) -> Flow:
    """Return `member, paper, family` for each old record id (`member`) that its source has merged into another record.

    Such a record stays in the id registry, so that its paper id redirects.
    """
    aliases = records.select("source", "paper", "family", "same_as").sql("""
        FROM (SELECT source, paper, family, unnest(same_as) AS member FROM piece)
        WHERE starts_with(member, source || ':')
    """)
    return cogroup("member", aliases=aliases, named=named.select("member")).sql("""
        SELECT member, min(paper) AS paper, arg_min(family, paper) AS family
        FROM aliases ANTI JOIN named USING (member) GROUP BY member
    """)


def removed_members(takedowns: Sequence[Correction]) -> pa.Table:
    """Return `kind, member` for each id registry name, such as `mag:1234`, that a takedown removed.

    Their redirects get the reason `removed`.
    """
    members = sorted({member for line in takedowns for member in line.facts.members})
    rows = [{"kind": kind, "member": member} for kind, member in members]
    return pa.Table.from_pylist(rows, pa.schema([("kind", TEXT), ("member", TEXT)]))


def _item_members(kind: str, items: Flow) -> Flow:
    """Return `kind, cluster, member, weight` for each name or source id of a venue, an institution or a field.

    If several items have the same member name, all but the most used get a suffix: `#2`, `#3` and so on. Repeats within
    one cluster are numbered last. They are kept so that both ids still resolve when two such items merge.

    `weight` is the number of uses, and is the item's vote on which id its cluster keeps.
    """
    return items.select("member", "cluster", "uses", "name").repartition("member").sql(f"""
        SELECT
            '{kind}' AS kind, cluster, concat_ws('#', member, nullif(rank, 1)) AS member,
            greatest(uses, 1)::BIGINT AS weight
        FROM (
            SELECT member, cluster, IF(nth = 1, total, 0) AS uses,
                row_number() OVER (PARTITION BY member ORDER BY nth > 1, total DESC, first_name, cluster) AS rank
            FROM (
                SELECT member, cluster, sum(uses) OVER same_cluster AS total, min(name) OVER same_cluster AS first_name,
                    row_number() OVER same_cluster AS nth
                FROM piece WINDOW same_cluster AS (PARTITION BY member, cluster)
            )
        )
    """)  # fmt: skip
