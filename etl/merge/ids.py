"""Assign stable ids to the clusters of every kind.

A *member* is something that the linker clusters, such as a record or a mention, under a name that is the same in every
build. The id registry stores each member's *claims*: the ids that it has or once had.

Each id has at most one *heir*, which is the cluster with the most members that claim it. A cluster takes the best of
the ids that it is heir to, and the others redirect to that id. A cluster that is heir to no id gets a new one. An id
from a snapshot that was rolled back redirects to its heir, but is never live again.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.errors import OagError
from oag.etl.merge.outputs import FORMER, HELD, LAST, WITHDRAWN
from oag.etl.merge.registry import Registry
from oag.etl.merge.settings import MergeSettings
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG, MAX_ID, SPLITS
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import first_in_group, union_all
from oag.graph.spark.schemas import empty_frame, to_frame

BUCKET_BITS = 10
"""New clusters are numbered in parallel, in 2 ** BUCKET_BITS buckets."""
# A sort is much faster if its first column tells most rows apart, so `kind` comes last.
_CLUSTER = ["cluster", "kind"]
_MEMBER = ["member", "kind"]
_SPLIT_ARRAY = f"array{SPLITS}"


@dataclass(frozen=True)
class Assignment:
    """The ids of this build's clusters, and the registry for the next build."""

    entities: DataFrame
    """`kind, cluster, id` for each cluster, and the `split` of each family."""
    registry: Registry
    counts: Counter[tuple[str, str]]
    """The number of clusters of each kind whose id was `kept` from the parent, `regained` from before, or `new`."""


def assign_ids(
    members: DataFrame, removed: pa.Table, old: Registry, first_free_id: int, settings: MergeSettings, scratch: Location
) -> Assignment:
    """Give each cluster a stable id: one that its members had before, or else a new one. Build the next registry too.

    A member is the stable name of a record, a mention or the like, such as `mag:1234`. `members` has the columns
    `kind, member, cluster, weight`, and `removed` has `kind, member` of those that were taken down. `old` is the
    parent's registry.
    """
    if old.is_empty:
        clusters = _describe_clusters(members.selectExpr("*", "string(NULL) AS split"), settings)
        clusters = clusters.selectExpr("*", "bigint(NULL) AS id", "'new' AS origin")
        entities, next_id, counts = _complete_ids(clusters, max(first_free_id, old.next_id), scratch)
        return Assignment(entities, Registry(_held_claims(members, entities), old.retired, next_id), counts)

    # A claimant is a member together with one of its claims.
    claimants = checkpoint(_join_claims(members, old.claims), scratch / "claimants")
    heirs = checkpoint(_find_heirs(claimants), scratch / "heirs")
    clusters = _inherit_ids(_describe_clusters(claimants, settings), heirs)
    entities, next_id, counts = _complete_ids(clusters, max(first_free_id, old.next_id), scratch)
    # `target` is the live id to which each inherited `id` leads.
    targets = heirs.select(*_CLUSTER, "id").join(entities.selectExpr(*_CLUSTER, "id AS target"), _CLUSTER)
    targets = checkpoint(targets, scratch / "targets")
    new = Registry(_next_claims(claimants, entities, targets), _next_retired(old, targets, removed), next_id)
    return Assignment(entities, new, counts)


def _join_claims(members: DataFrame, claims: DataFrame) -> DataFrame:
    """Join each record, mention or name (member) with the ids that the registry says it has or had (claims).

    A member that has left the dumps has no `cluster`, and a new one has no `id`.
    """
    ordinary = members.join(claims.where(f"standing != '{WITHDRAWN}'"), _MEMBER, "full")
    withdrawn = members.join(claims.where(f"standing = '{WITHDRAWN}'"), _MEMBER, "right")
    return ordinary.unionByName(withdrawn)


