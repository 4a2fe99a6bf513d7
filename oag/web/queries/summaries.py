"""Look entities up by id, and list their papers."""

import json
from collections.abc import Sequence
from typing import Literal

from oag.query.show import describe_removal
from oag.web.errors import Gone, Moved, NotFound
from oag.web.index.reading import Index, id_list
from oag.web.models import PAGE_SIZE, Authorship, Entity, Neighbour, Page, Summary

Order = Literal["citations", "newest", "oldest"]
ListName = Literal["papers", "references", "citations", "versions", "notices"]
_ORDERS = {"citations": "max_citations DESC, year DESC", "newest": "year DESC, max_citations DESC", "oldest": "year"}
_LIST_TABLES = {
    "papers": "paper_lists", "references": "reference_lists", "citations": "citation_lists",
    "versions": "version_lists", "notices": "notice_lists",
}  # fmt: skip
AUTHORS_PER_PAGE = 100


def find_entity(index: Index, entity_id: int, kind: str | None = None) -> Entity:
    """Return the entity with a current id. Raise `Moved` for an old id, or if a `kind` is given and is not its own."""
    read_first, read_second = (_read_paper, _read_other) if kind == "paper" else (_read_other, _read_paper)
    entity = read_first(index, entity_id) or read_second(index, entity_id)
    if entity and kind in (None, entity.kind):
        return entity
    if entity:
        raise Moved(entity.kind, entity.id)
    for new_id, reason in index.tuples(f"SELECT new_id, reason FROM redirects WHERE old_id = {entity_id:d}"):
        if new_id is None:
            raise Gone(f"{entity_id} is gone: {describe_removal(reason)}")
        entity = current_entity(index, new_id)
        raise Moved(entity.kind, entity.id)
    family = f"SELECT paper_id FROM version_lists WHERE owner_id = {entity_id:d} ORDER BY year DESC, 1 LIMIT 1"
    for (paper_id,) in index.tuples(family):
        raise Moved("paper", paper_id)
    raise NotFound(f"this snapshot has nothing with the id {entity_id}")


def current_entity(index: Index, entity_id: int) -> Entity:
    """Return the entity with this id, or the one that replaced it."""
    try:
        return find_entity(index, entity_id)
    except Moved as moved:
        return find_entity(index, moved.entity_id, moved.kind)


def _read_paper(index: Index, paper_id: int) -> Entity | None:
    rows = index.rows(f"SELECT * EXCLUDE (paper_id, byline, max_citations) FROM papers WHERE paper_id = {paper_id:d}")
    return Entity(paper_id, "paper", rows[0]["title"], rows[0]) if rows else None


def _read_other(index: Index, entity_id: int) -> Entity | None:
    for row in index.rows(f"SELECT * EXCLUDE (id) FROM entities WHERE id = {entity_id:d}"):
        kind, values = row.pop("kind"), json.loads(row.pop("values_json"))
        del values[f"{kind}_id"]
        return Entity(entity_id, kind, row["name"], values | row)
    return None


def find_by_key(index: Index, key: str) -> list[tuple[str, int]]:
    """Return the scheme and the entity's id for each identifier that is written as `key`, in any letter case."""
    query = "SELECT scheme, id FROM keys WHERE key_hash = hash(lower($1)) AND key = lower($1)"
    return sorted(index.tuples(f"{query} LIMIT {PAGE_SIZE}", key))


def summaries(index: Index, ids: Sequence[int]) -> dict[int, Summary]:
    """Return the summary of each of the ids that is current."""
    rows = index.tuples(f"SELECT id, summary_json FROM summaries WHERE id IN {id_list(ids)}") if ids else ()
    return {number: Summary(**json.loads(summary)) for number, summary in rows}


def listed_ids(
    index: Index, entity: Entity, name: ListName, order: Order = "citations", page: int = 1, size: int = PAGE_SIZE
) -> Page[int]:
    """Return one page of the ids in one of an entity's lists of papers."""
    owner = entity.values.get("family_id", 0) if name in ("citations", "versions") else entity.id
    if name == "citations" and entity.kind != "paper":
        return Page([], 0, page, size)
    rows = f"FROM {_LIST_TABLES[name]} WHERE owner_id = {owner:d} AND paper_id != {entity.id:d}"
    query = f"SELECT paper_id {rows} ORDER BY {_ORDERS[order]}, paper_id LIMIT {size:d} OFFSET {(page - 1) * size:d}"
    ids = [paper_id for (paper_id,) in index.tuples(query)]
    total = len(ids) if page == 1 and len(ids) < size else entity.values.get(f"n_{name}")
    return Page(ids, index.tuples(f"SELECT count(*) {rows}")[0][0] if total is None else total, page, size)


def with_summaries(ids: Page[int], found: dict[int, Summary]) -> Page[Summary]:
    """Replace each id in a page by its summary."""
    return Page([found[number] for number in ids.items], ids.total, ids.page, ids.page_size)


def list_papers(
    index: Index, entity: Entity, name: ListName, order: Order = "citations", page: int = 1, size: int = PAGE_SIZE
) -> Page[Summary]:
    """Return one page of one of an entity's lists of papers."""
    ids = listed_ids(index, entity, name, order, page, size)
    return with_summaries(ids, summaries(index, ids.items))


def list_authors(index: Index, paper: Entity, page: int = 1, size: int = AUTHORS_PER_PAGE) -> Page[Authorship]:
    """Return one page of a paper's author list."""
    rows = index.tuples(f"""
        SELECT position, author_id, name, coalesce(affiliation_ids, []) FROM bylines
        WHERE paper_id = {paper.id:d} AND position BETWEEN {(page - 1) * size + 1:d} AND {page * size:d}""")
    found = summaries(index, list({number for *_, ids in rows for number in ids}))
    institutions = {number: Neighbour(number, "affiliation", found[number].name) for number in found}
    authors = [
        Authorship(position, author_id, name, [institutions[number] for number in ids])
        for position, author_id, name, ids in sorted(rows)
    ]
    return Page(authors, paper.values.get("n_authors", 0), page, size)
