"""Build the tables of venues from the linker's items, each with its `venue_id`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.link.rows import Row
from oag.etl.link.venues.canonical_name import all_names, best_name
from oag.etl.link.venues.parents import parent_keys
from oag.etl.merge.edges import source_id_table
from oag.etl.merge.set_values import NO_VALUES, SetValues
from oag.etl.merge.spelling import is_well_encoded
from oag.graph.arrow_sql import with_columns
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.spark.files import checkpoint
from oag.graph.spark.groups import commonest
from oag.graph.spark.kernels import map_groups

MIN_PARENT_SHARE = 0.8
"""If conferences share a name or an acronym, it refers to the one that has this share of their records, if any."""
VENUE_VALUES = pa.schema(
    [
        *(("venue_id", LONG), ("name", TEXT), ("kind", TEXT), ("issn", TEXT), ("uses", LONG)),
        *(("names", pa.list_(TEXT)), ("own_keys", pa.list_(TEXT))),
        ("parent_keys", pa.list_(pa.struct([("key", TEXT), ("votes", LONG)]))),
    ]
)
"""A venue's chosen values. A workshop's `parent_keys` are matched with the `own_keys` of conferences."""


def venue_tables(items: DataFrame, scratch: Location, corrected: SetValues = NO_VALUES) -> dict[str, DataFrame]:
    """Return `venues` and the tables of their names and source ids, by table name."""
    venues = checkpoint(map_groups(items, "venue_id", _describe_venues, VENUE_VALUES, ["item"]), scratch / "venues")
    parents = _find_parents(venues)
    return {
        "venues": corrected.apply("venue", venues.select("venue_id", "name", "kind", "issn")).join(
            parents, "venue_id", "left"
        ),
        "venue_names": corrected.with_names("venue", venues.selectExpr("venue_id", "explode(names) AS name")),
        "venue_sources": source_id_table(items, "venue_id"),
    }


def _describe_venues(items: pa.Table) -> pa.Table:
    """Choose each venue's name, kind and ISSN from its sources' rows (`items`), which are sorted by `venue_id`."""
    flagged = with_columns(items, is_intact=is_well_encoded("name"))
    groups = groupby(flagged.to_pylist(), itemgetter("venue_id"))
    return pa.Table.from_pylist([_describe_venue(list(group)) for _, group in groups], VENUE_VALUES)


def _describe_venue(items: Sequence[Row]) -> Row:
    """Choose one venue's name, kind and ISSN from its sources' rows, and list its other names and hierarchy keys."""
    name, (votes, own_keys) = best_name(items), parent_keys(items)
    return {
        "venue_id": items[0]["venue_id"],
        "name": name,
        "kind": _choose_value(items, "kind") or ("conference" if votes else None),
        "issn": _choose_value(items, "issn"),
        "uses": sum(item["uses"] for item in items),
        "names": sorted({name, *all_names(items)}),
        "own_keys": sorted(own_keys),
        "parent_keys": [{"key": key, "votes": count} for key, count in sorted(votes.items())],
    }


def _choose_value(items: Sequence[Row], column: str) -> str | None:
    """Return a column's most used value, but prefer items that a registry lists, and then items with a source id."""
    ranks: dict[str, tuple[bool, bool]] = {}
    uses: Counter[str] = Counter()
    for item in items:
        if value := item[column]:
            uses[value] += item["uses"]
            ranks[value] = max(ranks.get(value, (False, False)), (bool(item["listed_name"]), bool(item["source_id"])))
    return max(uses, key=lambda value: (value != "other", ranks[value], uses[value], value), default=None)


def _find_parents(venues: DataFrame) -> DataFrame:
    """Return `venue_id, parent_id` for the workshops and tracks whose conference is in the graph."""
    conferences = venues.selectExpr("venue_id", "uses", "explode(own_keys) AS key")
    largest = conferences.groupBy("key").agg(
        F.expr("max_by(venue_id, struct(uses, -venue_id)) AS parent_id"),
        (F.max("uses") >= MIN_PARENT_SHARE * F.sum("uses")).alias("is_dominant"),
    )
    votes = venues.selectExpr("venue_id", "inline(parent_keys)").join(largest.where("is_dominant"), "key")
    return commonest(votes, "venue_id", "parent_id", "votes")