def _find_heirs(claimants: DataFrame) -> DataFrame:
    """Choose for each old id the cluster that may inherit it: the one with most of the records or mentions that had it.

    `total` is the weight of the heir's members that claim the id. `n_held` and `n_last` count only the claims with
    the standing `held` or `last` (see `outputs.CLAIMS`).
    """
    present = claimants.where("cluster IS NOT NULL AND id IS NOT NULL")
    votes = present.groupBy(*_CLUSTER, "id").agg(
        F.expr("min(member) AS first_member"),
        F.expr("sum(weight) AS total"),
        F.expr(f"sum(IF(standing = '{HELD}', weight, 0)) AS n_held"),
        F.expr(f"sum(IF(standing = '{LAST}', weight, 0)) AS n_last"),
        F.expr(f"bool_or(standing = '{WITHDRAWN}') AS is_withdrawn"),
    )
    # `fallbacks` counts a cluster's other ids that it could go back to. When a cluster splits into equal parts, the
    # part that has such an id gives way, so that the split exactly undoes an earlier merge.
    fallbacks = F.expr("count_if(n_held = 0 AND NOT is_withdrawn) OVER (PARTITION BY cluster, kind)")
    preference = "n_held DESC, total DESC, fallbacks, first_member"
    return first_in_group(votes.withColumn("fallbacks", fallbacks), "id", preference).drop("first_member", "fallbacks")


def _describe_clusters(members: DataFrame, settings: MergeSettings) -> DataFrame:
    """Return each cluster with its `first_member` by name, and each family with its `split`.

    `members` has the `split` that each member was last in. A family inherits the most exposed of these: `train` wins
    over `valid`, and `valid` over `holdout`.
    """
    present = members.where("cluster IS NOT NULL")
    clusters = present.groupBy(*_CLUSTER).agg(
        F.expr("min(member) AS first_member"), F.expr(f"int(min(array_position({_SPLIT_ARRAY}, split))) AS exposure")
    )
    # A new family draws its split with a number in [0, 1), from the top 53 bits of a hash.
    draw = f"shiftrightunsigned(xxhash64('split', first_member), 11) / {2**53}"
    split = f"""CASE
        WHEN kind != 'family' THEN NULL
        WHEN exposure IS NOT NULL THEN element_at({_SPLIT_ARRAY}, exposure)
        WHEN {draw} < {settings.holdout!r}D THEN 'holdout'
        WHEN {draw} < {settings.holdout + settings.valid!r}D THEN 'valid'
        ELSE 'train'
    END"""
    return clusters.select(*_CLUSTER, "first_member", F.expr(split).alias("split"))


def _inherit_ids(clusters: DataFrame, heirs: DataFrame) -> DataFrame:
    """Add to each cluster the `id` that it inherits, which is null for a new cluster, and the `origin` of that id."""
    preference = "n_held DESC, n_last DESC, total DESC, id"
    inherited = first_in_group(heirs.where("NOT is_withdrawn"), "cluster, kind", preference)
    origin = "CASE WHEN id IS NULL THEN 'new' WHEN n_held > 0 THEN 'kept' ELSE 'regained' END AS origin"
    return clusters.join(inherited, _CLUSTER, "left").selectExpr(*_CLUSTER, "first_member", "split", "id", origin)


def _complete_ids(
    clusters: DataFrame, first_id: int, scratch: Location
) -> tuple[DataFrame, int, Counter[tuple[str, str]]]:
    """Number the new clusters from `first_id`. Return all clusters, the next id, and the counts by kind and origin.

    A `hash` and its `bucket` decide the order of the new clusters, so that an id reveals nothing about source, year or
    split.
    """
    hashed = clusters.withColumn("hash", F.expr("IF(id IS NULL, xxhash64('order', kind, first_member), NULL)"))
    bucketed = hashed.withColumn("bucket", F.expr(f"int(shiftrightunsigned(hash, {64 - BUCKET_BITS}))"))
    clusters = checkpoint(bucketed, scratch / "clusters")

    counts: Counter[tuple[str, str]] = Counter()
    bucket_sizes = [0] * 2**BUCKET_BITS
    for kind, origin, bucket, count in clusters.groupBy("kind", "origin", "bucket").count().collect():
        counts[kind, origin] += count
        if bucket is not None:
            bucket_sizes[bucket] += count
    # Each bucket of new clusters gets a range of ids.
    *starts, next_id = accumulate(bucket_sizes, initial=first_id)
    if next_id - 1 > MAX_ID:
        raise OagError(f"there are not enough ids left: the highest possible id is {MAX_ID}")
    return checkpoint(_number_new_clusters(clusters, starts), scratch / "entities"), next_id, counts


