"""Plan a purge: work out which rows of a published snapshot must go or change to free it of some takedowns."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from oag.etl.corrections.fingerprint import Trait
from oag.etl.corrections.lines import Correction
from oag.etl.kernels.hashing import stable_hash
from oag.etl.normalize.folding import fold
from oag.etl.takedowns.published import published_records
from oag.etl.takedowns.search import find_subjects
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import NAME_LINKED_KINDS, RECORD_LINKED_KINDS, TABLE_OF
from oag.graph.schema.tables import INT, LONG, TABLES
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import checkpoint, read_table
from oag.graph.spark.kernels import map_batches

_GONE_AUTHORSHIPS = """
    WITH matched AS (
        SELECT DISTINCT paper_id, id AS author_id FROM {removed_mentions} JOIN {paper_sources} USING (source, source_id)
    ), totals AS (
        SELECT author_id, count(*) AS total FROM {authorships} SEMI JOIN matched USING (author_id) GROUP BY author_id
    ), removed_authors AS (
        SELECT author_id FROM matched JOIN totals USING (author_id)
        GROUP BY author_id, total HAVING 2 * count(*) > total
    )
    SELECT paper_id, author_id FROM {authorships} SEMI JOIN {gone_papers} USING (paper_id)
    UNION SELECT paper_id, author_id FROM {authorships} SEMI JOIN removed_authors USING (author_id)
    UNION SELECT paper_id, author_id FROM matched
"""
"""If at most half of an author's papers match, the author is a namesake that the person was wrongly merged with, and
only the matched authorships go."""
_REMAINING_COUNTS = """
    SELECT author_id, count(DISTINCT family_id) AS n
    FROM {authorships} SEMI JOIN {gone_authorships} USING (author_id)
    ANTI JOIN {gone_authorships} USING (paper_id, author_id) JOIN {papers} USING (paper_id) GROUP BY author_id
