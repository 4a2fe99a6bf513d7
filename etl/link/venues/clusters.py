"""What the venue linker hands to the merge."""

from etl.link.mechanism import Linked
from etl.link.outputs import CLUSTER, ITEM, MEMBER, NAME, SOURCE, SOURCE_ID, USES
from graph.flows.flow import Flow
from graph.schema import TEXT
from graph.tables import Column, Table

VENUE_CLUSTERS = Table(
    "venue_clusters",
    "Every venue item, with its venue.",
    ("item",),
    (
        *(ITEM, MEMBER, SOURCE, SOURCE_ID, NAME, USES, CLUSTER),
        Column("kind", TEXT, "One of VENUE_KINDS."),
        Column("issn", TEXT, "ISSN."),
    ),
)


def venue_clusters(linked: Linked) -> Flow:
    """The rows of `VENUE_CLUSTERS`."""
    clustered = linked.clustered("members", "source", "source_id", "name", "uses", "kind", "issn")
    return clustered.with_columns(item="id", member="members[1]")
