"""Run checks through Great Expectations, on DuckDB over the snapshot's Parquet files."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any
from unittest.mock import patch

import duckdb

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from duckdb_engine import ConnectionWrapper
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.execution_engine import SqlAlchemyExecutionEngine
from sqlalchemy import Connection, Engine

from oag.graph.duckdb.connection import add_views, connect
from oag.graph.lake.layout import Json, Snapshot
from oag.quality.suites import MEASURES, Check, column_of

SAMPLE_ROWS = 3
SAMPLE_WIDTH = 80


def validate(
    snapshot: Snapshot, checks: Sequence[Check], scratch: Path, measures: Mapping[str, float] | None = None
) -> list[Json]:
    """One result for each check. A check that could not be run, or gave no answer, has failed."""
    scratch.mkdir(parents=True, exist_ok=True)
    views = partial(connect, snapshot.path, file=scratch / "views.duckdb")
    with views() as db:
        add_views(db, snapshot, "OR REPLACE VIEW")
        if measures:
            columns = ", ".join(f'?::DOUBLE AS "{column_of(name)}"' for name in measures)
            db.execute(f"CREATE OR REPLACE TABLE {MEASURES} AS SELECT {columns}", list(measures.values()))
    answers: dict[int, Any] = {}
    with _connections_kept_open(), warnings.catch_warnings(action="ignore"):
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        source = context.data_sources.add_sql(  # type: ignore[call-arg]
            "snapshot", connection_string="duckdb://", kwargs={"creator": lambda: ConnectionWrapper(views())}
        )
        for table, numbered in groupby(
            sorted(enumerate(checks), key=lambda pair: pair[1].table), lambda pair: pair[1].table
        ):
            own = dict(numbered)
            batch = source.add_table_asset(table, table).add_batch_definition_whole_table("all").get_batch()
            answers |= _answers(batch, own, result_format="BOOLEAN_ONLY")
            # Asking for details runs each query twice, so it is done only after a failure.
            if failed := {at: one for at, one in own.items() if at not in answers or not answers[at].success}:
                answers |= _answers(batch, failed, result_format="BASIC", partial_unexpected_count=1)
    with views() as db:
        return [_result(check, answers.get(number), db) for number, check in enumerate(checks)]


def _answers(batch: Any, checks: Mapping[int, Check], **result_format: object) -> dict[int, Any]:
    expectations = [check.expectation.copy(update={"meta": {"number": number}}) for number, check in checks.items()]
    results = batch.validate(gx.ExpectationSuite("checks", expectations), result_format=result_format).results
    return {one.expectation_config.meta["number"]: one for one in results if one.expectation_config}


@contextmanager
def _connections_kept_open() -> Iterator[None]:
    """Great Expectations reads results after it lets go of the connection, and by then DuckDB has dropped them."""
    with ExitStack() as stack:
        held: dict[Engine, Connection] = {}

        @contextmanager
        def get_connection(self: SqlAlchemyExecutionEngine) -> Iterator[Connection]:
            if self.engine not in held:
                stack.callback(self.engine.dispose)
                held[self.engine] = stack.enter_context(self.engine.connect())
            yield held[self.engine]

        with patch.object(SqlAlchemyExecutionEngine, "get_connection", get_connection):
            yield


def _result(check: Check, answer: Any, db: duckdb.DuckDBPyConnection) -> Json:
    result = {
        "table": check.table,
        "claim": check.claim,
        "expectation": check.expectation.expectation_type,
        "passed": bool(answer is not None and answer.success),
    } | ({"gate": check.gate} if check.gate else {})
    if result["passed"]:
        return result
    if answer is None or not answer.result:
        return result | {"found": "the check could not be run"}
    if not check.offenders:
        value = answer.result.get("observed_value")
        return result | {"found": f"found {value:,.15g}" if isinstance(value, int | float) else f"found {value}"}
    ((count,),) = db.execute(f"SELECT count(*) FROM ({check.offenders})").fetchall()
    cut = f"SELECT left(COLUMNS(*)::VARCHAR, {SAMPLE_WIDTH}) FROM ({check.offenders} LIMIT {SAMPLE_ROWS})"
    names = db.sql(check.offenders).columns
    rows = [
        {name: value for name, value in zip(names, row, strict=True) if value} for row in db.execute(cut).fetchall()
    ]
    return result | {"found": f"{count:,} rows do not", "samples": rows}
