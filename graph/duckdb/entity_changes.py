"""Find the entities that differ between two snapshots of one lake. These are the rows of the table `changes`.

An entity consists of its own row and of the rows that it owns in other tables, such as a paper's `authorships`. Only
the tables and columns that both snapshots have are compared, so a release that adds one does not edit every entity.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from oag.graph.duckdb.engine import Engine
from oag.graph.lake.layout import Snapshot
from oag.graph.schema.catalogue import ADDED_TABLES
from oag.graph.schema.changes import PURGED_IDS, is_count, owner_column
from oag.graph.schema.declaration import Table
from oag.graph.schema.entities import ENTITY_KINDS
from oag.graph.schema.metrics import FAMILIES
from oag.graph.schema.tables import MENTIONS, PAPERS, TABLES

_SIDES = ("earlier", "later")
_CHANGES = f"""
    WITH moves AS (
        SELECT kind, lost.id AS from_id, gained.id AS to_id
        FROM (SELECT * FROM changed_rows WHERE is_member AND balance < 0) lost
        JOIN (SELECT * FROM changed_rows WHERE is_member AND balance > 0) gained USING (kind, table_name, content)
    ), facts AS (
        SELECT kind, id, IF(in_later, 'added', 'gone') AS fact, NULL AS name
        FROM changed_entities WHERE in_earlier != in_later
        UNION ALL SELECT kind, id, 'edited', unnest(string_split(names, ','))
        FROM changed_entities WHERE in_earlier AND in_later
        UNION ALL SELECT kind, id, 'edited', table_name FROM changed_rows WHERE table_name != '{MENTIONS.name}'
        UNION ALL SELECT kind, id, fact, name FROM purge_facts
        UNION ALL SELECT moves.kind, from_id, IF(NOT in_earlier, 'split', 'moved'), NULL
        FROM moves LEFT JOIN changed_entities ON id = to_id
    ), entities AS (
        SELECT kind, id, bool_or(fact = 'added') AS is_added, bool_or(fact = 'gone') AS is_gone,
            bool_or(fact = 'purged') AS is_purged, bool_or(fact = 'split') AS is_split,
            bool_or(fact IN ('split', 'moved')) AS has_moved,
            list_sort(array_agg(DISTINCT name) FILTER (WHERE name IS NOT NULL)) AS names
        FROM facts GROUP BY kind, id HAVING bool_or(fact != 'moved')
    )
    SELECT kind, id, change, IF(change IN ('edited', 'split') AND len(names) > 0, names, NULL) AS columns
    FROM (
        SELECT kind, id, names, CASE
            WHEN is_added THEN 'added'
            WHEN is_gone AND IF(old_id IS NULL, has_moved, new_id IS NOT NULL) THEN 'merged'
            WHEN is_gone OR is_purged THEN 'removed'
            WHEN is_split THEN 'split'
            ELSE 'edited'
        END AS change
        FROM entities LEFT JOIN later_redirects ON old_id = id
    )
"""
"""Collects the facts about each id, and names its change.

A member *moves* when one entity loses it and another gains it. An id that is gone has no redirect if the snapshots are
given in reverse order. It then counts as merged if one of its members moved.
"""


@dataclass(frozen=True)
class _OwnedRows:
    """The rows of one table that belong to the entities of one kind."""

    kind: str
    table: Table
    id_column: str
    columns: list[str]
    """The other columns that are compared."""
    is_member: bool
    """Whether the rows are what the entity was clustered from, so that their moving shows a split."""


def changes_sql(engine: Engine, old: Snapshot, new: Snapshot) -> str:
    """Add the views that compare two snapshots, and return a portable query for the rows of `changes`, unsorted."""
    for side, snapshot in zip(_SIDES, (old, new), strict=True):
        for name, table in TABLES.items():
            if name in ADDED_TABLES and not snapshot.table(name).is_dir():
                engine.add_rows(f"{side}_{name}", table.arrow.empty_table())
            else:
                engine.add_parquet(f"{side}_{name}", snapshot.table(name))
        engine.add_view(f"{side}_families", f"SELECT DISTINCT family_id FROM {side}_papers")
    tables = {name: kind.table for name, kind in ENTITY_KINDS.items()} | {"family": FAMILIES}
    owned = [rows for rows in _owned_rows() if all(side.table(rows.table.name).is_dir() for side in (old, new))]
    _add_union(engine, "changed_entities", [_changed_entities_sql(engine, *item) for item in tables.items()])
    _add_union(engine, "changed_rows", [_changed_rows_sql(engine, rows) for rows in owned])
    _add_purge_facts(engine, old, tables, owned)
    return _CHANGES


def _owned_rows() -> Iterator[_OwnedRows]:
    """Yield what each kind of entity owns besides its own row. A family owns the list of its versions."""
    yield _OwnedRows("family", PAPERS, "family_id", ["paper_id"], is_member=True)
    for name, kind in ENTITY_KINDS.items():
        for table in TABLES.values():
            if (owner := owner_column(table)) and owner.references == kind.table.name:
                columns = [column.name for column in table.columns if column != owner and not is_count(column)]
                is_member = table.name in (kind.member_table, f"{name}_names")
                # A mention stays the same member when its source corrects the affiliation.
                yield _OwnedRows(name, table, owner.name, [c for c in columns if c != "raw_affiliation"], is_member)


def _add_union(engine: Engine, name: str, queries: list[str]) -> None:
    """Add a view of the rows of all the queries, each of which is a step of its own."""
    for number, query in enumerate(queries):
        engine.add_step(f"{name}_{number}", query)
    engine.add_view(name, " UNION ALL ".join(f"SELECT * FROM {name}_{number}" for number in range(len(queries))))


def _shared_columns(engine: Engine, table: Table, names: list[str]) -> list[str]:
    """Return those of a table's columns that both snapshots have."""
    earlier, later = (engine.columns(f"{side}_{table.name}") for side in _SIDES)
    return [name for name in names if name in earlier and name in later]


