"""What the link stage hands to the merge. Cluster keys hold for one run only: lasting ids come later."""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import INT, LONG, TEXT

RECORD = Column("record", LONG, "The source record.")
POSITION = Column("position", INT, "Place in that record's byline.")
ITEM = Column("item", LONG, "Key of one way in which the sources name the thing.")
MEMBER = Column("member", TEXT, "A lasting name for the item: `source:source_id`, or `text:` or `name:` and its words.")
SOURCE = Column("source", TEXT, "The source, where the item is one of its ids.")
SOURCE_ID = Column("source_id", TEXT, "That id.")
NAME = Column("name", TEXT, "The name to show for the item.")
USES = Column("uses", LONG, "How many records or mentions carry the item.")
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
    "Every name in every byline, with its place in the merged byline and its person.",
    ("record", "position"),
    (
        RECORD,
        POSITION,
        Column("paper", LONG, "Key of the record's paper."),
        Column("slot", INT, "Place in the merged byline, from 1 with no gaps."),
        Column("author", LONG, "Key of the person. All mentions of one slot have the same."),
    ),
)
RECORD_VENUES = Table("record_venues", "The venue item of each record that has one.", ("record",), (RECORD, ITEM))
AFFILIATION_CLUSTERS = Table(
    "affiliation_clusters",
    "Every affiliation item, with its institution.",
    ("item",),
    (
        *(ITEM, MEMBER, SOURCE, SOURCE_ID, NAME, USES, CLUSTER),
        Column("names", pa.list_(pa.struct([("name", TEXT), ("uses", LONG)])), "Its commonest spellings."),
        Column("is_listed", pa.bool_(), "Whether the item is a registry's organisation."),
        Column("country", TEXT, "ISO 3166-1 alpha-2 code."),
        Column("is_stated", pa.bool_(), "Whether a source states the country, rather than an address."),
        Column("city", TEXT, "City."),
        Column("ror", TEXT, "ROR id."),
        Column("kind", TEXT, "One of AFFILIATION_KINDS."),
        Column("parents", pa.list_(LONG), "The items of the organisations that it is part of."),
    ),
)
MENTION_AFFILIATIONS = Table(
    "mention_affiliations",
    "The affiliation items of each name in a byline.",
    ("record", "position", "item"),
    (RECORD, POSITION, ITEM),
)
