"""The entries of a registry's files: one organisation or venue each, of which the newest version is kept."""

from dataclasses import dataclass

import pyarrow as pa

from oag.etl.normalize import vocabulary
from oag.etl.normalize.values import plain, text
from oag.etl.sources.common.entries import PLACE, Entry
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import is_best
from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import TEXT


@dataclass(frozen=True)
class Listing:
    """What a source's files list for one registry table."""

    table: Table
    entries: Flow
    """With the columns of `PLACE` and their final outcome, and those of the table but for `source`."""

    @property
    def places(self) -> Flow:
        return self.entries.select(*dict(PLACE))


def columns_of(table: Table) -> list[tuple[str, pa.DataType]]:
    """The columns that a parser of the table's entries fills."""
    return [*((column.name, column.type) for column in table.columns[1:]), ("version", TEXT)]


def location(city: object, region: object, country: object, latitude: object, longitude: object) -> Entry:
    place = {"city": text(city), "region": text(region), "country": vocabulary.country(country)}
    try:
        north, east = float(plain(latitude) or ""), float(plain(longitude) or "")
    except ValueError:
        return place
    return place | {"latitude": north, "longitude": east} if abs(north) <= 90 and abs(east) <= 180 else place


def newest_versions(table: Table, entries: Flow) -> Listing:
    """Accept the newest entry of each id, and mark the others as superseded."""
    is_newest = is_best("source_id", "outcome IS NULL", "version", *table.names[2:], "file", "line")
    outcome = f"coalesce(outcome, IF({is_newest}, 'accepted', 'superseded'))"
    return Listing(table, entries.by("source_id").sql(f"SELECT * REPLACE ({outcome} AS outcome) FROM piece"))
