"""Let an institution's id follow its authorships when the affiliations are read in a new way.

A new registry or a new release may give the same strings other items, whose lasting names the id registry has never
seen. Each earlier id is then a member itself: of the clusters that its authorships now have.
"""

from dataclasses import replace

from pyspark.sql import SparkSession

from etl.merge.outputs import HELD
from etl.merge.registry import Registry
from graph.flows.files import Stored, keep, scan
from graph.flows.flow import Flow, meet
from graph.flows.sql import is_best
from graph.lake import Snapshot
from graph.locations import Location
from graph.schema import TABLES

PREFIX = "id:"


def with_earlier_ids(
    spark: SparkSession,
    members: Flow,
    before: Registry,
    parent: Snapshot,
    mentions: Stored,
    items: Stored,
    scratch: Location,
) -> tuple[Flow, Registry]:
    """The members and the parent's claims, each with a row for every earlier id that is still in use."""
    heirs = keep(_heirs(spark, parent, mentions, items), scratch / "institution_heirs")
    named = heirs.with_columns(
        kind="'affiliation'", member=f"'{PREFIX}' || id", standing=f"'{HELD}'", split="NULL::TEXT"
    )
    earlier = before.claims.where(f"NOT (kind = 'affiliation' AND starts_with(member, '{PREFIX}'))")
    return members + named, replace(before, claims=earlier + named)


def _heirs(spark: SparkSession, parent: Snapshot, mentions: Stored, items: Stored) -> Flow:
    """`id, cluster, weight`: for each earlier id, the cluster that has most of its mentions, and their number."""

    def table(name: str, *columns: str) -> Stored:
        return scan(spark, TABLES[name], parent.table(name)).select(*columns)

    signed = meet(
        "source_id",
        now=mentions.select("source", "source_id", "position", "institutions").where("len(institutions) > 0"),
        then=table("mentions", "source", "source_id", "position", "author_id"),
        records=table("paper_sources", "source", "source_id", "paper_id"),
    ).sql("""
        SELECT paper_id, author_id, institutions
        FROM now JOIN "then" USING (source, source_id, position) JOIN records USING (source, source_id)
    """)
    # Of an author's several institutions, an earlier one is taken to be that with the most similar name.
    pairs = meet(
        "paper_id", signed=signed, earlier=table("authorships", "paper_id", "author_id", "affiliation_ids")
    ).sql("""
        SELECT key_of((paper_id, author_id)) AS authorship, id AS affiliation_id, cluster
        FROM (SELECT paper_id, author_id, unnest(institutions) AS cluster FROM signed)
        JOIN (SELECT paper_id, author_id, unnest(affiliation_ids) AS id FROM earlier) USING (paper_id, author_id)
        GROUP BY ALL
    """)
    counted = pairs.sql("""
        SELECT affiliation_id, choices, count(*) AS n
        FROM (SELECT affiliation_id, list_sort(list(cluster)) AS choices FROM piece GROUP BY authorship, affiliation_id)
        GROUP BY ALL
    """)
    choices = counted.joined(table("affiliations", "affiliation_id", "name"), "affiliation_id").sql(
        "SELECT affiliation_id AS id, name AS earlier_name, key_of(choices) AS choice, unnest(choices) AS cluster, n "
        "FROM (SELECT affiliation_id, name, choices, sum(n)::BIGINT AS n FROM piece GROUP BY ALL)"
    )
    compared = meet("cluster", choices=choices, items=items.select("cluster", "name")).sql("""
        SELECT id, choice, cluster, n, max(jaro_similarity(lower(earlier_name), lower(name))) AS likeness
        FROM choices JOIN (SELECT DISTINCT * FROM items) USING (cluster) GROUP BY ALL
    """)
    return compared.by("id").sql(f"""
        SELECT id, cluster, sum(n)::BIGINT AS weight
        FROM (FROM piece QUALIFY {is_best("id, choice", "likeness", "cluster")}) GROUP BY id, cluster
        QUALIFY {is_best("id", "sum(n)", "cluster")}
    """)
