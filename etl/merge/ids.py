"""Lasting ids for clusters of every kind, by one rule.

Each id ever given has at most one *heir*: the cluster with most of the members that have a claim to it. A cluster
takes the best of the ids that it is heir to, and the others redirect to it. A cluster that is heir to none is new.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from etl.merge.outputs import FORMER, HELD, LAST
from etl.merge.registry import Registry
from etl.merge.settings import MergeSettings
from graph.errors import OagError
from graph.locations import Location
from graph.schema import MAX_ID, SPLITS
from graph.spark import keep

CLUSTER = ["kind", "cluster"]
MEMBER = ["kind", "member"]
BUCKET_BITS = 10


@dataclass(frozen=True)
class Assignment:
    entities: DataFrame
    """`kind, cluster, id`, and for a family its `split`."""
    registry: Registry
    counts: Counter[tuple[str, str]]
    """Clusters by kind and by how they came by their ids: `kept`, `regained` or `new`."""


def assign(
    members: DataFrame,
    removed: DataFrame,
    before: Registry,
    first_free_id: int,
    settings: MergeSettings,
    scratch: Location,
) -> Assignment:
    """Give ids to `members` (`kind, member, cluster, weight`). `removed` (`kind, member`) were taken down."""
    seen = keep(members.join(before.claims, MEMBER, "full"), scratch / "seen")
    present = seen.where(F.col("cluster").isNotNull())
    heirs = keep(_heirs(present), scratch / "heirs")
    clusters = keep(_clusters(present, heirs, settings), scratch / "clusters")

    counts: Counter[tuple[str, str]] = Counter()
    sizes = [0] * 2**BUCKET_BITS
    for kind, origin, bucket, count in clusters.groupBy("kind", "origin", "bucket").count().collect():
        counts[kind, origin] += count
        if bucket is not None:
            sizes[bucket] += count
    *starts, next_id = accumulate(sizes, initial=max(first_free_id, before.next_id))
    if next_id - 1 > MAX_ID:
        raise OagError(f"ids would pass {MAX_ID}")
    entities = keep(_numbered(clusters, starts), scratch / "entities")

    targets = heirs.select(*CLUSTER, "id").join(entities.select(*CLUSTER, F.col("id").alias("target")), CLUSTER)
    after = Registry(_claims(seen, entities, targets), _retired(before, targets, removed), next_id)
    return Assignment(entities, after, counts)


def _weight(standing: str) -> Column:
    return F.sum(F.when(F.col("standing") == standing, F.col("weight")).otherwise(0))


def _heirs(present: DataFrame) -> DataFrame:
    """For each id that a present member has a claim to, the cluster that inherits it."""
    votes = (
        present.where(F.col("id").isNotNull())
        .groupBy(*CLUSTER, "id")
        .agg(
            _weight(HELD).alias("held"),
            _weight(LAST).alias("last"),
            F.sum("weight").alias("total"),
            F.min("member").alias("first"),
        )
        # Of two equal parts, the one with a former id to go back to gives way, which undoes a merge exactly.
        .withColumn("fallbacks", F.sum((F.col("held") == 0).cast("int")).over(Window.partitionBy(*CLUSTER)))
    )
    rivals = Window.partitionBy("id").orderBy(F.desc("held"), F.desc("total"), "fallbacks", "first")
    return votes.withColumn("rank", F.row_number().over(rivals)).where("rank = 1").drop("rank", "first", "fallbacks")


def _clusters(present: DataFrame, heirs: DataFrame, settings: MergeSettings) -> DataFrame:
    """Each cluster with its split, and with the id that it inherits or else its place among the new."""
    splits = F.array(*map(F.lit, SPLITS))
    clusters = present.groupBy(*CLUSTER).agg(
        F.min("member").alias("first"), F.min(F.array_position(splits, F.col("split"))).cast("int").alias("exposure")
    )
    best = F.max(F.struct("held", "last", "total", (-F.col("id")).alias("age"), "id"))
    inherited = heirs.groupBy(*CLUSTER).agg(best.alias("best"))
    is_new = F.col("best").isNull()
    # A hash, so that an id gives away neither source, year nor split.
    order = F.when(is_new, F.xxhash64(F.lit("order"), "kind", "first"))
    split = F.coalesce(F.get(splits, F.col("exposure") - 1), _draw(F.col("first"), settings))
    return clusters.join(inherited, CLUSTER, "left").select(
        *CLUSTER,
        "best.id",
        F.when(F.col("kind") == "family", split).alias("split"),
        F.when(is_new, "new").when(F.col("best.held") > 0, "kept").otherwise("regained").alias("origin"),
        F.shiftrightunsigned(order, 64 - BUCKET_BITS).cast("int").alias("bucket"),
        F.when(is_new, F.struct(order.alias("hash"), "kind", "first")).alias("order"),
    )


def _draw(member: Column, settings: MergeSettings) -> Column:
    lot = F.shiftrightunsigned(F.xxhash64(F.lit("split"), member), 11) / float(2**53)
    held_out = F.when(lot < settings.holdout, "holdout")
    return held_out.when(lot < settings.holdout + settings.valid, "valid").otherwise("train")


def _numbered(clusters: DataFrame, starts: list[int]) -> DataFrame:
    """Number the new clusters without a gap. Each bucket counts from its own start, so no one task sees them all."""
    start = F.get(F.split(F.lit(" ".join(map(str, starts))), " ").cast("array<long>"), F.col("bucket"))
    place = F.row_number().over(Window.partitionBy("bucket").orderBy("order")) - 1
    new = clusters.where("id IS NULL").select(*CLUSTER, (start + place).alias("id"), "split")
    return clusters.where("id IS NOT NULL").select(new.columns).unionByName(new)


def _claims(seen: DataFrame, entities: DataFrame, targets: DataFrame) -> DataFrame:
    """A present member holds its cluster's id, and keeps a claim to those of its old ids that now redirect there."""
    standing = F.col("standing")
    present = seen.where(F.col("cluster").isNotNull())
    held = (
        present.where(~standing.eqNullSafe(FORMER))  # One row a member.
        .select(*CLUSTER, "member")
        .join(entities, CLUSTER)
        .select(*MEMBER, "id", F.lit(HELD).alias("standing"), "split")
    )
    former = present.join(targets.where("id != target"), [*CLUSTER, "id"], "semi").select(
        *MEMBER, "id", F.lit(FORMER).alias("standing"), F.lit(None).cast("string").alias("split")
    )
    absent = seen.where(F.col("cluster").isNull()).select(
        *MEMBER, "id", F.when(standing == HELD, LAST).otherwise(standing).alias("standing"), "split"
    )
    return held.unionByName(former).unionByName(absent)


