"""The tables of venues, from the linker's items with their lasting `venue_id`."""

from etl.merge import edges, names
from graph.flows.files import Stored
from graph.flows.flow import Flow


def venue_tables(items: Stored) -> dict[str, Flow]:
    return {
        "venues": names.described(items, "venue_id", "kind", "issn").with_columns(parent_id="NULL::BIGINT"),
        "venue_names": items.by("venue_id").sql("SELECT DISTINCT venue_id, name FROM piece"),
        "venue_sources": edges.source_ids(items, "venue_id"),
    }
