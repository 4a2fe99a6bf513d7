"""A snapshot's papers, each with the names of its entities, in parts of a bounded size."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from oag.errors import InputError
from oag.graph.duckdb.connection import literal, over_parquet, parquet, records
from oag.graph.export.selection import Selection, choose, conditions
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import remove_tree
from oag.training.model.papers import EntityType

Database = duckdb.DuckDBPyConnection
PART_SIZE = 5_000
MOST_PARTS = 2_000
MOST_NAMES = 2_000_000
BARE_TITLE = r"regexp_replace(lower(strip_accents({})), '[^\pL\pN]', '', 'g')"

_NAMES = """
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
_GATHERED = ", ".join(
    [f"min(name) FILTER (key = '{key}') AS {key}" for key in ("title", "abstract", "venue")]
    + [
        f"coalesce(list(name ORDER BY place, name) FILTER (key = '{key}'), []) AS {key}"
        for key in ("authors", "fields", "affiliations")
    ]
)


class SnapshotPaper(dict[str, Any]):
    """One whose `id` is a `paper_id`."""


@contextmanager
def opened(snapshot: Snapshot, scratch: Path | None = None) -> Iterator[Database]:
    """With room for tables of its own, which spill to `scratch`."""
    with TemporaryDirectory(prefix="oag-", dir=scratch) as folder, over_parquet(snapshot, Path(folder)) as db:
        yield db


def identity(snapshot: Snapshot) -> Json:
    """Its name alone is a date, which two lakes may share."""
    digest = blake2b(json.dumps(snapshot.manifest, sort_keys=True).encode(), digest_size=8)
    return {"name": snapshot.name, "digest": digest.hexdigest()}


def names_of_papers(table: str) -> str:
    """SQL with a row for each text and name of the papers that `table` lists. Unlike lists, such rows can spill."""
    return _NAMES.format(chosen=f"{table} USING (paper_id)")


def gathered(db: Database, names: str) -> Iterator[Json]:
    """The papers that such rows make, by id."""
    cursor = db.execute(f"SELECT id, {_GATHERED} FROM ({names}) GROUP BY id ORDER BY id")
    yield from map(SnapshotPaper, records(cursor))


def papers_by_id(db: Database, ids: Sequence[int]) -> list[Json]:
    db.execute("CREATE OR REPLACE TEMP TABLE asked AS SELECT unnest(?::BIGINT[]) AS paper_id", [list(ids)])
    found = {paper["id"]: paper for paper in gathered(db, names_of_papers("asked"))}
    return [found[one] for one in ids]


def entity_ids(snapshot: Snapshot, kind: EntityType) -> dict[str, int]:
    """By name: the graph's vocabulary."""
    table = kind.name.lower()
    with opened(snapshot) as db:
        named = f"SELECT name, min({table}_id) FROM {table}s GROUP BY 1 ORDER BY 1 LIMIT {MOST_NAMES + 1}"
        if len(found := dict(db.execute(named).fetchall())) > MOST_NAMES:
            raise InputError(f"the snapshot's {table}s are past the limit of {MOST_NAMES:,} names for a vocabulary")
    return found


def choose_papers(db: Database, where: Sequence[str] = (), ids: Sequence[int] = ()) -> None:
    """Make the table `chosen`. An id that was merged into another stands for that one."""
    wanted = conditions(db, Selection(where=where))
    if ids:
        live = "SELECT paper_id FROM papers WHERE paper_id IN ($1, (SELECT new_id FROM redirects WHERE old_id = $1))"
        found = [(one, db.execute(live, [one]).fetchall()) for one in ids]
        if unknown := [one for one, rows in found if not rows]:
            raise InputError(f"the snapshot has no paper {unknown[0]}")
        wanted["--paper"] = f"paper_id IN ({', '.join(str(rows[0][0]) for _, rows in found)})"
    choose(db, wanted or {"the snapshot": "true"})


def count_rows(db: Database, table: str) -> int:
    ((rows,),) = db.execute(f"SELECT count(*) FROM {table}").fetchall()
    return rows


def count_parts(rows: int) -> int:
    return max(1, min(MOST_PARTS, -(-rows // PART_SIZE)))


def deal_out(db: Database, names: str, parts: int, folder: Path) -> None:
    """In one pass over the snapshot, so that no part has to make another."""
    remove_tree(folder)
    dealt = f"SELECT *, hash(id) % {parts} AS part FROM ({names})"
    db.execute(f"COPY ({dealt}) TO {literal(folder)} (FORMAT parquet, PARTITION_BY part)")


def part_of(db: Database, folder: Path, number: int) -> Iterator[Json]:
    if (part := folder / f"part={number}").is_dir():
        yield from gathered(db, f"FROM {parquet(part)}")


def snapshot_papers(
    snapshot: Snapshot, where: Sequence[str] = (), ids: Sequence[int] = (), most: int | None = None
) -> Iterator[Json]:
    with opened(snapshot) as db, TemporaryDirectory(prefix="oag-") as scratch:
        choose_papers(db, where, ids)
        count = count_rows(db, "chosen")
        if most and count > most:
            raise InputError(f"more papers are chosen than the limit of {most:,}: narrow them with --where")
        deal_out(db, names_of_papers("chosen"), parts := count_parts(count), Path(scratch, "parts"))
        for number in range(parts):
            yield from part_of(db, Path(scratch, "parts"), number)
