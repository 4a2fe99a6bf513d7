"""Look up a snapshot's *items*, which are what the linker clusters, by entity or by the names that corrections use.

An item is a record, an author of a paper, or a name or source id of a venue or an institution.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import pyarrow as pa

from oag.etl.corrections.lines import Side
from oag.etl.corrections.lookup import Lookup
from oag.etl.normalize.folding import fold
from oag.graph.duckdb.connection import parquet_sql


class Item(NamedTuple):
    id: int
    members: list[str]
    """The names by which a correction can refer to the item, the usual one first."""
    entity_id: int


def member_name(side: Side) -> str:
    """Return the name under which the linker finds one side of a correction: `mag:1234`, or `text:` and folded text."""
    return str(side) if side.text is None else f"text:{fold(side.text)}"


def side_of_member(kind: str, member: str) -> Side:
    """Return the side that stands for one of an item's `members`."""
    source, _, rest = member.partition(":")
    if source == "text":
        return Side(text=rest)
    record, mark, position = rest.rpartition("#")
    if kind == "author" and mark and position.isdecimal():
        return Side(source, record, int(position))
    return Side(source, rest)


def items_of_entity(lookup: Lookup, kind: str, entity_id: int) -> list[Item]:
    """Return the items of a live entity, sorted by name."""
    return _select(lookup, kind, "entity_id = ?", entity_id)


def items_named(lookup: Lookup, kind: str, members: Collection[str]) -> list[Item]:
    """Return the items that have one of these names, in whatever entity."""
    lookup.db.register("wanted_members", pa.table({"member": pa.array(sorted(members), pa.string())}))
    named = "SELECT id FROM (SELECT id, unnest(members) AS member FROM items) SEMI JOIN wanted_members USING (member)"
    return _select(lookup, kind, f"id IN ({named})")


def links_within(lookup: Lookup, kind: str, items: Collection[Item]) -> list[tuple[int, int, float]]:
    """Return the linker's links between these items, as (item, item, score), from the highest score down."""
    if not lookup.snapshot.evidence.is_dir():
        return []
    lookup.db.register("wanted_items", pa.table({"id": pa.array([item.id for item in items], pa.int64())}))
    query = f"""
        SELECT id, link."right", link.score FROM (
            SELECT id, unnest(links) AS link
            FROM {parquet_sql(lookup.snapshot.evidence / kind / "resolved")} SEMI JOIN wanted_items USING (id)
        )
        WHERE link."right" IN (FROM wanted_items) ORDER BY 3 DESC, 1, 2
    """
    return lookup.db.execute(query).fetchall()


def _select(lookup: Lookup, kind: str, condition: str, *parameters: Any) -> list[Item]:
    query = f"WITH items AS NOT MATERIALIZED ({_items_sql(lookup, kind)}) FROM items WHERE {condition} ORDER BY 2, 1"
    return [Item(*row) for row in lookup.db.execute(query, parameters).fetchall()]


def _items_sql(lookup: Lookup, kind: str) -> str:
    """Return a query for every `Item` of a kind. If a purge has deleted the evidence, the tables stand in for it."""
    if (evidence := lookup.snapshot.evidence).is_dir():
        items, resolved = (parquet_sql(evidence / kind / name) for name in ("items", "resolved"))
        return f"""
            SELECT i.id, members, e.id AS entity_id FROM {items} i LEFT JOIN {resolved} r USING (id)
            JOIN (FROM {parquet_sql(evidence / "entities")} WHERE kind = '{kind}') e
            ON e.cluster = coalesce(r.cluster, i.id)
        """
    if kind == "author":
        return """
            SELECT hash(paper_id, author_id) AS id,
                list_sort(list(source || ':' || source_id || '#' || position)) AS members, author_id AS entity_id
            FROM mentions JOIN paper_sources USING (source, source_id) GROUP BY paper_id, author_id
        """
    return f"""
        SELECT hash(source, source_id, {kind}_id) AS id, [source || ':' || source_id] AS members, {kind}_id AS entity_id
        FROM {kind}_sources
    """
