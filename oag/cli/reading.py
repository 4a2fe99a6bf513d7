"""Start Spark for a command that only reads snapshots, if they are too large for one machine."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from oag.cli.options import settings_from_args
from oag.errors import OagError, root_cause
from oag.graph.lake.layout import Snapshot
from oag.graph.settings import SparkSettings
from oag.pipeline.large_snapshots import needs_spark

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def spark_for_reading(args: argparse.Namespace, *snapshots: Snapshot) -> Iterator["SparkSession | None"]:
    """Yield a session if the snapshots need one, and otherwise None. Nothing is written in the lake."""
    settings = settings_from_args(args).spark if args.config or args.set else SparkSettings()  # Loading them is slow.
    if not needs_spark(settings, *snapshots):
        yield None
        return
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    from oag.graph.spark.session import start_spark, stop_spark
    from oag.pipeline.runs import PARQUET_COMPRESSION

    input_bytes = PARQUET_COMPRESSION * max(snapshot.table_bytes for snapshot in snapshots)
    with TemporaryDirectory(prefix="oag-") as scratch:
        try:
            yield start_spark(settings, Path(scratch), input_bytes)
        except (Py4JError, PySparkException) as error:
            advice = "raise spark.single_machine_mb to work without Spark"
            raise OagError(f"Spark could not read the lake: {root_cause(error)[:300]}; {advice}") from None
        finally:
            stop_spark(Path(scratch))
