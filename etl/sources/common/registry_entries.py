"""Helpers for sources that are registries. Each entry of a registry is one version of an organisation or a venue."""

from typing import NamedTuple

import pyarrow as pa

from oag.etl.normalize import vocabulary
from oag.etl.normalize.cleaning import clean_scalar, clean_text
from oag.etl.normalize.types import Entry
from oag.graph.arrow_sql import is_best
from oag.graph.flows.flow import Flow
from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import TEXT


class RegistryEntries(NamedTuple):
    """The parsed rows of a reference list of organisations or venues, with the table that they are written to."""

    table: Table
    entries: Flow
    """Has `ENTRY_COLUMNS`, with the final outcome, and the columns of the table except `source`."""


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


def newest_versions(table: Table, entries: Flow) -> RegistryEntries:
    """Mark the newest row of each organisation or venue id as `accepted`, and its other rows as `superseded`."""
    is_newest = is_best("source_id", "outcome IS NULL", "version", *table.names[2:], "file", "line")
    outcome = f"coalesce(outcome, IF({is_newest}, 'accepted', 'superseded'))"
    marked = entries.repartition("source_id").sql(f"SELECT * REPLACE ({outcome} AS outcome) FROM piece")
    return RegistryEntries(table, marked)
