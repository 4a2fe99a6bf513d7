"""What the pages show and the JSON API returns. The OpenAPI description is generated from these classes."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

Kind = Literal["paper", "author", "venue", "affiliation", "field", "funder"]
Item = TypeVar("Item")
PAGE_SIZE = 20


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One page of a list. Pages are numbered from 1."""

    items: list[Item]
    total: int
    page: int = 1
    page_size: int = PAGE_SIZE


@dataclass(frozen=True)
class Summary:
    """An entity as it appears in a list. A preprint and its published version count as one paper."""

    id: int
    kind: Kind
    name: str | None
    detail: str = ""
    """What tells it from others of that name, such as a paper's authors or a person's main institution."""
    year: int | None = None
    venue: str | None = None
    n_papers: int | None = None
    n_citations: int = 0
    source_citations: int | None = None
    """The most citations of a paper that a source reports, if that is more than this graph has."""
    retracted: bool = False


@dataclass(frozen=True)
class Neighbour:
    """An entity that is related to another, with the number of papers that they share."""

    id: int
    kind: Kind
    name: str | None
    n_papers: int | None = None
    note: str | None = None


@dataclass(frozen=True)
class Authorship:
    """One name in a paper's author list."""

    position: int
    id: int
    name: str
    institutions: list[Neighbour]


@dataclass(frozen=True)
class Network:
    """An entity's ego network: its closest neighbours, and the pairs of them that are tied to each other."""

    nodes: list[Neighbour]
    edges: list[tuple[int, int]]


@dataclass(frozen=True)
class Entity:
    """A paper, person, venue, institution, field or funder, with its columns and metrics in `values`."""

    id: int
    kind: Kind
    name: str | None
    values: dict[str, Any]


@dataclass(frozen=True)
class Profile:
    """All that an entity's own page shows."""

    entity: Entity
    papers_by_year: dict[int, int]
    citations_by_year: dict[int, int]
    """The citations that it received in each year."""
    neighbours: dict[str, list[Neighbour]]
    """By relation, which is the neighbours' kind, or `parent` or `part` in a hierarchy."""
    papers: dict[str, Page[Summary]]
    """The start of each of its lists: `papers`, or else `references`, `citations`, `versions` and `notices`."""
    network: Network
    authors: list[Authorship] = field(default_factory=list)
    """The start of a paper's author list."""


@dataclass(frozen=True)
class SearchResults:
    """The entities that match a search, by kind."""

    identified: list[Summary]
    """The entities that have the query as an identifier."""
    by_kind: dict[Kind, Page[Summary]]
    is_partial: bool
    """Whether nothing has all the words, so that these matches have only some."""


@dataclass(frozen=True)
class SourceRecord:
    """What one record says about a paper, or what one source says about another entity."""

    heading: str
    values: dict[str, Any]
    chosen: list[str] = field(default_factory=list)
    """The columns whose values the paper took from this record."""


@dataclass(frozen=True)
class Member:
    """A record, an author of a paper, or a name, which the linker put into an entity."""

    member: str
    """The name by which a correction refers to it."""
    label: str
    uses: int


@dataclass(frozen=True)
class Link:
    """A link between two members that the linker made or refused."""

    left_member: str
    left_label: str
    right_member: str
    right_label: str
    reason: str
    other_id: int
    """The entity of the right member."""


@dataclass(frozen=True)
class Sources:
    """An entity's source records, with the evidence that joined them."""

    records: list[SourceRecord]
    joined: Page[Link]
    """The weakest link is first."""
    kept_apart: list[Link]
    n_members: int
    """It is 0 if the snapshot has no evidence for the entity."""


@dataclass(frozen=True)
class RankingRow:
    """One line of a ranking. A country has no `id`."""

    rank: int
    id: int | None
    name: str | None
    detail: str
    n_papers: int
    n_citations: int
    fractional: float | None
    """Its papers, with each divided equally among the authors, and an author's share among their institutions."""


@dataclass(frozen=True)
class Change:
    """An entity that differs from the parent snapshot."""

    kind: str
    id: int
    change: str
    columns: list[str] | None
    name: str | None
    new_id: int | None


@dataclass(frozen=True)
class SnapshotInfo:
    """The snapshot that is being served."""

    name: str
    parent: str | None
    published: str | None
    counts: dict[Kind, int]
    papers_by_year: dict[int, int]
    sources: list[dict[str, Any]]
