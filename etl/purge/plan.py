"""Plan a purge: work out which rows of a published snapshot must go or change to free it of some takedowns."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.corrections.fingerprint import Trait
from oag.etl.corrections.lines import Correction
from oag.etl.normalize.folding import fold
from oag.etl.takedowns.published import published_records
from oag.etl.takedowns.search import find_subjects
from oag.graph.duckdb.connection import open_parquet
from oag.graph.flows.files import scan
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import NAME_LINKED_KINDS, RECORD_LINKED_KINDS, TABLE_OF
from oag.graph.schema.tables import LONG, TABLES, TEXT

_WORK_TABLES = """
    CREATE TABLE gone_papers AS SELECT DISTINCT id AS paper_id FROM removed WHERE position IS NULL;

    CREATE TABLE matched AS
    SELECT DISTINCT paper_id, id AS author_id FROM removed JOIN paper_sources USING (source, source_id)
    WHERE position IS NOT NULL;

    -- If at most half of an author's papers match, the author is a namesake that the person was wrongly merged with.
    CREATE TABLE removed_authors AS
    SELECT author_id
    FROM (SELECT author_id, count(*) AS n_matched FROM matched GROUP BY author_id)
    JOIN (SELECT author_id, count(*) AS total FROM authorships SEMI JOIN matched USING (author_id) GROUP BY author_id)
    USING (author_id) WHERE 2 * n_matched > total;

    CREATE TABLE gone_authorships AS
    SELECT paper_id, author_id FROM authorships
    WHERE paper_id IN (FROM gone_papers) OR author_id IN (FROM removed_authors) UNION FROM matched;

    CREATE TABLE remaining_counts AS
    SELECT author_id, count(DISTINCT family_id) AS n
    FROM (FROM authorships SEMI JOIN gone_authorships USING (author_id))
    ANTI JOIN gone_authorships USING (paper_id, author_id) JOIN papers USING (paper_id) GROUP BY author_id;
"""
"""Derives the papers and authorships that go from `removed`, which has the matches of papers and people."""
_REMOVED_IDS = {
    "papers": "FROM gone_papers",
    "families": """
        SELECT family_id FROM papers
        WHERE family_id IN (SELECT family_id FROM papers SEMI JOIN gone_papers USING (paper_id))
        GROUP BY family_id HAVING bool_and(paper_id IN (FROM gone_papers))
    """,
    "authors": "SELECT DISTINCT author_id FROM gone_authorships ANTI JOIN remaining_counts USING (author_id)",
    **{TABLE_OF[kind]: f"SELECT {kind}_id FROM {TABLE_OF[kind]} INTERSECT FROM named" for kind in NAME_LINKED_KINDS},
}
"""For each table, a query for the ids that go. A family or an author goes when it has no paper left."""
_CHANGED_ROWS = {
    "authorships": "FROM gone_authorships",
    "mentions": "SELECT source, source_id, author_id FROM gone_authorships JOIN paper_sources USING (paper_id)",
    "n_papers": "FROM remaining_counts",
    "n_citations": """
        SELECT cited_id, count_if(citing_id NOT IN (FROM gone_papers))::BIGINT FROM citations
        WHERE cited_id IN (SELECT cited_id FROM citations WHERE citing_id IN (FROM gone_papers)) GROUP BY cited_id
    """,
}
"""Queries for the keys of the authorships and mentions that go, and for the new value of each count that changes."""
_REMOVED = pa.schema([("takedown", LONG), ("source", TEXT), ("source_id", TEXT), ("position", LONG), ("id", LONG)])


def plan_purge(
    spark: SparkSession, snapshot: Snapshot, takedowns: Sequence[Correction], scratch: Location
) -> tuple[list[Correction], Json]:
    """Work out which of a snapshot's rows the takedowns remove or change. Return (takedowns, plan).

    In the plan, `ids` has the results of `_REMOVED_IDS`, `rows` has those of `_CHANGED_ROWS`, and `held` lists the
    takedowns whose subjects the snapshot contained. Counts are absolute, so it is safe to carry out a plan twice.

    The returned takedowns have what the snapshot adds to their fingerprints.
    """
    records = published_records(spark, snapshot, scratch / "records")
    takedowns, matches = find_subjects(records, takedowns, scratch / "matches")
    record_linked = [index for index, line in enumerate(takedowns) if line.kind in RECORD_LINKED_KINDS]
    removed = matches.where("is_removed")
    removed_rows = removed.where(f"list_contains({record_linked}::INT[], takedown)").conformed(_REMOVED).collect()
    present = set(removed.sql("SELECT DISTINCT takedown FROM piece").collect()["takedown"].to_pylist())
    by_name = {
        i: _find_named_entities(spark, snapshot, line) for i, line in enumerate(takedowns) if i not in record_linked
    }
    present |= {index for index, (_, is_present) in by_name.items() if is_present}
    named_ids = [entity_id for ids, _ in by_name.values() for entity_id in ids]
    with open_parquet(snapshot, scratch / "duckdb") as db:
        db.register("removed", removed_rows).register("named", pa.table({"id": pa.array(named_ids, LONG)}))
        db.execute(_WORK_TABLES)
        ids = {name: sorted(row[0] for row in db.execute(query).fetchall()) for name, query in _REMOVED_IDS.items()}
        rows = {name: sorted(db.execute(query).fetchall()) for name, query in _CHANGED_ROWS.items()}
    return takedowns, {"ids": ids, "rows": rows, "held": [str(takedowns[index]) for index in sorted(present)]}


def _find_named_entities(spark: SparkSession, snapshot: Snapshot, line: Correction) -> tuple[list[int], bool]:
    """Return the ids of the venues or institutions that go, and whether the snapshot has them or one of their names."""
    subject, id_column = line.facts, f"{line.kind}_id"

    def matching_rows(rows: pa.Table) -> pa.Table:
        pairs = zip(rows[id_column].to_pylist(), rows["name"].to_pylist(), strict=True)
        is_subject = [entity_id in subject.ids or subject.has(Trait.RAW_NAME, fold(name)) for entity_id, name in pairs]
        return rows.filter(pa.array(is_subject))

    def matching_ids(table: str) -> list[int]:
        rows = scan(spark, TABLES[table], snapshot.table(table)).select(id_column, "name")
        return list(rows.map(matching_rows, rows.schema).collect()[id_column].to_pylist())

    ids, aliases = matching_ids(TABLE_OF[line.kind]), f"{line.kind}_names"
    # A snapshot of release 8b17508 has no tables of names.
    return ids, bool(ids or (snapshot.table(aliases).is_dir() and matching_ids(aliases)))
