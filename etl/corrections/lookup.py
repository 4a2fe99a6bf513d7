"""Translate between the sides of corrections and the ids of a snapshot."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from oag.etl.corrections.lines import KindAndSide, Side
from oag.etl.normalize.folding import fold
from oag.graph.duckdb.connection import add_views, connect, parquet_sql
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.entities import LINKED_KINDS, NAME_LINKED_KINDS, TABLE_OF
from oag.graph.schema.tables import LONG, TEXT

IdGroups = Mapping[int, Sequence[int]]
"""Groups of graph ids, each under a key such as the index of the line that names them."""
_WANTED = pa.schema([("key", LONG), ("id", LONG), ("source", TEXT), ("source_id", TEXT), ("position", LONG)])
Wanted = list[dict[str, Any]]
"""The rows of the table `wanted`, which tells a query what to look up. Each has some of the columns of `_WANTED`."""
_TABLES = (
    *(table for kind in LINKED_KINDS for table in (TABLE_OF[kind], f"{kind}_sources")),
    *(f"{kind}_names" for kind in NAME_LINKED_KINDS),
    *("mentions", "errata", "redirects"),
)
"""The tables that a `Lookup` can query. Opening each takes time, so the others are left out."""


class Lookup:
    """Queries on one snapshot's tables. The connection is opened on first use.

    A query may have to scan a table, so one query serves many lines.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._ids: dict[KindAndSide, list[int]] = {}

    @cached_property
    def db(self) -> DuckDBPyConnection:
        db = connect(self.snapshot.path)
        add_views(db, self.snapshot, names=_TABLES)
        return db

    def _rows_by_key(self, query: str, wanted: Wanted) -> defaultdict[int, list[tuple[Any, ...]]]:
        """Run a query whose first column is `wanted.key`. Return the sorted, distinct other values for each key."""
        self.db.register("wanted", pa.Table.from_pylist(wanted, _WANTED))
        rows = defaultdict(list)
        for key, *values in self.db.execute(f"SELECT DISTINCT * FROM ({query}) ORDER BY ALL").fetchall():
            rows[key].append(tuple(values))
        return rows

    def prefetch(self, sides: Iterable[KindAndSide]) -> None:
        """Look up many sides at once, so that `ids` needs no query for them."""
        by_query = defaultdict(list)
        for kind, side in set(sides).difference(self._ids):
            by_query[_ids_query(kind, side)].append((kind, side))
        for query, named in by_query.items():
            wanted = [vars(side) | {"key": key} for key, (_, side) in enumerate(named)]
            rows = self._rows_by_key(query, wanted)
            self._ids |= {side: [entity_id for (entity_id,) in rows[key]] for key, side in enumerate(named)}

    def ids(self, kind: str, side: Side) -> list[int]:
        """Return the graph ids that one cell of a correction names. A source's author id may cover several authors."""
        self.prefetch([(kind, side)])
        return self._ids[kind, side]

    def versions(self, papers: IdGroups) -> IdGroups:
        """Return all papers in the families of each group's papers, and their errata, which repeat the title."""
        query = """
            WITH versions AS (
                SELECT key, paper_id
                FROM papers JOIN (SELECT key, family_id FROM papers JOIN wanted ON paper_id = id) USING (family_id)
            )
            FROM versions UNION SELECT key, erratum_id FROM errata JOIN versions USING (paper_id)
        """
        rows = self._rows_by_key(query, _wanted_ids(papers))
        return {key: [paper_id for (paper_id,) in rows[key]] for key in papers}

    def merged_ids(self, groups: IdGroups) -> IdGroups:
        """Return the old ids that redirect to each group's ids."""
        rows = self._rows_by_key("SELECT key, old_id FROM redirects JOIN wanted ON new_id = id", _wanted_ids(groups))
        return {key: [old_id for (old_id,) in rows[key]] for key in groups}

    def source_ids(self, kind: str, groups: IdGroups) -> tuple[dict[int, list[Side]], dict[int, list[Side]]]:
        """Return each group's source ids, including ORCIDs: those that no other entity has, and those it shares."""
        rows = self._values_of(f"{kind}_sources", "source, source_id", kind, groups)
        own = {key: [Side(*value) for *value, is_own in rows[key] if is_own] for key in groups}
        shared = {key: [Side(*value) for *value, is_own in rows[key] if not is_own] for key in groups}
        return own, shared

    def names(self, kind: str, groups: IdGroups) -> dict[int, list[Side]]:
        """Return a `text:` side for each name that a group's venues or institutions have and no other has."""
        all_names = f"(SELECT {kind}_id, name FROM {TABLE_OF[kind]} UNION SELECT {kind}_id, name FROM {kind}_names)"
        rows = self._values_of(all_names, "name", kind, groups)
        return {key: [Side(text=name) for name, is_own in rows[key] if is_own and fold(name)] for key in groups}

    def _values_of(self, table: str, columns: str, kind: str, groups: IdGroups) -> dict[int, list[tuple[Any, ...]]]:
        """Return the values of `columns` that each group's ids have in `table`, and whether no other id has them."""
        query = f"""
            WITH own AS (
                SELECT key, {columns}, count(DISTINCT {kind}_id) AS n_own
                FROM {table} JOIN (SELECT key, id AS {kind}_id FROM wanted) USING ({kind}_id) GROUP BY ALL
            ), totals AS (
                SELECT {columns}, count(DISTINCT {kind}_id) AS total
                FROM {table} SEMI JOIN own USING ({columns}) GROUP BY ALL
            )
            SELECT key, {columns}, n_own = total FROM own JOIN totals USING ({columns})
        """
        return self._rows_by_key(query, _wanted_ids(groups))

    def _own_source_ids(self, kind: str, entity_id: int) -> list[Side]:
        """Return the source ids that this entity has and no other has."""
        own, _ = self.source_ids(kind, {entity_id: [entity_id]})
        return own[entity_id]

    def members(self, kind: str, entity_id: int) -> list[Side]:
        """Return what an entity consists of, as correction sides: its source ids or names, or else its mentions."""
        if kind in NAME_LINKED_KINDS:
            return self._linked_items(kind, entity_id)
        if source_ids := [side for side in self._own_source_ids(kind, entity_id) if side.source != "orcid"]:
            return source_ids
        query = "SELECT source, source_id, position FROM mentions WHERE author_id = ? ORDER BY ALL"
        return [Side(*row) for row in self.db.execute(query, [entity_id]).fetchall()]

    def _linked_items(self, kind: str, entity_id: int) -> list[Side]:
        """Return the source ids and names that were linked into this venue or institution, and into no other.

        If the snapshot's `evidence` folder is gone, return only its source ids.
        """
        if not (evidence := self.snapshot.evidence).is_dir():
            return self._own_source_ids(kind, entity_id)
        items, resolved = (parquet_sql(evidence / kind / name) for name in ("items", "resolved"))
        item_entities = f"""(
            SELECT members[1] AS member, e.id AS {kind}_id
            FROM (SELECT members, coalesce(r.cluster, id) AS cluster FROM {items} LEFT JOIN {resolved} r USING (id))
            JOIN (FROM {parquet_sql(evidence / "entities")} WHERE kind = '{kind}') e USING (cluster)
        )"""
        rows = self._values_of(item_entities, "member", kind, {entity_id: [entity_id]})
        return [Side(*member.split(":", 1)) for member, is_own in rows[entity_id] if is_own]


def prefetch_until_found(lookups: Sequence[Lookup], sides: Iterable[KindAndSide]) -> None:
    """Prefetch each side in one snapshot after another, up to the first that has it."""
    missing = set(sides)
    for lookup in lookups:
        lookup.prefetch(missing)
        missing = {named for named in missing if not lookup.ids(*named)}


def _ids_query(kind: str, side: Side) -> str:
    """Return a query for the graph ids that each row of `wanted` names, for sides of the same form as this one."""
    if side.id is not None:
        live = f"SELECT key, coalesce(new_id, id) AS {kind}_id FROM wanted LEFT JOIN redirects ON old_id = id"
        return f"SELECT key, {kind}_id FROM {TABLE_OF[kind]} JOIN ({live}) USING ({kind}_id)"
    if side.position:
        return "SELECT key, author_id FROM mentions JOIN wanted USING (source, source_id, position)"
    return f"SELECT key, {kind}_id FROM {kind}_sources JOIN wanted USING (source, source_id)"


def _wanted_ids(groups: IdGroups) -> Wanted:
    """Return a row of `wanted` for each id of each group."""
    return [{"key": key, "id": entity_id} for key, ids in groups.items() for entity_id in ids]
