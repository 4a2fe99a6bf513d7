"""Declare the table of clustered venue items, which the link stage hands to the merge."""

import pyarrow as pa

from oag.etl.link.outputs import CLUSTER, ITEM, MEMBER, NAME, SOURCE, SOURCE_ID, USES
from oag.etl.link.pipeline import LinkResult
from oag.graph.flows.flow import Flow
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import TEXT

VENUE_CLUSTERS = Table(
    "venue_clusters",
    "Every venue item, with the cluster (the venue) that it belongs to.",
    ("item",),
    (
        *(ITEM, MEMBER, SOURCE, SOURCE_ID, NAME, USES, CLUSTER),
        Column("kind", TEXT, "One of VENUE_KINDS."),
        Column("issn", TEXT, "ISSN."),
        Column("listed_name", TEXT, "The name that a registry gives it."),
        Column("aliases", pa.list_(TEXT), "Its other names, from its records or a registry."),
        Column("is_guest", pa.bool_(), "Whether it is filed under the id of a larger conference of the same years."),
    ),
)


def venue_clusters(linked: LinkResult) -> Flow:
    """Return the rows of `VENUE_CLUSTERS`."""
    details = ("kind", "issn", "listed_name", "aliases", "is_guest")
    clustered = linked.with_clusters("members", "source", "source_id", "name", "uses", *details)
    return clustered.with_columns(item="id", member="members[1]")
