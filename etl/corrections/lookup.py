"""Translate between the sides of corrections and the ids of a snapshot."""

from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from oag.etl.corrections.lines import Side
from oag.etl.normalize.folding import fold
from oag.graph.duckdb.connection import open_parquet, parquet_sql
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.entities import NAME_LINKED_KINDS, TABLE_OF


class Lookup:
    """Queries on one snapshot's tables. The connection is opened on first use."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def _db(self) -> DuckDBPyConnection:
        return open_parquet(self.snapshot)

    def _rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._db.execute(query, parameters).fetchall()

    def _values(self, query: str, *parameters: object) -> list[Any]:
        """Return the sorted, distinct values of a query that has one column."""
        return sorted({value for (value,) in self._rows(query, *parameters)})

    def ids(self, kind: str, side: Side) -> list[int]:
        """Return the graph ids that one cell of a correction names. A source's author id may cover several authors."""
        if side.id is not None:
            live = "coalesce((SELECT new_id FROM redirects WHERE old_id = $1), $1)"
            return self._values(f"SELECT {kind}_id FROM {TABLE_OF[kind]} WHERE {kind}_id = {live}", side.id)
        has_source_id = "source = ? AND source_id = ?"
        if side.position:
            query = f"SELECT author_id FROM mentions WHERE {has_source_id} AND position = ?"
            return self._values(query, side.source, side.source_id, side.position)
        return self._values(f"SELECT {kind}_id FROM {kind}_sources WHERE {has_source_id}", side.source, side.source_id)

    def versions(self, papers: list[int]) -> list[int]:
        """Return all papers in the families of these papers, and their errata, which repeat the title."""
        query = """
            WITH versions AS (
                SELECT paper_id FROM papers
                WHERE family_id IN (SELECT family_id FROM papers WHERE paper_id IN (SELECT unnest(?)))
            )
            FROM versions UNION SELECT erratum_id FROM errata SEMI JOIN versions USING (paper_id)
        """
        return self._values(query, papers)

    def source_ids(self, kind: str, ids: list[int]) -> list[Side]:
        """Return the source ids, including ORCIDs, that these entities have and no other entity has."""
        rows = self._exclusive_values(f"{kind}_sources", "source, source_id", kind, ids)
        return [Side(source, source_id) for source, source_id in rows]

    def shared_source_ids(self, kind: str, ids: list[int]) -> list[Side]:
        """Return the source ids that these entities share with other entities."""
        query = f"SELECT source, source_id FROM {kind}_sources WHERE {kind}_id IN (SELECT unnest(?))"
        return list({Side(*row) for row in self._rows(query, ids)} - set(self.source_ids(kind, ids)))

    def names(self, kind: str, ids: list[int]) -> list[Side]:
        """Return a `text:` side for each name that these venues or institutions have and no other has."""
        all_names = f"(SELECT {kind}_id, name FROM {TABLE_OF[kind]} UNION SELECT {kind}_id, name FROM {kind}_names)"
        return [Side(text=name) for (name,) in self._exclusive_values(all_names, "name", kind, ids) if fold(name)]

    def _exclusive_values(self, table: str, columns: str, kind: str, ids: list[int]) -> list[tuple[Any, ...]]:
        """Return the values of `columns` that occur in `table` only together with one of the `ids`."""
        is_wanted = f"{kind}_id IN (SELECT unnest($1))"
        query = f"""
            SELECT {columns} FROM {table} SEMI JOIN (FROM {table} WHERE {is_wanted}) USING ({columns})
            GROUP BY {columns} HAVING bool_and({is_wanted}) ORDER BY ALL
        """
        return self._rows(query, ids)

    def members(self, kind: str, entity_id: int) -> list[Side]:
        """Return what an entity consists of, as correction sides: its source ids or names, or else its mentions."""
        if kind in NAME_LINKED_KINDS:
            return self._linked_items(kind, entity_id)
        if source_ids := [side for side in self.source_ids(kind, [entity_id]) if side.source != "orcid"]:
            return source_ids
        query = "SELECT source, source_id, position FROM mentions WHERE author_id = ? ORDER BY ALL"
        return [Side(*row) for row in self._rows(query, entity_id)]

    def _linked_items(self, kind: str, entity_id: int) -> list[Side]:
        """Return the source ids and names that were linked into this venue or institution, and into no other.

        If the snapshot's `evidence` folder is gone, return only its source ids.
        """
        if not (evidence := self.snapshot.evidence).is_dir():
            return self.source_ids(kind, [entity_id])
        items, resolved = (parquet_sql(evidence / kind / name) for name in ("items", "resolved"))
        item_entities = f"""(
            SELECT members[1] AS member, e.id AS {kind}_id
            FROM (SELECT members, coalesce(r.cluster, id) AS cluster FROM {items} LEFT JOIN {resolved} r USING (id))
            JOIN (FROM {parquet_sql(evidence / "entities")} WHERE kind = '{kind}') e USING (cluster)
        )"""
        rows = self._exclusive_values(item_entities, "member", kind, [entity_id])
        return [Side(*member.split(":", 1)) for (member,) in rows]
