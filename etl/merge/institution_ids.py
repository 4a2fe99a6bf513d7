"""Let an institution's id follow its authorships when the affiliations are read in a new way.

A new registry or a new release may give the same strings other items, whose lasting names the id registry has never
seen. Each earlier id is then a member itself: of the clusters that its authorships now have.
"""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.merge.ids import removed_ids
from oag.etl.merge.outputs import HELD
from oag.etl.merge.registry import Registry
from oag.graph.flows.files import Stored, keep, scan
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import is_best
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import AFFILIATIONS, TABLES

PREFIX = "id:"
NAMES_COMPARED = 10
VERY_SIMILAR = 0.9
"""As a Jaro similarity."""


def with_earlier_ids(
    spark: SparkSession,
    members: Flow,
    before: Registry,
    parent: Snapshot,
    mentions: Stored,
    items: Stored,
    removed: pa.Table,
    scratch: Location,
) -> tuple[Flow, Registry]:
    """The members and the parent's claims, each with a row for every earlier id that is still in use."""
    names = scan(spark, AFFILIATIONS, parent.table(AFFILIATIONS.name)).select("affiliation_id", "name")
    found = _heirs(_candidates(spark, parent, mentions), names, items, removed_ids(before.claims, removed))
    heirs = keep(found, scratch / "institution_heirs")
    named = heirs.with_columns(
        kind="'affiliation'", member=f"'{PREFIX}' || id", standing=f"'{HELD}'", split="NULL::TEXT"
    )
    earlier = before.claims.where(f"NOT (kind = 'affiliation' AND starts_with(member, '{PREFIX}'))")
    return members + named, replace(before, claims=earlier + named)


def _candidates(spark: SparkSession, parent: Snapshot, mentions: Stored) -> Flow:
    """Each earlier id with each cluster of the same authorships, and how many have that `combination` of both."""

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
    both = meet("paper_id", signed=signed, earlier=table("authorships", "paper_id", "author_id", "affiliation_ids"))
    bylines = both.sql("""
        SELECT ids, clusters, count(*) AS n
        FROM (
            SELECT any_value(affiliation_ids) AS ids, list_sort(list_distinct(flatten(list(institutions)))) AS clusters
            FROM signed JOIN earlier USING (paper_id, author_id) GROUP BY paper_id, author_id
        )
        WHERE len(ids) > 0 GROUP BY ALL
    """).with_columns(combination="key_of((ids, clusters))")
    return bylines.by("combination").sql("""
        SELECT combination, id AS affiliation_id, unnest(clusters) AS cluster, n
        FROM (SELECT combination, unnest(any_value(ids)) AS id, any_value(clusters) AS clusters, sum(n)::BIGINT AS n
            FROM piece GROUP BY combination)
    """)


def _heirs(candidates: Flow, names: Flow, items: Stored, removed: Flow) -> Flow:
    """`id, cluster, weight`: for each earlier id, the cluster that has most of its authorships, and their number.

    Among an author's institutions, an id goes to the most similar by name. If that one fits another id better, the
    authorship weighs nothing, so it decides only for an id with no other heir. An id that was taken down needs a very
    similar name.
    """
    spellings = (
        items.select("cluster", "name", "uses", "is_listed")
        .by("cluster")
        .sql(f"""
        SELECT cluster, list(lower(name) ORDER BY is_listed DESC, uses DESC, name)[:{NAMES_COMPARED}] AS names
        FROM piece GROUP BY cluster
    """)
    )
    named = candidates.joined(names, "affiliation_id").with_columns(id="affiliation_id")
    flagged = removed.by("id").sql("SELECT DISTINCT id, true AS is_removed FROM piece")
    compared = named.joined(flagged, "id", outer=True).joined(spellings, "cluster")
    scored = compared.sql("""
        SELECT combination, id, cluster, n, is_removed,
            list_max([jaro_similarity(lower(name), one) FOR one IN names]) AS likeness
        FROM piece
    """)
    paired = scored.by("combination").sql(f"""
        SELECT id, cluster, IF(likeness >= {VERY_SIMILAR} OR is_mutual, n, 0) AS n
        FROM (SELECT *, {is_best("combination, cluster", "likeness", "id")} AS is_mutual FROM piece)
        WHERE is_removed IS NULL OR likeness >= {VERY_SIMILAR}
        QUALIFY {is_best("combination, id", "likeness", "cluster")}
    """)
    return paired.by("id").sql(f"""
        SELECT id, cluster, sum(n)::BIGINT AS weight FROM piece GROUP BY id, cluster
        QUALIFY {is_best("id", "sum(n)", "count(*)", "cluster")}
    """)
