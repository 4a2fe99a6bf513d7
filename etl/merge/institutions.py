"""The tables of institutions, from the linker's items with their lasting `affiliation_id`."""

from etl.merge import edges, names
from graph.flows.files import Stored
from graph.flows.flow import Flow


def institution_tables(items: Stored) -> dict[str, Flow]:
    described = names.described(items, "affiliation_id", "country", "ror")
    return {
        "affiliations": described.with_columns(kind="NULL::TEXT", city="NULL::TEXT"),
        "affiliation_names": items.by("affiliation_id").sql("SELECT DISTINCT affiliation_id, name FROM piece"),
        "affiliation_parents": items.sql("SELECT affiliation_id, affiliation_id AS parent_id FROM piece WHERE false"),
        "affiliation_sources": edges.source_ids(items, "affiliation_id"),
    }