def _number_new_clusters(clusters: DataFrame, starts: list[int]) -> DataFrame:
    """Give consecutive ids to the new clusters, and return all clusters.

    Each bucket counts from its own start, so no single task has to sort them all.
    """
    start = f"array({', '.join(f'{start}L' for start in starts)})[bucket]"
    number = "row_number() OVER (PARTITION BY bucket ORDER BY hash, kind, first_member)"
    numbered = clusters.where("id IS NULL").selectExpr(*_CLUSTER, f"{start} + {number} - 1 AS id", "split")
    return numbered.unionByName(clusters.where("id IS NOT NULL").select(*_CLUSTER, "id", "split"))


def _held_claims(members: DataFrame, entities: DataFrame) -> DataFrame:
    """Return the claim of each member to its cluster's id."""
    with_ids = members.select(*_CLUSTER, "member").join(entities, _CLUSTER)
    return with_ids.selectExpr(*_MEMBER, "id", f"'{HELD}' AS standing", "split")


def _next_claims(claimants: DataFrame, entities: DataFrame, targets: DataFrame) -> DataFrame:
    """Return the next registry's `CLAIMS`: the ids that each record, mention or name (member) has or once had.

    A present member holds its cluster's id, and keeps a `former` claim to each of its old ids that redirects there.
    An absent member keeps its claims, with `held` changed to `last`.

    `claimants` joins the members to their old claims, `entities` gives each cluster's id, and `targets` maps each
    inherited id to the live one.
    """
    present = claimants.where(f"cluster IS NOT NULL AND standing IS DISTINCT FROM '{WITHDRAWN}'")
    # Each member has exactly one row whose standing is not `former`, and that row becomes its `held` claim.
    held = _held_claims(present.where(f"standing IS DISTINCT FROM '{FORMER}'"), entities)
    redirected = present.join(targets.where("id != target"), [*_CLUSTER, "id"], "left_semi")
    former = redirected.selectExpr(*_MEMBER, "id", f"'{FORMER}' AS standing", "string(NULL) AS split")
    others = claimants.where(f"cluster IS NULL OR standing = '{WITHDRAWN}'").selectExpr(
        *_MEMBER, "id", f"IF(standing = '{HELD}', '{LAST}', standing) AS standing", "split"
    )
    return union_all([held, former, others])


def removed_ids(claims: DataFrame, removed: pa.Table) -> DataFrame:
    """Look up in the id registry (`claims`) the ids of the records, mentions and names that were taken down.

    A `name:` member may end in `#` and a number, which distinguishes items with the same name. The suffix is ignored.
    """
    if not len(removed):
        return empty_frame(claims.sparkSession, [("id", LONG)])
    unnumbered = claims.where(f"standing != '{FORMER}'").withColumn(
        "member", F.expr("IF(startswith(member, 'name:'), substring_index(member, '#', 1), member)")
    )
    return unnumbered.join(to_frame(claims.sparkSession, removed), _MEMBER, "left_semi").select("id").distinct()


def _next_retired(old: Registry, targets: DataFrame, removed: pa.Table) -> DataFrame:
    """Return the redirects for the new registry: every id that was ever used and is not live.

    An id redirects to where its members went. If none is left, it follows the id that it redirected to before.
    """
    live = old.claims.where(f"standing = '{HELD}'").selectExpr("id", "kind", "true AS was_live").distinct()
    retired = old.retired.selectExpr("old_id AS id", "kind", "false AS was_live", "new_id", "reason")
    used = live.unionByName(retired, allowMissingColumns=True).join(targets.select("id", "target"), "id", "left")
    unused = used.where("target IS DISTINCT FROM id").selectExpr(
        "id AS old_id", "coalesce(new_id, id) AS followed_id", "target", "reason", "kind", "was_live"
    )
    next_hop = targets.selectExpr("id AS followed_id", "target AS next_target")
    taken_down = removed_ids(old.claims, removed).selectExpr("id AS followed_id", "true AS is_taken_down")
    followed = unused.join(next_hop, "followed_id", "left").join(taken_down, "followed_id", "left")
    reason = """CASE
        WHEN new_id IS NOT NULL THEN 'merged'
        WHEN is_taken_down OR reason = 'removed' THEN 'removed'
        ELSE 'deleted'
    END AS reason"""
    redirects = followed.withColumn("new_id", F.coalesce("target", "next_target"))
    return redirects.selectExpr("old_id", "new_id", reason, "kind", "was_live")
