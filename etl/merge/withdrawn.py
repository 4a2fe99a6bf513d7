"""Keep redirects for the ids that were given out by *withdrawn* snapshots, which are those that were rolled back.

Such an id is never live again. Its members keep a `withdrawn` claim to it, so that it redirects to the cluster that has
most of them, in this build or in the first later build that has them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pyspark.sql import DataFrame, SparkSession

from oag.errors import InputError
from oag.etl.merge.outputs import WITHDRAWN
from oag.etl.merge.registry import Registry
from oag.graph.lake.layout import Snapshot
from oag.graph.spark.groups import union_all


def with_withdrawn_ids(
    spark: SparkSession, old: Registry, published: Sequence[Snapshot], first_free_id: int
) -> Registry:
    """Return the parent's id registry (`old`) with redirects for the ids that rolled-back snapshots gave out."""
    if first_free_id <= old.next_id:
        return old
    claims, retired = old.claims, old.retired.unionByName(_tombstones(spark, old.next_id, first_free_id))
    if other_claims := [registry.claims for registry in _later_registries(spark, published, old.next_id)]:
        later = union_all(other_claims).where(f"id >= {old.next_id}").select("kind", "member", "id").distinct()
        claims = claims.unionByName(later.selectExpr("*", f"'{WITHDRAWN}' AS standing", "string(NULL) AS split"))
    return Registry(claims, retired, first_free_id)


def _later_registries(spark: SparkSession, published: Sequence[Snapshot], next_id: int) -> Iterator[Registry]:
    """Yield the registries of the snapshots that gave out ids from `next_id` on.

    A missing or damaged registry is skipped, because the damage may be the reason for the rollback.
    """
    for snapshot in published:
        if (snapshot.manifest or {})["merge"]["next_id"] > next_id:
            with suppress(InputError, FileNotFoundError, ValueError):
                yield Registry.load(spark, snapshot.registry)


def _tombstones(spark: SparkSession, start: int, stop: int) -> DataFrame:
    """Return a `deleted` redirect with no target for each id from `start` up to, but not including, `stop`.

    `assign_ids` later gives a `new_id` to those whose records or mentions are in this build.
    """
    return spark.range(start, stop).selectExpr(
        "id AS old_id", "bigint(NULL) AS new_id", "'deleted' AS reason", "string(NULL) AS kind", "false AS was_live"
    )
