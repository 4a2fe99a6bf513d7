"""Read a snapshot's papers with the names of their entities, in parts of a bounded size.

A paper is first read as *name rows*, one for each of its texts and entities, with the columns `id`, `key`, `place` and
`name`. `key` is the part of the paper, such as `authors`, and `place` orders the names within that part. Unlike lists,
such rows can spill to disk. An unfinished job stores them, so the columns keep their names.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from oag.errors import InputError
from oag.graph.duckdb.connection import fetch_count, fetch_dicts, open_parquet, parquet_sql, sql_literal
from oag.graph.export.selection import Selection, select_papers, selection_sql
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import remove_tree
from oag.training.model.papers import KEYS, LIST_KEYS, EntityType

Database = duckdb.DuckDBPyConnection
PART_SIZE = 5_000
MAX_PARTS = 2_000
MAX_NAMES = 2_000_000

_NAME_ROWS = """
    SELECT paper_id AS id, 'title' AS key, 0.0::DOUBLE AS place, title AS name FROM papers SEMI JOIN {chosen}
    UNION ALL SELECT paper_id, 'abstract', 0, abstract FROM papers SEMI JOIN {chosen} WHERE abstract IS NOT NULL
    UNION ALL SELECT paper_id, 'venue', 0, name FROM papers SEMI JOIN {chosen} JOIN venues USING (venue_id)
    UNION ALL SELECT paper_id, 'authors', position, name
        FROM authorships SEMI JOIN {chosen} JOIN authors USING (author_id)
    UNION ALL SELECT paper_id, 'fields', -coalesce(score, 0), name
        FROM paper_fields SEMI JOIN {chosen} JOIN fields USING (field_id)
    UNION ALL SELECT paper_id, 'affiliations', min(position), name
        FROM (SELECT paper_id, position, unnest(affiliation_ids) AS affiliation_id FROM authorships SEMI JOIN {chosen})
        JOIN affiliations USING (affiliation_id) GROUP BY paper_id, name
"""
_TEXT_COLUMN = "min(name) FILTER (key = '{key}') AS {key}"
_LIST_COLUMN = "coalesce(list(name ORDER BY place, name) FILTER (key = '{key}'), []) AS {key}"
_PAPER_COLUMNS = ", ".join((_LIST_COLUMN if k in LIST_KEYS.values() else _TEXT_COLUMN).format(key=k) for k in KEYS)
"""The SQL aggregates that turn one paper's name rows into its parts: a single text, or an ordered list of names."""


class SnapshotPaper(dict[str, Any]):
    """A paper that was read from a snapshot, so that its `id` is a `paper_id`."""


@contextmanager
def open_snapshot(snapshot: Snapshot, scratch: Path | None = None) -> Iterator[Database]:
    """Open the snapshot in DuckDB. The connection can create tables, which spill to a folder in `scratch`."""
    with TemporaryDirectory(prefix="oag-", dir=scratch) as folder, open_parquet(snapshot, Path(folder)) as db:
        yield db


def snapshot_identity(snapshot: Snapshot) -> Json:
    """Return the snapshot's name and a digest of its manifest. The name alone is a date, which two lakes may share."""
    digest = blake2b(json.dumps(snapshot.manifest, sort_keys=True).encode(), digest_size=8)
    return {"name": snapshot.name, "digest": digest.hexdigest()}


def name_rows_sql(table: str) -> str:
    """Return SQL with a row (id, key, place, name) for each title, abstract and entity of the papers in `table`."""
    return _NAME_ROWS.format(chosen=f"{table} USING (paper_id)")


def assemble_papers(db: Database, names: str) -> Iterator[Json]:
    """Yield papers as dictionaries, in order of id, from the SQL `names` for their titles, abstracts and entities.

    `names` gives one row of (id, key, place, name) for each of those, as `name_rows_sql` does.
    """
    cursor = db.execute(f"SELECT id, {_PAPER_COLUMNS} FROM ({names}) GROUP BY id ORDER BY id")
    yield from map(SnapshotPaper, fetch_dicts(cursor))


def papers_by_id(db: Database, ids: Sequence[int]) -> list[Json]:
    """Return the papers with these ids, in the same order."""
    db.execute("CREATE OR REPLACE TEMP TABLE requested AS SELECT unnest(?::BIGINT[]) AS paper_id", [list(ids)])
    papers = {paper["id"]: paper for paper in assemble_papers(db, name_rows_sql("requested"))}
    return [papers[paper_id] for paper_id in ids]


def entity_ids(snapshot: Snapshot, kind: EntityType) -> dict[str, int]:
    """Map each name of an entity of this kind to its id. Of entities with the same name, the lowest id is used."""
    table = kind.name.lower()
    with open_snapshot(snapshot) as db:
        sql = f"SELECT name, min({table}_id) FROM {table}s GROUP BY 1 ORDER BY 1 LIMIT {MAX_NAMES + 1}"
        if len(ids := dict(db.execute(sql).fetchall())) > MAX_NAMES:
            raise InputError(f"the snapshot's {table}s exceed the limit of {MAX_NAMES:,} names for a vocabulary")
    return ids


def choose_papers(db: Database, where: Sequence[str] = (), ids: Sequence[int] = ()) -> None:
    """Create the table `chosen` of the selected papers' ids. A redirected id selects the paper that replaced it."""
    filters = selection_sql(db, Selection(where=where))
    if ids:
        sql = "SELECT paper_id FROM papers WHERE paper_id IN ($1, (SELECT new_id FROM redirects WHERE old_id = $1))"
        matches = [(paper_id, db.execute(sql, [paper_id]).fetchall()) for paper_id in ids]
        if unknown := [paper_id for paper_id, rows in matches if not rows]:
            raise InputError(f"the snapshot has no paper {unknown[0]}")
        filters["--paper"] = f"paper_id IN ({', '.join(str(rows[0][0]) for _, rows in matches)})"
    select_papers(db, filters or {"the snapshot": "true"})


def partition_names(db: Database, names: str, papers: int, folder: Path) -> int:
    """Write the papers' texts and entity names to `folder` as Parquet partitions, and return how many there are.

    `names` is the SQL that selects the rows, and `papers` is the number of papers. A paper's rows stay together. One
    pass over the snapshot then serves all the parts.
    """
    parts = max(1, min(MAX_PARTS, -(-papers // PART_SIZE)))
    remove_tree(folder)
    sql = f"SELECT *, hash(id) % {parts} AS part FROM ({names})"
    db.execute(f"COPY ({sql}) TO {sql_literal(folder)} (FORMAT parquet, PARTITION_BY part)")
    return parts


def read_part(db: Database, folder: Path, number: int) -> Iterator[Json]:
    """Yield the papers of one partition that `partition_names` wrote."""
    if (part := folder / f"part={number}").is_dir():
        yield from assemble_papers(db, f"FROM {parquet_sql(part)}")


def snapshot_papers(
    snapshot: Snapshot, where: Sequence[str] = (), ids: Sequence[int] = (), limit: int | None = None
) -> Iterator[Json]:
    """Yield the papers that `where` and `ids` select, or all of them. Fail if there are more than `limit`."""
    with open_snapshot(snapshot) as db, TemporaryDirectory(prefix="oag-") as scratch:
        choose_papers(db, where, ids)
        count = fetch_count(db, "SELECT count(*) FROM chosen")
        if limit and count > limit:
            raise InputError(f"more than the limit of {limit:,} papers are selected: choose fewer with --where")
        parts = partition_names(db, name_rows_sql("chosen"), count, Path(scratch, "parts"))
        for number in range(parts):
            yield from read_part(db, Path(scratch, "parts"), number)
