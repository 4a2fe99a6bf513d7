"""Helpers for sources that are registries. Each entry of a registry is one version of an organisation or a venue."""

from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.normalize import vocabulary
from oag.etl.normalize.cleaning import clean_scalar, clean_text
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.entries import ENTRY_NAMES
from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import TEXT
from oag.graph.spark.groups import first_in_group


class RegistryEntries(NamedTuple):
    """The parsed rows of a reference list of organisations or venues, with the table that they are written to."""

    table: Table
    entries: DataFrame
    """Has `ENTRY_COLUMNS`, with the final outcome, and in accepted rows the table's columns except `source`."""


def registry_columns(table: Table) -> list[tuple[str, pa.DataType]]:
    """Return the columns that a parser fills for a registry table: `version`, and all of the table's but `source`."""
    return [*((column.name, column.type) for column in table.columns[1:]), ("version", TEXT)]


def parse_location(city: object, region: object, country: object, latitude: object, longitude: object) -> Entry:
    """Return an organisation's location. The coordinates are left out unless both are valid."""
    location = {"city": clean_text(city), "region": clean_text(region), "country": vocabulary.parse_country(country)}
    try:
        north, east = float(clean_scalar(latitude) or ""), float(clean_scalar(longitude) or "")
    except ValueError:
        return location
    return location | {"latitude": north, "longitude": east} if abs(north) <= 90 and abs(east) <= 180 else location


def newest_versions(table: Table, entries: DataFrame) -> RegistryEntries:
    """Mark the newest row of each organisation or venue id as `accepted`, and its other rows as `superseded`."""
    candidates = entries.where("outcome IS NULL")
    merits = ["version", *map(_sort_key, list(table.arrow)[2:]), "file", "line"]
    newest = first_in_group(candidates, "source_id", ", ".join(f"{merit} DESC" for merit in merits))
    older = candidates.select(ENTRY_NAMES).exceptAll(newest.select(ENTRY_NAMES))
    decided = entries.select(ENTRY_NAMES).where("outcome IS NOT NULL")
    others = older.withColumn("outcome", F.lit("superseded")).unionByName(decided)
    marked = newest.withColumn("outcome", F.lit("accepted")).unionByName(others, allowMissingColumns=True)
    return RegistryEntries(table, marked)


def _sort_key(column: pa.Field) -> str:
    """Return SQL that orders a column's values to break ties. In a list of structs, a null field sorts last."""
    if not (pa.types.is_list(column.type) and pa.types.is_struct(column.type.value_type)):
        return str(column.name)
    fields = ", ".join(f"item.{name} IS NULL, item.{name}" for name in column.type.value_type.names)
    return f"transform({column.name}, item -> struct({fields}))"
