"""The figures by which jobs divide their work. `start_spark` stores them in the session's configuration."""

from pyspark.sql import SparkSession

CORES_KEY = "spark.oag.cores"
SINGLE_TASK_EDGES_KEY = "spark.oag.singleTaskEdges"


def count_cores(spark: SparkSession) -> int:
    """Return the number of tasks that can run at once, as far as it is known."""
    return int(spark.conf.get(CORES_KEY) or 1)


def fits_one_task(spark: SparkSession, edges: int) -> bool:
    """Return whether a graph with this many edges is small enough for one task: see `spark.single_task_edges`."""
    return edges <= int(spark.conf.get(SINGLE_TASK_EDGES_KEY) or 0)
