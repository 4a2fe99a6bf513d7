"""Between the sides of corrections and a snapshot's own ids."""

from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from oag.etl.corrections.lines import Side
from oag.etl.normalize.folding import fold
from oag.graph.duckdb.connection import over_parquet, parquet
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.entities import TABLE_OF


class Lookup:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def _db(self) -> DuckDBPyConnection:
        return over_parquet(self.snapshot)

    def _rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._db.execute(query, parameters).fetchall()

    def _values(self, query: str, *parameters: object) -> list[Any]:
        return sorted({value for (value,) in self._rows(query, *parameters)})

    def ids(self, kind: str, side: Side) -> list[int]:
        """The live ids that a side names. A source's author id may be spread over several."""
        if side.id is not None:
            live = "coalesce((SELECT new_id FROM redirects WHERE old_id = $1), $1)"
            return self._values(f"SELECT {kind}_id FROM {TABLE_OF[kind]} WHERE {kind}_id = {live}", side.id)
        named = "source = ? AND source_id = ?"
        if side.position:
            query = f"SELECT author_id FROM mentions WHERE {named} AND position = ?"
            return self._values(query, side.source, side.source_id, side.position)
        return self._values(f"SELECT {kind}_id FROM {kind}_sources WHERE {named}", side.source, side.source_id)

    def versions(self, papers: list[int]) -> list[int]:
        """The papers with the rest of their families, and the errata of all those, which repeat the title."""
        query = """
            WITH versions AS (
                SELECT paper_id FROM papers
                WHERE family_id IN (SELECT family_id FROM papers WHERE paper_id IN (SELECT unnest(?)))
            )
            FROM versions UNION SELECT erratum_id FROM errata SEMI JOIN versions USING (paper_id)
        """
        return self._values(query, papers)

    def source_ids(self, kind: str, ids: list[int]) -> list[Side]:
        """The sources' ids, ORCIDs too, that nothing else bears."""
        rows = self._exclusive(f"{kind}_sources", "source, source_id", kind, ids)
        return [Side(source, source_id) for source, source_id in rows]

    def shared_source_ids(self, kind: str, ids: list[int]) -> list[Side]:
        """Those that something else bears too."""
        query = f"SELECT source, source_id FROM {kind}_sources WHERE {kind}_id IN (SELECT unnest(?))"
        return list({Side(*row) for row in self._rows(query, ids)} - set(self.source_ids(kind, ids)))

    def names(self, kind: str, ids: list[int]) -> list[Side]:
        """The names of venues or institutions that nothing else bears."""
        named = f"(SELECT {kind}_id, name FROM {TABLE_OF[kind]} UNION SELECT {kind}_id, name FROM {kind}_names)"
        return [Side(text=name) for (name,) in self._exclusive(named, "name", kind, ids) if fold(name)]

    def _exclusive(self, table: str, columns: str, kind: str, ids: list[int]) -> list[tuple[Any, ...]]:
        is_own = f"{kind}_id IN (SELECT unnest($1))"
        query = f"""
            SELECT {columns} FROM {table} SEMI JOIN (FROM {table} WHERE {is_own}) USING ({columns})
            GROUP BY {columns} HAVING bool_and({is_own}) ORDER BY ALL
        """
        return self._rows(query, ids)

    def members(self, kind: str, own_id: int) -> list[Side]:
        """The sides by which the linker knows what is one of our ids today."""
        if kind in ("venue", "affiliation"):
            return self._linked_items(kind, own_id)
        if known := [side for side in self.source_ids(kind, [own_id]) if side.source != "orcid"]:
            return known
        query = "SELECT source, source_id, position FROM mentions WHERE author_id = ? ORDER BY ALL"
        return [Side(*row) for row in self._rows(query, own_id)]

    def _linked_items(self, kind: str, own_id: int) -> list[Side]:
        if not (evidence := self.snapshot.evidence).is_dir():
            return self.source_ids(kind, [own_id])
        items, resolved, entities = (
            parquet(folder)
            for folder in (evidence / kind / "items", evidence / kind / "resolved", evidence / "entities")
        )
        placed = f"""(
            SELECT members[1] AS member, e.id AS {kind}_id
            FROM (SELECT members, coalesce(r.cluster, id) AS cluster FROM {items} LEFT JOIN {resolved} r USING (id))
            JOIN (FROM {entities} WHERE kind = '{kind}') e USING (cluster)
        )"""
        return [Side(*member.split(":", 1)) for (member,) in self._exclusive(placed, "member", kind, [own_id])]
