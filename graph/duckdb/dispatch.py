"""Send the work on a whole snapshot to Spark if the caller has a session, and otherwise keep it on this machine.

Each engine is imported only when it is used, so that commands start quickly.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from oag.graph.lake.inventory import TaskRunner
from oag.graph.lake.locations import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from oag.graph.duckdb.engine import Engine


@contextmanager
def open_engine(folder: Location, scratch: Location, spark: "SparkSession | None" = None) -> Iterator["Engine"]:
    """Yield an engine with no views, which can read the store that contains `folder`."""
    if spark is None:
        from oag.graph.duckdb.connection import connect
        from oag.graph.duckdb.engine import DuckDBEngine

        with connect(folder, scratch) as db:
            yield DuckDBEngine(db)
        return
    from oag.graph.duckdb.spark_engine import SparkEngine

    with closing(SparkEngine(spark, scratch)) as engine:
        yield engine


def task_runner(spark: "SparkSession | None") -> TaskRunner | None:
    """Return the function that makes Spark's executors compute an inventory's checksums, or None without a session."""
    if spark is None:
        return None
    from oag.graph.spark.tasks import run_tasks

    return partial(run_tasks, spark)
