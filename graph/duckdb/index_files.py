"""The indexes of a large snapshot, which Spark writes as sorted Parquet files in `indexes/NAME`."""

from contextlib import closing
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from oag.graph.duckdb.connection import parquet_sql
from oag.graph.duckdb.indexes import INDEX_STEPS, INDEXES
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def index_folder(snapshot: Snapshot) -> Location:
    """Return the folder of the snapshot's index files. A snapshot that was published without Spark has none."""
    return snapshot.path / "indexes"


def write_index_files(spark: "SparkSession", snapshot: Snapshot) -> None:
    """Compute and sort each index on Spark, and replace its files."""
    from oag.graph.duckdb.spark_engine import SparkEngine

    with closing(SparkEngine(spark, index_folder(snapshot))) as engine:
        engine.add_snapshot(snapshot)
        for name, steps in INDEX_STEPS.items():
            if steps.texts:
                engine.add_computed("tokens", steps.texts, steps.tokens)
            engine.write_sorted(steps.entries, list(INDEXES[name].columns), index_folder(snapshot) / name)


def add_index_files(db: DuckDBPyConnection, snapshot: Snapshot, kind: str = "VIEW") -> None:
    """Create a `VIEW`, `TEMP VIEW` or `TABLE` (as `kind` says) for each index that the snapshot has as files."""
    folder = index_folder(snapshot)
    for name in sorted({file.parent.name for file in folder.glob("*/*.parquet")} & INDEXES.keys()):
        db.execute(f"CREATE {kind} {name} AS FROM {parquet_sql(folder / name)}")
