"""Decide whether a snapshot is checked, compared, indexed and hashed on this machine or on Spark."""

from oag.graph.lake.layout import Snapshot
from oag.graph.settings import SparkSettings


def needs_spark(settings: SparkSettings, *snapshots: Snapshot | None) -> bool:
    """Return whether the tables of any of the snapshots are larger than `spark.single_machine_mb`."""
    limit = settings.single_machine_mb * 2**20
    return not limit or any(snapshot.table_bytes > limit for snapshot in snapshots if snapshot)
