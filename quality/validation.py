"""Run checks with Great Expectations, on DuckDB views of a snapshot's Parquet files."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from duckdb_engine import ConnectionWrapper, CursorWrapper
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import Expectation

from oag.graph.duckdb.connection import add_views, connect
from oag.graph.lake.layout import Json, Snapshot
from oag.quality.levels import Gate
from oag.quality.samples import SAMPLE_ROWS
from oag.quality.suites import GATE_VALUES, Check, gate_column

SAMPLE_WIDTH = 80
"""A value in a sample row is cut to this many characters."""
_VERDICT_ONLY = {"result_format": "BOOLEAN_ONLY"}
_WITH_ROWS = {"result_format": "COMPLETE", "include_unexpected_rows": True}
"""Great Expectations fetches at most 200 of the failing rows."""


class _Connection(ConnectionWrapper):
    """A DB-API connection to DuckDB on which each cursor has a result set of its own.

    The cursors of duckdb-engine share their connection's result set, which a rollback discards. Great Expectations
    fetches its results after it has returned the connection to SQLAlchemy's pool, and so after a rollback.
    """

    def cursor(self) -> CursorWrapper:
        return CursorWrapper(self.duplicate(), self)


def validate(snapshot: Snapshot, checks: Sequence[Check], scratch: Path, gates: Sequence[Gate] = ()) -> list[Json]:
    """Run the checks with Great Expectations, and return a result for each. One that could not be run has failed.

    `gates` supplies the values that the checks on `GATE_VALUES` read.
    """
    scratch.mkdir(parents=True, exist_ok=True)
    with connect(snapshot.path, file=scratch / "views.duckdb") as db, warnings.catch_warnings(action="ignore"):
        add_views(db, snapshot, "OR REPLACE VIEW")
        if gates:
            values = {gate_column(gate): gate.value for gate in gates}
            columns = ", ".join(f'?::DOUBLE AS "{name}"' for name in values)
            db.execute(f"CREATE OR REPLACE TABLE {GATE_VALUES} AS SELECT {columns}", list(values.values()))
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        source = context.data_sources.add_sql(  # type: ignore[call-arg]
            "snapshot", connection_string="duckdb://", kwargs={"creator": lambda: _Connection(db.cursor())}
        )
        outcomes: dict[int, Any] = {}
        for table in sorted({check.table for check in checks}):
            batch = source.add_table_asset(table, table).add_batch_definition_whole_table("all").get_batch()
            suite = {index: check.expectation for index, check in enumerate(checks) if check.table == table}
            outcomes |= _run_suite(batch, suite, _VERDICT_ONLY)
            # Details cost extra queries, so only the checks that failed are run again to get them.
            if failed := [index for index in suite if index not in outcomes or not outcomes[index].success]:
                outcomes |= _run_suite(batch, {i: checks[i].expectation_with_rows() for i in failed}, _WITH_ROWS)
    return [_result(check, outcomes.get(index)) for index, check in enumerate(checks)]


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
            for row in rows[:SAMPLE_ROWS]
        ]
        return result | {"found": f"failing rows: {value:,}", "samples": samples}
    return result | {"found": f"found {value:,.15g}" if isinstance(value, int | float) else f"found {value}"}
