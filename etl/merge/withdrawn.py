"""Redirects for the ids that rolled-back snapshots gave out.

Such an id is never live again. Its members keep a `withdrawn` claim to it, so that it redirects to the cluster that
holds most of them, in this build or in whichever later one has them.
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
    spark: SparkSession, before: Registry, published: Sequence[Snapshot], first_free_id: int
) -> Registry:
    """The parent's registry, with every id that other published snapshots have given out since."""
    if first_free_id <= before.next_id:
        return before
    claims, retired = before.claims, before.retired + _tombstones(spark, before.next_id, first_free_id)
    if others := [registry.claims for registry in _registries_after(spark, published, before.next_id)]:
        later = sum(others[1:], others[0]).where(f"id >= {before.next_id}")
        claims += later.by("member").sql(
            f"SELECT DISTINCT kind, member, id, '{WITHDRAWN}' AS standing, NULL::TEXT AS split FROM piece"
        )
    return Registry(claims, retired, first_free_id)


def _registries_after(spark: SparkSession, published: Sequence[Snapshot], next_id: int) -> Iterator[Registry]:
    """One that is missing or damaged does not stop the build, since that may be why its snapshot was rolled back."""
    for snapshot in published:
        if (snapshot.manifest or {})["merge"]["next_id"] > next_id:
            with suppress(InputError, OSError, ValueError):
                yield Registry.load(spark, snapshot.registry)


def _tombstones(spark: SparkSession, start: int, stop: int) -> Flow:
    """Rows of `RETIRED` for a range of ids. `assign` gives a `new_id` to those whose members are present."""
    ranges = [
        pa.table({"start": [at], "stop": [min(at + IDS_PER_TASK, stop)]}) for at in range(start, stop, IDS_PER_TASK)
    ]
    parts = (spark.sparkContext.parallelize(ranges, len(ranges)),)
    return Flow(spark, parts, ranges[0].schema, rows=stop - start, size=32 * (stop - start)).sql("""
        SELECT unnest(range(start, stop)) AS old_id, NULL::BIGINT AS new_id, 'deleted' AS reason, NULL::TEXT AS kind,
            false AS was_live
        FROM piece
    """)
