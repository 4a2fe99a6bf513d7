"""The tables that the link stage writes for the merge stage.

The keys of items and clusters are valid within one run only. The merge stage assigns the stable ids.
"""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, TEXT

RECORD = Column("record", LONG, "The source record.")
POSITION = Column("position", INT, "Position in that record's author list.")
ITEM = Column("item", LONG, "Key of the item: one name or id that the sources use for the entity.")
MEMBER = Column("member", TEXT, "A stable name for the item: `source:source_id`, `text:WORDS` or `name:WORDS`.")
SOURCE = Column("source", TEXT, "The source, if the item is an id from that source.")
SOURCE_ID = Column("source_id", TEXT, "The item's id in that source.")
NAME = Column("name", TEXT, "The name to show for the item.")
USES = Column("uses", LONG, "The number of records or mentions that have the item.")
CLUSTER = Column("cluster", LONG, "Key of the item's cluster.")

PAPER_CLUSTERS = Table(
    "paper_clusters",
    "Every record, with its paper and family.",
    ("record",),
    (
        RECORD,
        Column("paper", LONG, "Key of its paper."),
        Column("family", LONG, "Key of that paper's family."),
        Column("corrects", LONG, "For an erratum, the key of the paper that it corrects."),
        Column("is_preprint", pa.bool_(), "Whether its kind, venue or DOI shows it to be a preprint."),
    ),
)
AUTHOR_CLUSTERS = Table(
    "author_clusters",
    "Every mention, with its position in the paper's merged author list, and its author.",
    ("record", "position"),
    (
        RECORD,
        POSITION,
        Column("paper", LONG, "Key of the record's paper."),
        Column("slot", INT, "Position in the merged author list, from 1 with no gaps."),
        Column("author", LONG, "Key of the author, which is the same for all mentions of one slot."),
    ),
)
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
RECORD_VENUES = Table("record_venues", "The venue item of each record that has one.", ("record",), (RECORD, ITEM))
AFFILIATION_CLUSTERS = Table(
    "affiliation_clusters",
    "Every affiliation item, with its institution.",
    ("item",),
    (
        *(ITEM, MEMBER, SOURCE, SOURCE_ID, NAME, USES, CLUSTER),
        Column("names", pa.list_(pa.struct([("name", TEXT), ("uses", LONG)])), "Its most common spellings."),
        Column("is_listed", pa.bool_(), "Whether the item is an organisation in a registry such as ROR."),
        Column("country", TEXT, "ISO 3166-1 alpha-2 code."),
        Column("is_stated", pa.bool_(), "Whether a source gave the country, as opposed to its being parsed from text."),
        Column("city", TEXT, "City."),
        Column("ror", TEXT, "ROR id."),
        Column("kind", TEXT, "One of AFFILIATION_KINDS."),
        Column("parents", pa.list_(LONG), "The items of the organisations that it is part of."),
    ),
)
MENTION_AFFILIATIONS = Table(
    "mention_affiliations",
    "The affiliation items of each mention.",
    ("record", "position", "item"),
    (RECORD, POSITION, ITEM),
)
