"""Where a builder runs its SQL: the snapshot's tables, the sources' records, and the steps made so far."""

import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from oag.benchmarks import sql
from oag.benchmarks.files import Account
from oag.benchmarks.reading import Row
from oag.benchmarks.sets import SPLITS
from oag.benchmarks.task import SHARES, Lacking, Task, Unsupported
from oag.benchmarks.tasks.common.logs import Log, write_log
from oag.etl.merge.exposure import repeating_families
from oag.graph.flows.files import as_frame
from oag.graph.flows.files import keep as keep_flow
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location, locate, matching, reader
from oag.graph.schema.tables import TABLES
from oag.graph.settings import BenchmarkSettings
from oag.graph.spark import count_rows, keep, pattern, read

NO_RECORDS = "it needs the snapshot's parsed dumps, which have been removed"
FEWEST_HELD_OUT = 5


@dataclass
class Stock:
    """What all builders of one snapshot share. Each of `sql.STEPS` is computed when it is first asked for."""

    spark: SparkSession
    snapshot: Snapshot
    records: DataFrame | None
    settings: BenchmarkSettings
    scratch: Location
    steps: dict[str, str] = field(default_factory=lambda: dict(sql.STEPS))
    views: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    def view(self, name: str) -> str:
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self.views:
                if name in self.steps:
                    self.views[name] = Workshop(self).step(name, self.steps[name])
                elif name == "repeats":
                    kept = keep_flow(repeating_families(self.spark, self.snapshot), self.scratch / uuid4().hex)
                    self.views[name] = self.register(as_frame(kept))
                elif name != "records":
                    self.views[name] = self.register(read(self.spark, TABLES[name], self.snapshot.table(name)))
                elif self.records is None:
                    raise Lacking(NO_RECORDS)
                else:
                    self.views[name] = self.register(self.records)
        return self.views[name]

    def register(self, frame: DataFrame) -> str:
        frame.createTempView(view := f"step_{uuid4().hex}")
        self.sizes[view] = -1
        return view

    def close(self) -> None:
        for view in self.sizes:
            self.spark.catalog.dropTempView(view)


class Workshop(Account):
    def __init__(self, stock: Stock) -> None:
        super().__init__()
        self.stock, self.settings, rows = stock, stock.settings, stock.settings.rows
        self.values: dict[str, Any] = {"seed": f"{self.settings.seed}L", "many": 10 * rows, "rows": rows}
        self.values |= {"some": -(-rows // 4), "few": -(-rows // 20)}
        """What `@name` stands for: numbers of ours, and views. A user's text is never part of a query."""

    def frame(self, query: str) -> DataFrame:
        def meant(found: re.Match[str]) -> str:
            return str(self.values[found[1]] if found[1] in self.values else self.stock.view(found[1]))

        return self.stock.spark.sql(re.sub(r"@(\w+)", meant, query))

    def step(self, name: str, query: str) -> str:
        """Compute a query once, as `@name`."""
        folder = self.stock.scratch / uuid4().hex
        view = self.values[name] = self.stock.register(keep(self.frame(query), folder))
        self.stock.sizes[view] = count_rows(folder)
        return view

    def need(self, name: str, reason: str) -> None:
        """Give up unless a step or a table has rows."""
        if name in TABLES and name not in self.values:
            size = count_rows(self.stock.snapshot.table(name))
        else:
            size = self.stock.sizes[self.values.get(name) or self.stock.view(name)]
        if not size:
            raise Unsupported(reason)

    def has_enough_held_out(self, name: str, group: str) -> bool:
        """Whether a step of `sql.in_both_pools` has enough held-out groups for a test and a validation split."""
        count = self.frame(f"SELECT DISTINCT {group} FROM @{name} WHERE is_held_out").count()
        return count >= FEWEST_HELD_OUT

    def table(self, query: str) -> pa.Table:
        """A part of the set. The builders' limits bound it, whatever the snapshot's size."""
        keep(frame := self.frame(query), folder := self.stock.scratch / uuid4().hex)

        def pieces() -> Iterator[pa.Table]:
            for file in matching(folder, "*.parquet"):
                with reader(file) as content:
                    yield pq.read_table(content)

        return pa.concat_tables(some) if (some := list(pieces())) else frame.limit(0).toArrow()

    def splits(self, query: str) -> dict[str, pa.Table]:
        """Of rows that have a `split`."""
        rows = self.table(query)
        return {split: rows.filter(pc.field("split") == split) for split in SPLITS}

    def divided(self, task: Task, query: str) -> dict[str, list[Row]]:
        """Of rows that go to their splits by the task's own groups, and show no paper."""
        return task.divide(self.table(query).to_pylist(), SHARES, self.settings.seed)

    def pooled(self, task: Task, query: str) -> dict[str, list[Row]]:
        """Of rows that `sql.in_both_pools` made."""
        return task.divide_pools(self.table(query).to_pylist(), self.settings.seed)

    def file(self, setting: str, what: str) -> str:
        """The path of labels that only the user can give."""
        if not (path := str(getattr(self.settings, setting))):
            raise Lacking(f"it needs {what}, in the setting benchmarks.{setting}")
        return path

    def log(self, name: str, path: str, log: Log, optional: Sequence[str] = ()) -> None:
        """A user's file as `@name`, where each link column `x` has its `x_work`. Rows of no paper are counted."""
        folder = self.stock.scratch / uuid4().hex
        write_log(self, locate(path), log, folder)
        self.values["_log"] = self.stock.register(self.stock.spark.read.parquet(pattern(folder)))
        joins = (
            f"{'LEFT ' * (link in optional)}JOIN @handles h_{link} "
            f"ON h_{link}.handle = coalesce({link}_handle, concat('title:', {sql.bare(link)}))"
            for link in log.links
        )
        works = ", ".join(f"h_{link}.work AS {link}_work" for link in log.links)
        view = self.step(name, f"SELECT l.*, {works} FROM @_log l {' '.join(joins)}")
        self.count(
            f"rows of {locate(path).name} whose paper is not in the graph", count_rows(folder) - self.stock.sizes[view]
        )
        self.need(name, f"no row of {locate(path).name} names a paper of the graph")
