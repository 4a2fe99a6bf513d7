"""The kinds of entity in the graph. Code that handles every kind loops over these declarations.

The kind `affiliation` is an institution. A new kind needs its table in `tables`, a line in `ENTITY_KINDS`, and its
items and rows in `oag.etl.merge.stage`. To take corrections, it also needs to be found in the parsed records, by
`oag.etl.corrections.presence` and `oag.etl.takedowns.matcher`. Like any new table, it is missing from snapshots that
are already stored: see `catalogue.ADDED_TABLES`, and test the gates against the release's fixture.
"""

from dataclasses import dataclass

from oag.graph.schema.declaration import Table
from oag.graph.schema.tables import AFFILIATIONS, AUTHORS, FIELDS, FUNDERS, PAPERS, VENUES


@dataclass(frozen=True)
class EntityKind:
    """One kind of entity, such as papers or venues."""

    name: str
    """The singular name, as it is written in corrections and in the name of the id column."""
    table: Table
    """The table that has one row for each entity."""
    label_column: str = "name"
    """The column that is shown to a person to identify an entity."""
    members: str | None = "names"
    """What the link stage clusters into one entity. None if the kind is not linked, and so takes no corrections."""
    max_cluster_size: int = 0
    """A cluster with more members than this counts as oversized in the quality gates. 0 sets no limit."""
    settable_columns: tuple[str, ...] = ()
    """The columns to which a `set` line of the corrections can give a value."""

    @property
    def id_column(self) -> str:
        return f"{self.name}_id"

    @property
    def member_table(self) -> str:
        """The table that maps source data to this kind's ids: `mentions` for authors, and otherwise `KIND_sources`."""
        return "mentions" if self.members == "mentions" else f"{self.name}_sources"

    @property
    def is_linked_by_name(self) -> bool:
        """Whether entities of this kind are clusters of names, as venues and institutions are.

        Such a kind has a `KIND_names` table, and can be written as `text:NAME` in a correction.
        """
        return self.members == "names"


ENTITY_KINDS = {
    kind.name: kind
    for kind in (
        EntityKind(
            "paper",
            PAPERS,
            label_column="title",
            members="records",
            max_cluster_size=20,
            settable_columns=("title", "year", "doi", "kind", "retracted"),
        ),
        EntityKind(
            "author",
            AUTHORS,
            members="mentions",
            max_cluster_size=200,
            settable_columns=("name", "orcid", "affiliation"),
        ),
        EntityKind("venue", VENUES, settable_columns=("name", "kind", "issn")),
        EntityKind("affiliation", AFFILIATIONS, settable_columns=("name", "country", "city", "kind", "ror")),
        EntityKind("field", FIELDS, members=None),
        EntityKind("funder", FUNDERS, members=None),
    )
}
LINKED_KINDS = tuple(name for name, kind in ENTITY_KINDS.items() if kind.members)
"""The kinds that the link stage clusters. Each has a `KIND_sources` table."""
NAME_LINKED_KINDS = tuple(name for name, kind in ENTITY_KINDS.items() if kind.is_linked_by_name)
"""The kinds whose members are names. Each has a `KIND_names` table."""
RECORD_LINKED_KINDS = tuple(name for name in LINKED_KINDS if name not in NAME_LINKED_KINDS)
"""The kinds whose members are source records, or mentions in them."""
SIZE_LIMITED_KINDS = tuple(kind for kind in ENTITY_KINDS.values() if kind.max_cluster_size)
"""The declarations of the kinds that have `cluster.*` gates."""
ID_KINDS = ("paper", "family", *(name for name in ENTITY_KINDS if name != "paper"))
"""Everything that gets a stable id: the entities, and families of papers."""
TABLE_OF = {name: kind.table.name for name, kind in ENTITY_KINDS.items()}
"""The name of each kind's table."""
CORE_TABLES = (*TABLE_OF.values(), "authorships", "citations")
"""The entity tables and the two main edge tables."""