"""
_REMOVED_IDS = {
    "papers": "SELECT paper_id FROM {gone_papers}",
    "families": """
        SELECT family_id FROM {papers}
        SEMI JOIN (SELECT family_id FROM {papers} SEMI JOIN {gone_papers} USING (paper_id)) USING (family_id)
        LEFT JOIN {gone_papers} USING (paper_id) GROUP BY family_id HAVING count(is_gone) = count(*)
    """,
    "authors": "SELECT DISTINCT author_id FROM {gone_authorships} ANTI JOIN {remaining_counts} USING (author_id)",
}
"""For each table, a query for the ids that go. A family or an author goes when it has no paper left."""
_CHANGED_ROWS = {
    "authorships": "SELECT paper_id, author_id FROM {gone_authorships}",
    "mentions": "SELECT source, source_id, author_id FROM {gone_authorships} JOIN {paper_sources} USING (paper_id)",
    "n_papers": "SELECT author_id, n FROM {remaining_counts}",
    "n_citations": """
        SELECT cited_id, count_if(is_gone IS NULL) FROM {citations}
        SEMI JOIN (SELECT cited_id FROM {citations} SEMI JOIN {gone_papers} ON citing_id = paper_id) USING (cited_id)
        LEFT JOIN {gone_papers} ON citing_id = paper_id GROUP BY cited_id
    """,
}
"""Queries for the keys of the authorships and mentions that go, and for the new value of each count that changes."""
_NAMED = pa.schema([("takedown", INT), ("id", LONG)])


def plan_purge(
    spark: SparkSession, snapshot: Snapshot, takedowns: Sequence[Correction], scratch: Location
) -> tuple[list[Correction], Json]:
    """Work out which of a snapshot's rows the takedowns remove or change. Return (takedowns, plan).

    In the plan, `ids` has the ids that go from each table, `rows` has the results of `_CHANGED_ROWS`, and `held` lists
    the takedowns whose subjects the snapshot contained. Counts are absolute, so it is safe to carry out a plan twice.

    The returned takedowns have what the snapshot adds to their fingerprints.
    """
    records = published_records(spark, snapshot, scratch / "records")
    takedowns, matches = find_subjects(records, takedowns, scratch / "matches")
    removed = matches.where("is_removed")
    present = {takedown for (takedown,) in removed.select("takedown").distinct().collect()}
    ids: Json = {name: [] for name in _REMOVED_IDS}
    rows: Json = {name: [] for name in _CHANGED_ROWS}
    if any(takedowns[index].kind in RECORD_LINKED_KINDS for index in present):
        ids, rows = _plan_papers_and_people(spark, snapshot, removed, scratch)
    for kind in NAME_LINKED_KINDS:
        entities = _find_named(spark, snapshot, TABLE_OF[kind], kind, takedowns)
        # A snapshot of release 8b17508 has no tables of names.
        has_aliases = snapshot.table(f"{kind}_names").is_dir()
        aliases = _find_named(spark, snapshot, f"{kind}_names", kind, takedowns) if has_aliases else []
        ids[TABLE_OF[kind]] = sorted({entity_id for _, entity_id in entities})
        present |= {takedown for takedown, _ in entities + aliases}
    return takedowns, {"ids": ids, "rows": rows, "held": [str(takedowns[index]) for index in sorted(present)]}


def _plan_papers_and_people(
    spark: SparkSession, snapshot: Snapshot, removed: DataFrame, scratch: Location
) -> tuple[Json, Json]:
    """Return the results of `_REMOVED_IDS` and of `_CHANGED_ROWS`, given the matches that the takedowns remove."""
    tables = ("papers", "paper_sources", "authorships", "citations")
    frames = {name: read_table(spark, TABLES[name], snapshot.table(name)) for name in tables}
    frames["removed_mentions"] = removed.where("kind = 'author'")
    frames["gone_papers"] = removed.where("kind = 'paper'").selectExpr("id AS paper_id", "true AS is_gone").distinct()
    for name, query in (("gone_authorships", _GONE_AUTHORSHIPS), ("remaining_counts", _REMAINING_COUNTS)):
        frames[name] = checkpoint(spark.sql(query, None, **frames), scratch / name)
    queries = _REMOVED_IDS | _CHANGED_ROWS
    collected = run_concurrently(*(spark.sql(query, None, **frames).collect for query in queries.values()))
    results = {name: sorted(map(tuple, rows)) for name, rows in zip(queries, collected, strict=True)}
    ids = {name: [entity_id for (entity_id,) in results[name]] for name in _REMOVED_IDS}
    return ids, {name: results[name] for name in _CHANGED_ROWS}


def _find_named(
    spark: SparkSession, snapshot: Snapshot, table: str, kind: str, takedowns: Sequence[Correction]
) -> list[tuple[int, int]]:
    """Return (takedown's index, id) for the rows of a table of venues, institutions or their names that match one."""
    by_id, by_digest = defaultdict(list), defaultdict(list)
    for index, line in enumerate(takedowns):
        if line.kind == kind:
            for entity_id in line.facts.ids:
                by_id[entity_id].append(index)
            for digest in line.facts.digests:
                by_digest[digest].append(index)
    if not by_id and not by_digest:
        return []
    names = read_table(spark, TABLES[table], snapshot.table(table)).selectExpr(f"{kind}_id AS id", "name")
    found = map_batches(names, partial(_match_names, by_id, by_digest), _NAMED)
    return [(takedown, entity_id) for takedown, entity_id in found.collect()]


def _match_names(by_id: dict[int, list[int]], by_digest: dict[int, list[int]], names: pa.Table) -> pa.Table:
    """Return `takedown, id` for each takedown that has a row's id, or the digest of its name."""
    rows = [
        {"takedown": takedown, "id": row["id"]}
        for row in names.to_pylist()
        for takedown in by_id.get(row["id"], []) + by_digest.get(stable_hash(Trait.RAW_NAME, fold(row["name"])), [])
    ]
    return pa.Table.from_pylist(rows, _NAMED)
