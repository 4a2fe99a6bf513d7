"""The tables that the merge stage stores besides the graph: the id registry, and evidence for `oag explain`."""

import pyarrow as pa

from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.entities import ID_KINDS
from oag.graph.schema.tables import LONG, REDIRECTS, SOURCE, SOURCE_ID, SPLITS, TEXT

KIND = Column("kind", TEXT, "Kind of entity.", values=ID_KINDS)

REGISTRY_FORMAT = 1
"""The version of `CLAIMS`, of `RETIRED`, and of the way in which members are named."""
HELD, LAST, FORMER, WITHDRAWN = "held", "last", "former", "withdrawn"
"""The values of a claim's `standing`. `CLAIMS` explains them."""

CLAIMS = Table(
    "claims",
    "Every member that was ever seen, with the ids that it has a claim to.",
    ("kind", "member", "id"),
    (
        KIND,
        Column("member", TEXT, "Stable name of a record, a mention, or a source's venue, affiliation or field."),
        Column("id", LONG, "An id that the member has or had."),
        Column(
            "standing",
            TEXT,
            "`held`: the member has the id now. `last`: it had the id when it left the dumps. `former`: it had the id "
            "before a merge. `withdrawn`: it had the id in a snapshot that was rolled back.",
            values=(HELD, LAST, FORMER, WITHDRAWN),
        ),
        Column("split", TEXT, "For a member of a family, the split that it was last in.", values=SPLITS),
    ),
)
RETIRED = Table(
    "retired",
    "The redirects, with the kind of each id that this snapshot or one of its ancestors has used.",
    REDIRECTS.key,
    (*REDIRECTS.columns, KIND, Column("was_live", pa.bool_(), "Whether the parent snapshot still used the id.")),
)
ENTITIES = Table(
    "entities",
    "The stable id of each of this run's clusters.",
    ("kind", "cluster"),
    (KIND, Column("cluster", LONG, "The linker's key of the cluster."), Column("id", LONG, "The stable id.")),
)
PROVENANCE = Table(
    "provenance",
    "Where each value of `papers` came from. A record from which no value was chosen has no row.",
    ("paper_id", "source", "source_id"),
    (
        Column("paper_id", LONG, "The paper."),
        SOURCE,
        SOURCE_ID,
        Column("columns", pa.list_(TEXT), "The columns whose values were taken from this record."),
    ),
)
