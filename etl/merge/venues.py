"""The tables of venues, from the linker's items with their lasting `venue_id`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from oag.etl.link.rows import Row, map_groups
from oag.etl.link.venues.naming import all_names, best_name
from oag.etl.link.venues.parents import parent_keys
from oag.etl.merge import edges
from oag.etl.merge.text import is_intact
from oag.graph.flows.files import Stored
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import commonest
from oag.graph.schema.tables import LONG, TEXT

DOMINANT = 0.8
"""Of conferences that share a name or an acronym, one is meant only if it has this share of their records."""
DESCRIBED = pa.schema(
    [
        *(("venue_id", LONG), ("name", TEXT), ("kind", TEXT), ("issn", TEXT), ("uses", LONG)),
        *(("names", pa.list_(TEXT)), ("own_keys", pa.list_(TEXT))),
        ("parent_keys", pa.list_(pa.struct([("key", TEXT), ("votes", LONG)]))),
    ]
)


def venue_tables(items: Stored) -> dict[str, Flow]:
    venues = map_groups(items.with_columns(is_intact=is_intact("name")), "venue_id", "item", _describe, DESCRIBED)
    return {
        "venues": venues.select("venue_id", "name", "kind", "issn").joined(_parents(venues), "venue_id", outer=True),
        "venue_names": venues.sql("SELECT venue_id, unnest(names) AS name FROM piece"),
        "venue_sources": edges.source_ids(items, "venue_id"),
    }


def _describe(items: pa.Table) -> pa.Table:
    groups = groupby(items.to_pylist(), itemgetter("venue_id"))
    return pa.Table.from_pylist([describe_venue(list(group)) for _, group in groups], DESCRIBED)


def describe_venue(items: Sequence[Row]) -> Row:
    """A row of `DESCRIBED`, from the items of one venue."""
    name, (votes, own_keys) = best_name(items), parent_keys(items)
    return {
        "venue_id": items[0]["venue_id"],
        "name": name,
        "kind": _commonest(items, "kind") or ("conference" if votes else None),
        "issn": _commonest(items, "issn"),
        "uses": sum(item["uses"] for item in items),
        "names": sorted({name, *all_names(items)}),
        "own_keys": sorted(own_keys),
        "parent_keys": [{"key": key, "votes": count} for key, count in sorted(votes.items())],
    }


def _commonest(items: Sequence[Row], column: str) -> str | None:
    """Items that a registry lists, and then those with an id, are the more reliable."""
    ranks: dict[str, tuple[bool, bool]] = {}
    uses: Counter[str] = Counter()
    for item in items:
        if value := item[column]:
            uses[value] += item["uses"]
            ranks[value] = max(ranks.get(value, (False, False)), (bool(item["listed_name"]), bool(item["source_id"])))
    return max(uses, key=lambda value: (value != "other", ranks[value], uses[value], value), default=None)


def _parents(venues: Flow) -> Flow:
    """`venue_id, parent_id` for the workshops and tracks whose conference is in the graph."""
    votes = meet(
        "key",
        children=venues.sql("SELECT venue_id, unnest(parent_keys, max_depth := 2) FROM piece"),
        mains=venues.sql("SELECT venue_id AS parent_id, uses, unnest(own_keys) AS key FROM piece"),
    ).sql(f"""
        SELECT venue_id, parent_id, votes FROM children
        JOIN (FROM mains QUALIFY uses >= {DOMINANT}::DOUBLE * sum(uses) OVER (PARTITION BY key)) USING (key)
    """)
    return votes.by("venue_id").sql(commonest("piece", "venue_id", "parent_id", "votes"))