def _changed_entities_sql(engine: Engine, kind: str, table: Table) -> str:
    """Return a query for the ids that only one snapshot has, or whose own row differs in the columns `names`."""
    (key,) = table.key
    values = [column.name for column in table.columns if column.name != key and not is_count(column)]
    compared = _shared_columns(engine, table, values)

    def hashed(view: str) -> str:
        hashes = (f"{engine.row_hash(view, [name])} AS {name}" for name in compared)
        return f"(SELECT {', '.join([f'{key} AS id', *hashes])} FROM {view})"

    differing = ", ".join(f"IF(a.{name} != b.{name}, '{name}', NULL)" for name in compared) or "''"
    return f"""SELECT * FROM (
        SELECT '{kind}' AS kind, coalesce(a.id, b.id) AS id, a.id IS NOT NULL AS in_earlier,
            b.id IS NOT NULL AS in_later, concat_ws(',', {differing}) AS names
        FROM {hashed(f"earlier_{table.name}")} a FULL JOIN {hashed(f"later_{table.name}")} b ON a.id = b.id
    ) WHERE in_earlier != in_later OR names != ''"""


def _changed_rows_sql(engine: Engine, rows: _OwnedRows) -> str:
    """Return a query for the owned rows that were lost (`balance` is negative) or gained, as hashes (`content`)."""
    compared, name = _shared_columns(engine, rows.table, rows.columns), rows.table.name
    both = " UNION ALL ".join(
        f"SELECT {rows.id_column} AS id, {engine.row_hash(f'{side}_{name}', compared)} AS content, {sign} AS sign "
        f"FROM {side}_{name}"
        for side, sign in zip(_SIDES, (-1, 1), strict=True)
    )
    labels = f"'{rows.kind}' AS kind, '{name}' AS table_name, {rows.is_member} AS is_member"
    return f"SELECT {labels}, id, content, sum(sign) AS balance FROM ({both}) GROUP BY id, content HAVING balance != 0"


def _add_purge_facts(engine: Engine, old: Snapshot, tables: dict[str, Table], owned: list[_OwnedRows]) -> None:
    """Add the view `purge_facts`, of what purges did to `old`. A reader may have seen that snapshot before them."""
    if not old.purged_ids.is_dir():
        engine.add_view("purge_facts", "SELECT '' AS kind, 0 AS id, '' AS fact, '' AS name WHERE false")
        return
    engine.add_parquet(PURGED_IDS.name, old.purged_ids)
    facts = [
        f"SELECT '{kind}' AS kind, id, 'purged' AS fact, CAST(NULL AS STRING) AS name FROM {PURGED_IDS.name} "
        f"ANTI JOIN later_{table.name} ON id = {table.key[0]} WHERE table_name = '{table.name}'"
        for kind, table in tables.items()
    ] + [
        f"SELECT '{rows.kind}', id, 'edited', table_name FROM {PURGED_IDS.name} WHERE table_name = '{rows.table.name}'"
        for rows in owned
        if rows.table not in (PAPERS, MENTIONS)
    ]
    engine.add_view("purge_facts", " UNION ALL ".join(facts))
