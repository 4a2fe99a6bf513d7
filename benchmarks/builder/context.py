"""The object that `Task.build` receives, through which it runs SQL on the snapshot.

A *step* is a query whose result is saved, so that later queries can read it as `@name`. This module does not import
Spark, because every task imports it, and scoring must work without Spark installed.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.errors import MissingInput, Unsupported
from oag.benchmarks.builder.logs import LogFormat, write_log
from oag.benchmarks.files import RejectCounter
from oag.benchmarks.reading import Row
from oag.benchmarks.sets import SPLITS
from oag.graph.lake.locations import locate

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from oag.benchmarks.builder.views import SnapshotViews

MIN_HELD_OUT_GROUPS = 5
"""With fewer groups than this in the held-out pool, a builder falls back on an easier form of its task."""


class BuildContext(RejectCounter):
    """The object through which a task runs SQL on a snapshot to build its benchmark set.

    It keeps the task's saved query results, which are called steps, and the counts of what the task rejected.
    """

    def __init__(self, views: "SnapshotViews") -> None:
        super().__init__()
        self.views, self.settings, self.seed = views, views.settings, views.settings.seed
        self.variables: dict[str, Any] = {}
        """What `@name` stands for in this build: a number or a view. A user's text is never put into a query."""

    def frame(self, query: str) -> "DataFrame":
        """Return a query's DataFrame, without computing it."""
        return self.views.frame(query, self.variables)

    def step(self, name: str, query: str) -> None:
        """Run a query and save its result, so that later queries can read it as `@name`.

        It hides any shared result of the same name.
        """
        self.variables[name] = self.views.checkpoint(self.frame(query))

    def require_rows(self, name: str, reason: str) -> None:
        """Raise `Unsupported` with `reason` if the saved query result or snapshot table `@name` is empty."""
        if not self.views.row_count(self.variables.get(name) or self.views.shared_view(name)):
            raise Unsupported(reason)

    def has_enough_held_out(self, name: str, group: str) -> bool:
        """Return whether the rows of `@name` with `is_held_out` have enough distinct values in the column `group`.

        A row is held out if no model can have been trained on its papers. The minimum is `MIN_HELD_OUT_GROUPS`.
        """
        return self.frame(f"SELECT DISTINCT {group} FROM @{name} WHERE is_held_out").count() >= MIN_HELD_OUT_GROUPS

    def table(self, query: str) -> pa.Table:
        """Collect a query's result. The builders' limits keep it small, whatever the snapshot's size."""
        return self.views.collect(self.frame(query))

    def rows(self, query: str) -> list[Row]:
        """Collect a query's result as dictionaries."""
        return list(self.table(query).to_pylist())

    def scalar(self, query: str) -> Any:
        """Return the single value that a query selects."""
        return self.table(query)[0][0].as_py()

    def splits(self, query: str) -> dict[str, pa.Table]:
        """Collect a query's result, divided by its column `split`."""
        rows = self.table(query)
        return {split: rows.filter(pc.field("split") == split) for split in SPLITS}

    def require_path(self, setting: str, description: str) -> str:
        """Return the path of the user's labels from a setting, or raise `MissingInput` if it is not set."""
        if not (path := str(getattr(self.settings, setting))):
            raise MissingInput(f"it needs {description}, in the setting benchmarks.{setting}")
        return path

    def load_log(self, name: str, path: str, log: LogFormat, optional: Sequence[str] = ()) -> None:
        """Load a user's table of labels, such as clicks, as `@name`, and match the papers in it to the graph.

        A column `paper` gets a column `paper_work`, with the id of the paper that represents its family. A row is
        rejected if its paper is not in the graph, unless that paper's column is `optional`.
        """
        file, folder = locate(path), self.views.new_folder()
        write_log(self, file, log, folder)
        self.variables["_log"] = self.views.parquet_view(folder)
        joins = (
            f"{'LEFT ' * (column in optional)}JOIN @paper_keys k_{column} "
            f"ON k_{column}.key = coalesce({column}_key, concat('title:', {sql.alphanumeric(column)}))"
            for column in log.paper_columns
        )
        works = ", ".join(f"k_{column}.work AS {column}_work" for column in log.paper_columns)
        self.step(name, f"SELECT l.*, {works} FROM @_log l {' '.join(joins)}")
        total, matched = (self.views.row_count(self.variables[step]) for step in ("_log", name))
        self.count(f"rows of {file.name} whose paper is not in the graph", total - matched)
        self.require_rows(name, f"no row of {file.name} names a paper of the graph")
