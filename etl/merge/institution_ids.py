"""Keep institution ids stable when the affiliation strings are parsed in a new way.

A new registry such as ROR, or a new release of oag, may turn the same strings into other items, whose member names the
id registry has never seen. So each earlier id is added as a member itself, named `id:ID`, to the cluster that most of
its authorships now have.
"""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.merge.ids import removed_ids
from oag.etl.merge.outputs import HELD
from oag.etl.merge.registry import Registry
from oag.graph.arrow_sql import is_best
from oag.graph.flows.files import Stored, checkpoint, scan
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import AFFILIATIONS, TABLES

MEMBER_PREFIX = "id:"
MAX_NAMES_COMPARED = 10
"""An earlier id's name is compared with this many of a cluster's names."""
VERY_SIMILAR = 0.9
"""The Jaro similarity above which two names are taken to be of the same institution."""


def with_earlier_ids(
    spark: SparkSession,
    members: Flow,
    registry: Registry,
    parent: Snapshot,
    mentions: Stored,
    items: Stored,
    removed: pa.Table,
    scratch: Location,
) -> tuple[Flow, Registry]:
    """Let institutions keep their ids after a change of parser, by following where each id's authorships went.

    Return `members` and the parent's `registry`, each with an extra row `id:ID` that ties such an id to its new
    cluster.
    """
    names = scan(spark, AFFILIATIONS, parent.table(AFFILIATIONS.name)).select("affiliation_id", "name")
    candidates, taken_down = _candidate_heirs(spark, parent, mentions), removed_ids(registry.claims, removed)
    heirs = checkpoint(_choose_heirs(candidates, names, items, taken_down), scratch / "institution_heirs")
    id_members = heirs.with_columns(
        kind="'affiliation'", member=f"'{MEMBER_PREFIX}' || id", standing=f"'{HELD}'", split="NULL::TEXT"
    )
    other_claims = registry.claims.where(f"NOT (kind = 'affiliation' AND starts_with(member, '{MEMBER_PREFIX}'))")
    return members + id_members, replace(registry, claims=other_claims + id_members)


def _candidate_heirs(spark: SparkSession, parent: Snapshot, mentions: Stored) -> Flow:
    """Pair each earlier id with each cluster that the same authorships have now.

    A `combination` stands for an authorship's set of earlier ids together with its set of new clusters, and `n` counts
    the authorships that have it.
    """

    def old_table(name: str, *columns: str) -> Stored:
        return scan(spark, TABLES[name], parent.table(name)).select(*columns)

    authored = cogroup(
        "source_id",
        new_mentions=mentions.select("source", "source_id", "position", "institutions").where("len(institutions) > 0"),
        old_mentions=old_table("mentions", "source", "source_id", "position", "author_id"),
        records=old_table("paper_sources", "source", "source_id", "paper_id"),
    ).sql("""
        SELECT paper_id, author_id, institutions
        FROM new_mentions JOIN old_mentions USING (source, source_id, position) JOIN records USING (source, source_id)
    """)
    earlier = old_table("authorships", "paper_id", "author_id", "affiliation_ids")
    bylines = cogroup("paper_id", authored=authored, earlier=earlier).sql("""
        SELECT ids, clusters, count(*) AS n
        FROM (
            SELECT any_value(affiliation_ids) AS ids, list_sort(list_distinct(flatten(list(institutions)))) AS clusters
            FROM authored JOIN earlier USING (paper_id, author_id) GROUP BY paper_id, author_id
        )
        WHERE len(ids) > 0 GROUP BY ALL
    """)
    by_combination = bylines.with_columns(combination="key_of((ids, clusters))").repartition("combination")
    return by_combination.sql("""
        SELECT combination, id AS affiliation_id, unnest(clusters) AS cluster, n
        FROM (SELECT combination, unnest(any_value(ids)) AS id, any_value(clusters) AS clusters, sum(n)::BIGINT AS n
            FROM piece GROUP BY combination)
    """)


def _choose_heirs(candidates: Flow, names: Flow, items: Stored, removed: Flow) -> Flow:
    """Return `id, cluster, weight`: for each earlier id, the cluster with most of its authorships, and their number.

    If an authorship has several institutions, an id goes to the one with the most similar name. If that cluster fits
    another id better, the authorship has no weight, so it only decides for an id that has no other heir. An id that was
    taken down needs a very similar name.
    """
    by_cluster = items.select("cluster", "name", "uses", "is_listed").repartition("cluster")
    spellings = by_cluster.sql(f"""
        SELECT cluster, list(lower(name) ORDER BY is_listed DESC, uses DESC, name)[:{MAX_NAMES_COMPARED}] AS names
        FROM piece GROUP BY cluster
    """)
    with_names = candidates.joined(names, "affiliation_id").with_columns(id="affiliation_id")
    flagged = removed.repartition("id").sql("SELECT DISTINCT id, true AS is_removed FROM piece")
    compared = with_names.joined(flagged, "id", outer=True).joined(spellings, "cluster")
    scored = compared.sql("""
        SELECT combination, id, cluster, n, is_removed,
            list_max([jaro_similarity(lower(name), spelling) FOR spelling IN names]) AS similarity
        FROM piece
    """)
    paired = scored.repartition("combination").sql(f"""
        SELECT id, cluster, IF(similarity >= {VERY_SIMILAR} OR is_mutual, n, 0) AS n
        FROM (SELECT *, {is_best("combination, cluster", "similarity", "id")} AS is_mutual FROM piece)
        WHERE is_removed IS NULL OR similarity >= {VERY_SIMILAR}
        QUALIFY {is_best("combination, id", "similarity", "cluster")}
    """)
    return paired.repartition("id").sql(f"""
        SELECT id, cluster, sum(n)::BIGINT AS weight FROM piece GROUP BY id, cluster
        QUALIFY {is_best("id", "sum(n)", "count(*)", "cluster")}
    """)
