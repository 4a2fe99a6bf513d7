"""Writing the merge's tables."""

from pyspark.sql import DataFrame

from graph.locations import Location
from graph.spark import write
from graph.tables import Table

FEW_FILES = 8


def write_sorted(frame: DataFrame, table: Table, folder: Location) -> int:
    """Write in key order, so that a lookup skips most row groups, and in a large table most files."""
    order = table.key or table.names
    if int(frame.sparkSession.conf.get("spark.sql.shuffle.partitions") or 0) > FEW_FILES:
        frame = frame.repartitionByRange(*order)
    return write(frame.sortWithinPartitions(*order), table, folder)