def _retired(before: Registry, targets: DataFrame, removed: DataFrame) -> DataFrame:
    """An id goes where its members went. With none left, it shares the fate of the id that it redirected to."""
    live = before.claims.where(F.col("standing") == HELD).select("kind", F.col("id").alias("old_id")).distinct()
    known = live.withColumn("was_live", F.lit(True)).unionByName(
        before.retired.withColumn("was_live", F.lit(False)), allowMissingColumns=True
    )
    unused = known.join(targets.select(F.col("id").alias("old_id"), "target"), "old_id", "left").where(
        ~F.col("target").eqNullSafe(F.col("old_id"))
    )
    onward = targets.select(F.col("id").alias("via"), F.col("target").alias("onward"))
    taken_down = (
        before.claims.where(F.col("standing") != FORMER)
        .join(removed, MEMBER, "semi")
        .select(F.col("id").alias("via"), F.lit(True).alias("taken_down"))
        .distinct()
    )
    new_id = F.coalesce("target", "onward")
    is_removed = F.col("taken_down") | (F.col("reason") == "removed")
    return (
        unused.withColumn("via", F.coalesce("new_id", "old_id"))
        .join(onward, "via", "left")
        .join(taken_down, "via", "left")
        .select(
            "old_id",
            new_id.alias("new_id"),
            F.when(new_id.isNotNull(), "merged").when(is_removed, "removed").otherwise("deleted").alias("reason"),
            "kind",
            "was_live",
        )
    )
