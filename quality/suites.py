"""Expectations, made from the declarations of the tables."""

from collections.abc import Iterator
from dataclasses import dataclass

import great_expectations.expectations as gxe
import pyarrow as pa

from oag.graph.duckdb.connection import literal
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.metrics import MEASURES as MEASURE_TABLES
from oag.graph.schema.tables import TABLES
from oag.quality.levels import Gate
from oag.quality.settings import CheckSettings

GATED = TABLES | MEASURE_TABLES
MEASURES = "measures"
"""A table of one row, with a column for each gate."""


@dataclass(frozen=True)
class Check:
    table: str
    claim: str
    expectation: gxe.Expectation
    offenders: str | None = None
    """SQL for the rows that break it, to show a few."""
    gate: str | None = None
    """The name by which an operator may accept its failure."""


def declared(table: Table, settings: CheckSettings) -> Iterator[Check]:
    name = table.name
    yield Check(name, "has the declared columns", gxe.ExpectTableColumnsToMatchOrderedList(column_list=table.names))
    if table.min_rows:  # Row by row, an empty table passes everything.
        yield Check(name, "is not empty", gxe.ExpectTableRowCountToBeBetween(min_value=table.min_rows))
    if table.key:
        key = ", ".join(table.key)
        unique = (
            gxe.ExpectColumnValuesToBeUnique(column=key)
            if len(table.key) == 1
            else gxe.ExpectCompoundColumnsToBeUnique(column_list=list(table.key))
        )
        yield Check(name, f"({key}) is unique", unique, f"FROM {name} QUALIFY count(*) OVER (PARTITION BY {key}) > 1")
    for column in table.columns:
        yield from _of_column(name, column, settings)
    for claim, condition in RULES.get(name, {}).items():
        yield _no_rows(name, claim, condition)


def _of_column(table: str, column: Column, settings: CheckSettings) -> Iterator[Check]:
    name, rows = column.name, f"FROM {table} WHERE"
    if fill := 1 if column.required else column.min_fill * settings.min_fill:
        claim = f"{name} is never null" if column.required else f"{name} is filled in {fill:.0%} of rows"
        yield Check(table, claim, gxe.ExpectColumnValuesToNotBeNull(column=name, mostly=fill), f"{rows} {name} IS NULL")
    if column.between:
        low, high = column.between
        claim = f"{name} is at least {low}" if high is None else f"{name} is between {low} and {high}"
        outside = f"{rows} {name} < {low}" + ("" if high is None else f" OR {name} > {high}")
        yield Check(
            table, claim, gxe.ExpectColumnValuesToBeBetween(column=name, min_value=low, max_value=high), outside
        )
    if column.values:
        expectation = gxe.ExpectColumnValuesToBeInSet(column=name, value_set=list(column.values))
        unknown = f"{rows} {name} NOT IN ({', '.join(map(literal, column.values))})"
        yield Check(table, f"{name} is a known value", expectation, unknown)
    if column.pattern:
        yield _no_rows(table, f"{name} is well formed", f"NOT regexp_matches({name}, {literal(column.pattern)})")
    if column.references:
        known = f"(SELECT {GATED[column.references].key[0]} FROM {column.references})"
        claim = f"{name} is in {column.references}"
        if pa.types.is_list(column.type):
            yield _no_rows(table, claim, f"one NOT IN {known}", f", unnest({name}) AS listed(one)")
        else:
            yield _no_rows(table, claim, f"{name} IS NOT NULL AND {name} NOT IN {known}")


def _no_rows(table: str, claim: str, condition: str, joined: str = "") -> Check:
    escaped = condition.replace("{", "{{").replace("}", "}}")
    query = f"SELECT 1 FROM {{batch}}{joined} WHERE {escaped}"
    expectation = gxe.UnexpectedRowsExpectation(unexpected_rows_query=query)
    return Check(table, claim, expectation, f"FROM {table}{joined} WHERE {condition}")


def accounted_for(records: int) -> Check:
    expectation = gxe.ExpectTableRowCountToEqual(value=records)
    return Check("paper_sources", f"holds all {records:,} accepted records", expectation)


def bounded(gate: Gate) -> Check:
    bounds = gxe.ExpectColumnMinToBeBetween(column=column_of(gate.name), min_value=gate.least, max_value=gate.most)
    return Check(MEASURES, gate.claim, bounds, gate=gate.name)


def column_of(gate: str) -> str:
    return gate.replace(".", "__")


_LIVE = " UNION ALL ".join(
    [f"SELECT {TABLES[name].key[0]} FROM {name}" for name in ("papers", "authors", "venues", "affiliations", "fields")]
    + ["SELECT family_id FROM papers"]
)
RULES = {
    "papers": {
        "every paper has a source record": "paper_id NOT IN (SELECT paper_id FROM paper_sources)",
        "a family is in one split": "family_id IN (SELECT family_id FROM papers GROUP BY 1 "
        "HAVING min(split) != max(split))",
    },
    "citations": {"no paper cites itself": "citing_id = cited_id"},
    "redirects": {
        "new_id is live": f"new_id IS NOT NULL AND new_id NOT IN ({_LIVE})",
        "old_id is not live": f"old_id IN ({_LIVE})",
    },
}
"""What no single column's declaration can say: for each claim, the condition that no row may meet."""
