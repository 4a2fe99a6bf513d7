"""Run checks with Great Expectations, on DuckDB views or Spark DataFrames of a snapshot's Parquet files."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, cast

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
import pyarrow as pa
from duckdb_engine import ConnectionWrapper, CursorWrapper
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import Expectation

from oag.graph.duckdb.engine import DuckDBEngine, Engine
from oag.graph.lake.layout import Json
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.quality.levels import Gate
from oag.quality.samples import SAMPLE_ROWS
from oag.quality.suites import GATE_VALUES, Check, gate_column

if TYPE_CHECKING:
    from oag.graph.duckdb.spark_engine import SparkEngine

SAMPLE_WIDTH = 80
"""A value in a sample row is cut to this many characters."""
_VERDICT_ONLY = {"result_format": "BOOLEAN_ONLY"}
_WITH_ROWS = {"result_format": "COMPLETE", "include_unexpected_rows": True}
"""Great Expectations fetches at most 200 of the failing rows."""

OpenBatch = Callable[[str, bool], Any]
"""Returns the batch of a table, given its name and whether its rows must be in the order of its key."""


class _Connection(ConnectionWrapper):
    """A DB-API connection to DuckDB on which each cursor has a result set of its own.

    The cursors of duckdb-engine share their connection's result set, which a rollback discards. Great Expectations
    fetches its results after it has returned the connection to SQLAlchemy's pool, and so after a rollback.
    """

    def cursor(self) -> CursorWrapper:
        return CursorWrapper(self.duplicate(), self)


def validate(engine: Engine, checks: Sequence[Check], gates: Sequence[Gate] = ()) -> list[Json]:
    """Run the checks with Great Expectations, and return a result for each. One that could not be run has failed.

    `gates` supplies the values that the checks on `GATE_VALUES` read.
    """
    if gates:
        engine.add_rows(GATE_VALUES, pa.table({gate_column(gate): [float(gate.value)] for gate in gates}))
    outcomes: dict[int, Any] = {}
    with warnings.catch_warnings(action="ignore"):
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        if isinstance(engine, DuckDBEngine):
            open_batch = _duckdb_batches(context, engine)
        else:
            open_batch = _spark_batches(context, cast("SparkEngine", engine))
        for table in sorted({check.table for check in checks}):
            suite = {index: check.expectation_for(engine) for index, check in enumerate(checks) if check.table == table}
            outcomes |= _run_suite(open_batch(table, False), suite, _VERDICT_ONLY)
            # Details cost extra queries, so only the checks that failed are run again to get them.
            if failed := [index for index in suite if index not in outcomes or not outcomes[index].success]:
                suite = {index: checks[index].expectation_for(engine, with_rows=True) for index in failed}
                outcomes |= _run_suite(open_batch(table, True), suite, _WITH_ROWS)
    return [_result(check, outcomes.get(index)) for index, check in enumerate(checks)]


def _duckdb_batches(context: Any, engine: DuckDBEngine) -> OpenBatch:
    """Add DuckDB as a data source. It reads rows in their stored order, which is that of the key."""
    source = context.data_sources.add_sql(
        "snapshot", connection_string="duckdb://", kwargs={"creator": lambda: _Connection(engine.db.cursor())}
    )

    @cache
    def open_table(table: str) -> Any:
        return source.add_table_asset(table, table).add_batch_definition_whole_table("all").get_batch()

    return lambda table, _: open_table(table)


def _spark_batches(context: Any, engine: "SparkEngine") -> OpenBatch:
    """Add the running Spark session as a data source. Tables are not cached, since a check reads few columns."""
    source = context.data_sources.add_spark("snapshot", persist=False)

    def open_batch(table: str, is_sorted: bool) -> Any:
        frame = engine.frames[table]
        if is_sorted and table in SNAPSHOT_TABLES:
            key = SNAPSHOT_TABLES[table].key or frame.columns
            frame = frame.sort(*(name for name in frame.columns if name in key))
        asset = source.add_dataframe_asset(f"{table}_sorted" if is_sorted else table)
        return asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})

    return open_batch


def _run_suite(batch: Any, expectations: Mapping[int, Expectation], result_format: Json) -> dict[int, Any]:
    """Run the expectations on one table, and return each outcome under its expectation's key.

    Great Expectations may reorder or omit outcomes, so each expectation is tagged with its key.
    """
    tagged = [expectation.copy(update={"meta": {"index": index}}) for index, expectation in expectations.items()]
    outcomes = batch.validate(gx.ExpectationSuite("checks", tagged), result_format=result_format).results
    return {outcome.expectation_config.meta["index"]: outcome for outcome in outcomes if outcome.expectation_config}


def _result(check: Check, outcome: Any) -> Json:
    """Describe a check's outcome for the report. A failure also has `found`, and `samples` if rows are at fault."""
    result = {
        "table": check.table,
        "claim": check.claim,
        "expectation": check.expectation.expectation_type,
        "passed": bool(outcome is not None and outcome.success),
    } | ({"gate": check.gate} if check.gate else {})
    if result["passed"]:
        return result
    if outcome is None or not outcome.result:
        return result | {"found": "the check could not be run"}
    # A built-in expectation reports `unexpected_count` and `unexpected_rows`. One in SQL reports its count as the
    # observed value, and its rows under `details`.
    value = outcome.result.get("unexpected_count", outcome.result.get("observed_value"))
    if rows := outcome.result.get("details", outcome.result).get("unexpected_rows"):
        samples = [
            {name: str(cell)[:SAMPLE_WIDTH] for name, cell in dict(row).items() if cell not in (None, "")}
            for row in sorted(rows, key=lambda row: _row_order(row.values()))[:SAMPLE_ROWS]
        ]
        return result | {"found": f"failing rows: {value:,}", "samples": samples}
    return result | {"found": f"found {value:,.15g}" if isinstance(value, int | float) else f"found {value}"}


def _row_order(cells: Iterable[Any]) -> list[tuple[bool, Any]]:
    """Return a sort key for a failing row, with nulls last, so that both engines give the same samples."""
    return [(cell is None, _row_order(cell) if isinstance(cell, list) else cell) for cell in cells]
