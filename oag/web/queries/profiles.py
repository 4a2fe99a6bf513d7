"""Gather what an entity's own page shows."""

from collections import defaultdict

from oag.web.index.reading import Index, id_list
from oag.web.models import Entity, Neighbour, Network, Profile
from oag.web.queries.summaries import (
    ListName,
    list_authors,
    list_papers,
    listed_ids,
    summaries,
    with_summaries,
)

PAPERS_SHOWN = 10
CITATIONS_SHOWN = 5
AUTHORS_SHOWN = 25
NETWORK_SIZES = {
    "author": {"author": 12, "affiliation": 2},
    "affiliation": {"affiliation": 8, "author": 4},
    "venue": {"author": 7, "affiliation": 5},
    "field": {"author": 4, "affiliation": 4, "venue": 4},
    "funder": {"affiliation": 6, "venue": 3, "field": 3},
}
"""For each kind of entity but papers, how many neighbours of each kind its ego network has."""
NETWORK_PAPERS, NETWORK_AUTHORS = 4, 5
"""A paper's network has this many of its references, of its citations, and of its authors."""
_PAPER_LISTS: tuple[ListName, ...] = ("references", "citations", "versions", "notices")


def read_profile(index: Index, entity: Entity) -> Profile:
    """Return an entity's plots, neighbours, most cited papers and ego network."""
    if entity.kind == "paper":
        return _paper_profile(index, entity)
    neighbours = read_neighbours(index, entity.id)
    papers_by_year = _by_year(index, "count(*) FROM paper_lists", entity.id)
    citations_by_year = _by_year(index, "sum(n) FROM citation_years", entity.id)
    papers = list_papers(index, entity, "papers", size=PAPERS_SHOWN)
    nodes = [node for kind, size in NETWORK_SIZES[entity.kind].items() for node in neighbours.get(kind, [])[:size]]
    network = Network(nodes, _edges(index, "neighbours", "id", nodes))
    return Profile(entity, papers_by_year, citations_by_year, neighbours, {"papers": papers}, network)


def read_neighbours(index: Index, entity_id: int) -> dict[str, list[Neighbour]]:
    """Return an entity's neighbours by relation, with those that share the most papers first."""
    query = f"SELECT * EXCLUDE (owner_id) FROM neighbours WHERE owner_id = {entity_id:d} ORDER BY n_papers DESC, name"
    neighbours = defaultdict(list)
    for row in index.rows(query):
        neighbours[row.pop("relation")].append(Neighbour(**row))
    return dict(neighbours)


def _paper_profile(index: Index, paper: Entity) -> Profile:
    ids = {name: listed_ids(index, paper, name, size=CITATIONS_SHOWN) for name in _PAPER_LISTS}
    found = summaries(index, [number for page in ids.values() for number in page.items])
    authors = list_authors(index, paper, size=AUTHORS_SHOWN).items
    cited = {
        number: Neighbour(number, "paper", found[number].name, note=name)
        for name in ("references", "citations")
        for number in ids[name].items[:NETWORK_PAPERS]
    }
    edges = _edges(index, "reference_lists", "paper_id", list(cited.values()))
    nodes = [*cited.values(), *(Neighbour(author.id, "author", author.name) for author in authors[:NETWORK_AUTHORS])]
    if paper.values["venue_id"]:
        nodes.append(Neighbour(paper.values["venue_id"], "venue", paper.values["venue"]))
    citations_by_year = _by_year(index, "count(*) FROM citation_lists", paper.values["family_id"])
    lists = {str(name): with_summaries(page, found) for name, page in ids.items()}
    return Profile(
        paper, {}, citations_by_year, read_neighbours(index, paper.id), lists, Network(nodes, edges), authors
    )


def _by_year(index: Index, count_from_table: str, owner_id: int) -> dict[int, int]:
    query = f"SELECT year, {count_from_table} WHERE owner_id = {owner_id:d} AND year IS NOT NULL GROUP BY 1 ORDER BY 1"
    return dict(index.tuples(query))


def _edges(index: Index, table: str, column: str, nodes: list[Neighbour]) -> list[tuple[int, int]]:
    """Return the pairs of nodes of which one is in the other's list in `table`."""
    if len(nodes) < 2:
        return []
    ids = {node.id for node in nodes}
    rows = index.tuples(f"SELECT owner_id, {column} FROM {table} WHERE owner_id IN {id_list(ids)}")
    return sorted({(min(row), max(row)) for row in rows if row[1] in ids})
