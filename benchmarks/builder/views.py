"""The Spark views of one snapshot that all builders share: its tables, its parsed records and the shared SQL steps."""

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from oag.benchmarks.builder.errors import MissingInput
from oag.benchmarks.builder.sql import SHARED_STEPS
from oag.etl.merge.exposure import repeating_families
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location, open_input, sorted_glob
from oag.graph.schema.tables import TABLES
from oag.graph.settings import BenchmarkSettings
from oag.graph.spark.files import count_rows, read_parquet, read_table, write_parquet

NO_RECORDS = "it needs the snapshot's parsed dumps, which have been removed"


@dataclass
class SnapshotViews:
    """Runs the builders' queries, and creates each shared view when it is first used. Builders run in threads."""

    spark: SparkSession
    snapshot: Snapshot
    records: DataFrame | None
    """The sources' parsed records, or None if they have been removed from the lake."""
    settings: BenchmarkSettings
    scratch: Location
    _shared: dict[str, str] = field(default_factory=dict)
    """The view behind each shared `@name` that has been used so far."""
    _folders: dict[str, Location | None] = field(default_factory=dict)
    """Every registered view, with the folder of its Parquet files if it has one."""
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    def frame(self, query: str, variables: Mapping[str, object]) -> DataFrame:
        """Return a query's DataFrame. Each `@name` in it is one of `variables`, a limit, the seed or a shared view."""
        rows = self.settings.rows
        limits = {"rows": rows, "rows_x10": 10 * rows, "rows_div4": ceil(rows / 4), "rows_div20": ceil(rows / 20)}
        values = {"seed": f"{self.settings.seed}L", **limits, **variables}

        def substitute(match: re.Match[str]) -> str:
            """Return the value or the view's name that replaces one `@name` in the query."""
            return str(values[match[1]] if match[1] in values else self.shared_view(match[1]))

        return self.spark.sql(re.sub(r"@(\w+)", substitute, query))

    def shared_view(self, name: str) -> str:
        """Return the name of the Spark view that `@name` stands for, and create the view on first use.

        `name` is a snapshot table, one of the queries in `SHARED_STEPS`, `records` or `repeats`.
        """
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._shared:
                self._shared[name] = self._create_shared_view(name)
        return self._shared[name]

    def _create_shared_view(self, name: str) -> str:
        """Compute a shared query or open a snapshot table, register it as a Spark view, and return the view's name."""
        if name in SHARED_STEPS:
            return self.checkpoint(self.frame(SHARED_STEPS[name], {}))
        if name == "repeats":
            return self.checkpoint(repeating_families(self.spark, self.snapshot))
        if name != "records":
            return self._register(read_table(self.spark, TABLES[name], folder := self.snapshot.table(name)), folder)
        if self.records is None:
            raise MissingInput(NO_RECORDS)
        return self._register(self.records)

    def new_folder(self) -> Location:
        """Return an unused path in the scratch folder."""
        return self.scratch / uuid4().hex

    def checkpoint(self, frame: DataFrame) -> str:
        """Compute a DataFrame into scratch files, and return a view of them."""
        return self._register(write_parquet(frame, folder := self.new_folder()), folder)

    def parquet_view(self, folder: Location) -> str:
        """Return a view of the Parquet files in a folder."""
        return self._register(read_parquet(self.spark, folder), folder)

    def _register(self, frame: DataFrame, folder: Location | None = None) -> str:
        """Give a DataFrame a temporary view, and return the view's name. `folder` is where its files are."""
        frame.createTempView(view := f"step_{uuid4().hex}")
        self._folders[view] = folder
        return view

    def row_count(self, view: str) -> int:
        """Return the number of rows in a view, from its files' footers if it has files."""
        return count_rows(folder) if (folder := self._folders[view]) else self.spark.table(view).count()

    def collect(self, frame: DataFrame) -> pa.Table:
        """Bring a DataFrame to the driver, by way of scratch files."""
        write_parquet(frame, folder := self.new_folder())
        tables = []
        for file in sorted_glob(folder, "*.parquet"):
            with open_input(file) as content:
                tables.append(pq.read_table(content))
        return pa.concat_tables(tables)

    def close(self) -> None:
        """Drop all views from the Spark session."""
        for view in self._folders:
            self.spark.catalog.dropTempView(view)
