"""Keep institution ids stable when the affiliation strings are parsed in a new way.

A new registry such as ROR, or a new release of oag, may turn the same strings into other items, whose member names the
id registry has never seen. So each earlier id is added as a member itself, named `id:ID`, to the cluster that most of
its authorships now have.
"""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.merge.ids import removed_ids
from oag.etl.merge.outputs import HELD
from oag.etl.merge.registry import Registry
from oag.graph.arrow_sql import query
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import AFFILIATIONS, AUTHORSHIPS, MENTIONS, PAPER_SOURCES
from oag.graph.spark.files import checkpoint, read_table
from oag.graph.spark.groups import first_in_group
from oag.graph.spark.kernels import map_batches

MEMBER_PREFIX = "id:"
MAX_NAMES_COMPARED = 10
"""An earlier id's name is compared with this many of a cluster's names."""
VERY_SIMILAR = 0.9
"""The Jaro similarity above which two names are taken to be of the same institution."""


def with_earlier_ids(
    spark: SparkSession,
    members: DataFrame,
    registry: Registry,
    parent: Snapshot,
    affiliated: DataFrame,
    items: DataFrame,
    removed: pa.Table,
    scratch: Location,
) -> tuple[DataFrame, Registry]:
    """Let institutions keep their ids after a change of parser, by following where each id's authorships went.

    Return `members` and the parent's `registry`, each with an extra row `id:ID` that ties such an id to its new
    cluster. `affiliated` has `source, source_id, position` of each mention, with each institution's `cluster`.
    """
    names = read_table(spark, AFFILIATIONS, parent.table(AFFILIATIONS.name)).selectExpr("affiliation_id AS id", "name")
    candidates, taken_down = _candidate_heirs(spark, parent, affiliated), removed_ids(registry.claims, removed)
    heirs = checkpoint(_choose_heirs(candidates, names, items, taken_down), scratch / "institution_heirs")
    member = ("'affiliation' AS kind", f"'{MEMBER_PREFIX}' || string(id) AS member")
    id_members = heirs.selectExpr(*member, "cluster", "weight")
    id_claims = heirs.selectExpr(*member, "id", f"'{HELD}' AS standing", "string(NULL) AS split")
    other_claims = registry.claims.where(f"NOT (kind = 'affiliation' AND startswith(member, '{MEMBER_PREFIX}'))")
    return members.unionByName(id_members), replace(registry, claims=other_claims.unionByName(id_claims))


def _candidate_heirs(spark: SparkSession, parent: Snapshot, affiliated: DataFrame) -> DataFrame:
    """Pair each earlier `id` with each `cluster` that the same authorships have now.

    A `combination` stands for an authorship's set of earlier ids together with its set of new clusters, and `n` counts
    the authorships that have it.
    """
    old_mentions, old_records, old_authorships = (
        read_table(spark, table, parent.table(table.name)) for table in (MENTIONS, PAPER_SOURCES, AUTHORSHIPS)
    )
    record, authorship = ["source", "source_id"], ["paper_id", "author_id"]
    authored = affiliated.join(old_mentions, [*record, "position"]).join(old_records, record)
    current = authored.groupBy(*authorship).agg(F.sort_array(F.collect_set("cluster")).alias("clusters"))
    with_ids = old_authorships.where("size(affiliation_ids) > 0")
    earlier = with_ids.groupBy(*authorship).agg(F.min("affiliation_ids").alias("ids"))
    combinations = current.join(earlier, authorship).groupBy("ids", "clusters").agg(F.count("*").alias("n"))
    by_id = combinations.selectExpr(
        "xxhash64(size(ids), ids, clusters) AS combination", "explode(ids) AS id", "clusters", "n"
    )
    return by_id.selectExpr("combination", "id", "explode(clusters) AS cluster", "n")


def _choose_heirs(candidates: DataFrame, names: DataFrame, items: DataFrame, removed: DataFrame) -> DataFrame:
    """Return `id, cluster, weight`: for each earlier id, the cluster with most of its authorships, and their number.

    If an authorship has several institutions, an id goes to the one with the most similar name. If that cluster fits
    another id better, the authorship has no weight, so it only decides for an id that has no other heir. An id that was
    taken down needs a very similar name.
    """
    name_rank = F.expr("row_number() OVER (PARTITION BY cluster ORDER BY is_listed DESC, uses DESC, name)")
    main_names = items.withColumn("rank", name_rank).where(f"rank <= {MAX_NAMES_COMPARED}")
    spellings = main_names.groupBy("cluster").agg(F.collect_list("name").alias("spellings"))
    flagged = removed.withColumn("is_removed", F.lit(True))
    compared = candidates.join(names, "id").join(flagged, "id", "left").join(spellings, "cluster")
    scored = map_batches(compared, _compare_names).selectExpr(
        "*",
        f"similarity >= {VERY_SIMILAR}D AS is_very_similar",
        "row_number() OVER (PARTITION BY combination, cluster ORDER BY similarity DESC, id DESC) = 1 AS is_mutual",
    )
    eligible = scored.where("is_removed IS NULL OR is_very_similar")
    paired = first_in_group(eligible, "combination, id", "similarity DESC, cluster DESC")
    totals = paired.groupBy("id", "cluster").agg(
        F.expr("sum(IF(is_very_similar OR is_mutual, n, 0)) AS weight"), F.count("*").alias("n_combinations")
    )
    return first_in_group(totals, "id", "weight DESC, n_combinations DESC, cluster DESC").drop("n_combinations")


def _compare_names(candidates: pa.Table) -> pa.Table:
    """Replace an earlier id's `name` and a cluster's `spellings` with the highest `similarity` between them."""
    return query(
        """
        SELECT * EXCLUDE (name, spellings),
            list_max([jaro_similarity(lower(name), lower(spelling)) FOR spelling IN spellings]) AS similarity
        FROM candidates
        """,
        candidates=candidates,
    )
