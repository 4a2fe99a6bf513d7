"""The Great Expectations checks of a snapshot, generated from the table declarations and from the gates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import great_expectations.expectations as gxe
import pyarrow as pa

from oag.graph.duckdb.engine import Engine, portable_literal
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.entities import ENTITY_KINDS
from oag.quality.levels import Gate
from oag.quality.settings import CheckSettings

GATE_VALUES = "gate_values"
"""The name of a temporary table that has one row, with a column for the value of each gate."""
_LIVE_IDS = " UNION ALL ".join(
    [f"SELECT {kind.id_column} AS live_id FROM {kind.table.name}" for kind in ENTITY_KINDS.values()]
    + ["SELECT family_id FROM papers"]
)
ROW_RULES = {
    "papers": {
        "every paper has a source record": "ANTI JOIN paper_sources s ON s.paper_id = t.paper_id "
        "WHERE t.paper_id IS NOT NULL",
        "a family is in one split": "SEMI JOIN (SELECT family_id AS mixed_id FROM papers GROUP BY 1 "
        "HAVING min(split) != max(split)) ON mixed_id = family_id",
    },
    "citations": {"no paper cites itself": "WHERE citing_id = cited_id"},
    "redirects": {
        "new_id is live": f"ANTI JOIN ({_LIVE_IDS}) ON live_id = new_id WHERE new_id IS NOT NULL",
        "old_id is not live": f"SEMI JOIN ({_LIVE_IDS}) ON live_id = old_id",
    },
}
"""Rules that a column's declaration cannot express.

Each claim maps to the clauses, in portable SQL, that keep only those rows of the table `t` that break it.
"""


@dataclass(frozen=True)
class Check:
    """One expectation on one table."""

    table: str
    claim: str
    """The expectation in words, for the report."""
    expectation: gxe.Expectation
    gate: str | None = None
    """The name by which `oag accept` can accept a failure. The failure of a table check cannot be accepted."""

    def expectation_for(self, engine: Engine, with_rows: bool = False) -> gxe.Expectation:
        """Return the expectation as the engine runs it. Fetching whole failing rows is slower for a check in SQL."""
        if not isinstance(self.expectation, gxe.UnexpectedRowsExpectation):
            return self.expectation
        query = str(self.expectation.unexpected_rows_query)
        if with_rows:
            query = f"{query.replace('SELECT 1', 'SELECT *', 1)} ORDER BY ALL NULLS LAST"
        return gxe.UnexpectedRowsExpectation(unexpected_rows_query=engine.translate(query))


def table_checks(table: Table, settings: CheckSettings) -> Iterator[Check]:
    """Yield the checks that follow from a table's declaration and from its `ROW_RULES`."""
    name = table.name
    yield Check(name, "has the declared columns", gxe.ExpectTableColumnsToMatchOrderedList(column_list=table.names))
    if table.min_rows:  # An empty table would pass all the checks on rows.
        yield Check(name, "is not empty", gxe.ExpectTableRowCountToBeBetween(min_value=table.min_rows))
    if len(table.key) == 1:
        yield Check(name, f"({table.key[0]}) is unique", gxe.ExpectColumnValuesToBeUnique(column=table.key[0]))
    elif table.key:
        is_unique = gxe.ExpectCompoundColumnsToBeUnique(column_list=list(table.key))
        yield Check(name, f"({', '.join(table.key)}) is unique", is_unique)
    for column in table.columns:
        yield from _column_checks(name, column, settings)
    for claim, clauses in ROW_RULES.get(name, {}).items():
        yield _sql_check(name, claim, clauses)


def _column_checks(table: str, column: Column, settings: CheckSettings) -> Iterator[Check]:
    """Yield a check for each constraint that the column declares."""
    name = column.name
    if fill := 1 if column.required else column.min_fill * settings.min_fill:
        claim = f"{name} is never null" if column.required else f"{name} is filled in {fill:.0%} of rows"
        yield Check(table, claim, gxe.ExpectColumnValuesToNotBeNull(column=name, mostly=fill))
    if column.between:
        low, high = column.between
        claim = f"{name} is at least {low}" if high is None else f"{name} is between {low} and {high}"
        yield Check(table, claim, gxe.ExpectColumnValuesToBeBetween(column=name, min_value=low, max_value=high))
    if column.values:
        is_known = gxe.ExpectColumnValuesToBeInSet(column=name, value_set=list(column.values))
        yield Check(table, f"{name} is a known value", is_known)
    if column.pattern:
        pattern = re.sub(r"\$$", r"\\z", column.pattern)  # In Java, `$` would allow a final line break.
        is_malformed = f"WHERE NOT regexp_matches({name}, {portable_literal(pattern)})"
        yield _sql_check(table, f"{name} is well formed", is_malformed)
    if column.references:
        targets = f"(SELECT {SNAPSHOT_TABLES[column.references].key[0]} AS target_id FROM {column.references})"
        is_list = pa.types.is_list(column.type)
        value, columns = ("element", f"*, unnest({name}) AS element") if is_list else (name, "*")
        is_dangling = f"ANTI JOIN {targets} ON target_id = {value} WHERE {value} IS NOT NULL"
        yield _sql_check(table, f"{name} is in {column.references}", is_dangling, columns)


def _sql_check(table: str, claim: str, clauses: str, columns: str = "*") -> Check:
    """Return a check that fails if the SQL `clauses` keep any row of `t`, which has these `columns` of the table."""
    escaped = clauses.replace("{", "{{").replace("}", "}}")  # Great Expectations fills in `{batch}` with str.format.
    query = f"SELECT 1 FROM (SELECT {columns} FROM {{batch}}) t {escaped}"
    return Check(table, claim, gxe.UnexpectedRowsExpectation(unexpected_rows_query=query))


def record_count_check(records: int) -> Check:
    """Return the check that no record was lost between ingest and the snapshot."""
    has_all = gxe.ExpectTableRowCountToEqual(value=records)
    return Check("paper_sources", f"has all {records:,} accepted records", has_all)


def gate_check(gate: Gate) -> Check:
    """Return the check that a gate's value in `GATE_VALUES` is within its bounds."""
    bounds = gxe.ExpectColumnMinToBeBetween(column=gate_column(gate), min_value=gate.minimum, max_value=gate.maximum)
    return Check(GATE_VALUES, gate.claim, bounds, gate=gate.name)


def gate_column(gate: Gate) -> str:
    """Return the name of a gate's column in `GATE_VALUES`."""
    return gate.name.replace(".", "__")
