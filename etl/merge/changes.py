"""Write a snapshot's table `changes`, by comparing its other tables with those of its parent."""

from pyspark.sql import SparkSession

from oag.graph.duckdb.dispatch import open_engine
from oag.graph.duckdb.entity_changes import changes_sql
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.changes import CHANGES
from oag.graph.spark.files import count_rows


def write_changes(
    snapshot: Snapshot, parent: Snapshot | None, scratch: Location, spark: SparkSession | None = None
) -> dict[str, int]:
    """Write the table, and return its number of rows under its name. Without a session, DuckDB does the work."""
    folder = snapshot.table(CHANGES.name)
    with open_engine(snapshot.path, scratch, spark if parent else None) as engine:
        if parent:
            query = changes_sql(engine, parent, snapshot)
        else:
            engine.add_rows("no_changes", CHANGES.arrow.empty_table())
            query = "SELECT * FROM no_changes"
        engine.write_sorted(query, CHANGES.names, folder)
    return {CHANGES.name: count_rows(folder)}
