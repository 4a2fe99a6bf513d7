"""Keep redirects for the ids that were given out by *withdrawn* snapshots, which are those that were rolled back.

Such an id is never live again. Its members keep a `withdrawn` claim to it, so that it redirects to the cluster that has
most of them, in this build or in the first later build that has them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.errors import InputError
from oag.etl.merge.outputs import WITHDRAWN
from oag.etl.merge.registry import Registry
from oag.graph.flows.flow import Flow
from oag.graph.lake.layout import Snapshot

IDS_PER_TASK = 1_000_000


def with_withdrawn_ids(
    spark: SparkSession, old: Registry, published: Sequence[Snapshot], first_free_id: int
) -> Registry:
    """Return the parent's id registry (`old`) with redirects for the ids that rolled-back snapshots gave out."""
    if first_free_id <= old.next_id:
        return old
    claims, retired = old.claims, old.retired + _tombstones(spark, old.next_id, first_free_id)
    if other_claims := [registry.claims for registry in _later_registries(spark, published, old.next_id)]:
        later = sum(other_claims[1:], other_claims[0]).where(f"id >= {old.next_id}")
        claims += later.repartition("member").sql(
            f"SELECT DISTINCT kind, member, id, '{WITHDRAWN}' AS standing, NULL::TEXT AS split FROM piece"
        )
    return Registry(claims, retired, first_free_id)


def _later_registries(spark: SparkSession, published: Sequence[Snapshot], next_id: int) -> Iterator[Registry]:
    """Yield the registries of the snapshots that gave out ids from `next_id` on.

    A missing or damaged registry is skipped, because the damage may be the reason for the rollback.
    """
    for snapshot in published:
        if (snapshot.manifest or {})["merge"]["next_id"] > next_id:
            with suppress(InputError, OSError, ValueError):
                yield Registry.load(spark, snapshot.registry)


def _tombstones(spark: SparkSession, start: int, stop: int) -> Flow:
    """Return a `deleted` redirect with no target for each id from `start` up to, but not including, `stop`.

    `assign_ids` later gives a `new_id` to those whose records or mentions are in this build.
    """
    ranges = [
        pa.table({"start": [low], "stop": [min(low + IDS_PER_TASK, stop)]}) for low in range(start, stop, IDS_PER_TASK)
    ]
    parts = (spark.sparkContext.parallelize(ranges, len(ranges)),)
    return Flow(spark, parts, ranges[0].schema, rows=stop - start, size=32 * (stop - start)).sql("""
        SELECT unnest(range(start, stop)) AS old_id, NULL::BIGINT AS new_id, 'deleted' AS reason, NULL::TEXT AS kind,
            false AS was_live
        FROM piece
    """)
