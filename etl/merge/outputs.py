"""What the merge stores beside the tables: the registry of ids, and evidence for `oag explain`."""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import LONG, REDIRECTS, SOURCE, SOURCE_ID, SPLITS, TEXT

KINDS = ("paper", "family", "author", "venue", "affiliation", "field")
KIND = Column("kind", TEXT, "Kind of entity.", values=KINDS)

REGISTRY_FORMAT = 1
"""Covers the two tables below and the way in which members are named."""
HELD, LAST, FORMER, WITHDRAWN = "held", "last", "former", "withdrawn"

CLAIMS = Table(
    "claims",
    "Every member that was ever seen, with the ids that it has a claim to.",
    ("kind", "member", "id"),
    (
        KIND,
        Column("member", TEXT, "Lasting name of a record, a mention, or a source's venue, affiliation or field."),
        Column("id", LONG, "The id."),
        Column(
            "standing",
            TEXT,
            "`held` now, `last` held before the member left the dumps, `former`: held before a merge, or "
            "`withdrawn`: held in a snapshot that was rolled back.",
            values=(HELD, LAST, FORMER, WITHDRAWN),
        ),
        Column("split", TEXT, "For a member of a family, the split that it was last in.", values=SPLITS),
    ),
)
RETIRED = Table(
    "retired",
    "The redirects, with the kind of each id that this line of snapshots has used.",
    REDIRECTS.key,
    (*REDIRECTS.columns, KIND, Column("was_live", pa.bool_(), "Whether the parent snapshot still used the id.")),
)
ENTITIES = Table(
    "entities",
    "The lasting id of each of this run's clusters.",
    ("kind", "cluster"),
    (KIND, Column("cluster", LONG, "The linker's key."), Column("id", LONG, "The lasting id.")),
)
PROVENANCE = Table(
    "provenance",
    "Where each value of `papers` came from. A record that gave none has no row.",
    ("paper_id", "source", "source_id"),
    (
        Column("paper_id", LONG, "The paper."),
        SOURCE,
        SOURCE_ID,
        Column("columns", pa.list_(TEXT), "The columns whose values are this record's."),
    ),
)
