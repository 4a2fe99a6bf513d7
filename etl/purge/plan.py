"""What must change in a published snapshot's tables for it to be free of some takedowns."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import Correction
from oag.etl.normalize.folding import fold
from oag.etl.takedowns.published import published_records
from oag.etl.takedowns.search import search
from oag.graph.duckdb.connection import over_parquet
from oag.graph.flows.files import scan
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import TABLE_OF
from oag.graph.schema.tables import LONG, TABLES, TEXT

_STEPS = """
    CREATE TABLE gone_papers AS SELECT DISTINCT id AS paper_id FROM found WHERE position IS NULL;

    CREATE TABLE matched AS
    SELECT DISTINCT paper_id, id AS author_id FROM found JOIN paper_sources USING (source, source_id)
    WHERE position IS NOT NULL;

    -- An author of whom only a lesser part matches is a namesake, with whom the person was joined by mistake.
    CREATE TABLE removed_authors AS
    SELECT author_id
    FROM (SELECT author_id, count(*) AS found FROM matched GROUP BY author_id)
    JOIN (SELECT author_id, count(*) AS total FROM authorships SEMI JOIN matched USING (author_id) GROUP BY author_id)
    USING (author_id) WHERE 2 * found > total;

    CREATE TABLE gone_authorships AS
    SELECT paper_id, author_id FROM authorships
    WHERE paper_id IN (FROM gone_papers) OR author_id IN (FROM removed_authors) UNION FROM matched;

    CREATE TABLE left_over AS
    SELECT author_id, count(DISTINCT family_id) AS n
    FROM (FROM authorships SEMI JOIN gone_authorships USING (author_id))
    ANTI JOIN gone_authorships USING (paper_id, author_id) JOIN papers USING (paper_id) GROUP BY author_id;
"""
_IDS = {
    "papers": "FROM gone_papers",
    "families": """
        SELECT family_id FROM papers
        WHERE family_id IN (SELECT family_id FROM papers SEMI JOIN gone_papers USING (paper_id))
        GROUP BY family_id HAVING bool_and(paper_id IN (FROM gone_papers))
    """,
    "authors": "SELECT DISTINCT author_id FROM gone_authorships ANTI JOIN left_over USING (author_id)",
    "venues": "SELECT venue_id FROM venues WHERE venue_id IN (FROM known)",
    "affiliations": "SELECT affiliation_id FROM affiliations WHERE affiliation_id IN (FROM known)",
}
_ROWS = {
    "authorships": "FROM gone_authorships",
    "mentions": "SELECT source, source_id, author_id FROM gone_authorships JOIN paper_sources USING (paper_id)",
    "n_papers": "FROM left_over",
    "n_citations": """
        SELECT cited_id, count_if(citing_id NOT IN (FROM gone_papers))::BIGINT FROM citations
        WHERE cited_id IN (SELECT cited_id FROM citations WHERE citing_id IN (FROM gone_papers)) GROUP BY cited_id
    """,
}
_FOUND = pa.schema([("takedown", LONG), ("source", TEXT), ("source_id", TEXT), ("position", LONG), ("id", LONG)])


def plan_purge(
    spark: SparkSession, snapshot: Snapshot, takedowns: Sequence[Correction], scratch: Location
) -> tuple[list[Correction], Json]:
    """The takedowns with what the snapshot adds to their fingerprints, and the plan.

    The plan has the `ids` that go from each table, the other `rows` that go or change, and the takedowns whose
    subjects the snapshot `held`. It gives new counts outright, so that it may be carried out twice.
    """
    takedowns, matches = search(published_records(spark, snapshot, scratch / "records"), takedowns, scratch / "matches")
    rows_go = [at for at, line in enumerate(takedowns) if line.kind in ("paper", "author")]
    removed = matches.where("is_removed")
    found = removed.where(f"list_contains({rows_go}::INT[], takedown)").conformed(_FOUND).collect()
    held = set(removed.sql("SELECT DISTINCT takedown FROM piece").collect()["takedown"].to_pylist())
    places = {at: _places(spark, snapshot, line) for at, line in enumerate(takedowns) if at not in rows_go}
    held |= {at for at, (_, is_held) in places.items() if is_held}
    known = [one for ids, _ in places.values() for one in ids]
    with over_parquet(snapshot, scratch / "duckdb") as db:
        db.register("found", found).register("known", pa.table({"id": pa.array(known, LONG)})).execute(_STEPS)
        ids = {name: sorted(one for (one,) in db.execute(query).fetchall()) for name, query in _IDS.items()}
        rows = {name: sorted(db.execute(query).fetchall()) for name, query in _ROWS.items()}
    return takedowns, {"ids": ids, "rows": rows, "held": [str(takedowns[at]) for at in sorted(held)]}


def _places(spark: SparkSession, snapshot: Snapshot, line: Correction) -> tuple[list[int], bool]:
    """The ids of the venues or institutions that go, and whether the snapshot has them or one of their names."""
    known, key = line.fingerprint or Fingerprint(), f"{line.kind}_id"

    def named(rows: pa.Table) -> pa.Table:
        pairs = zip(rows[key].to_pylist(), rows["name"].to_pylist(), strict=True)
        return rows.filter(pa.array([own in known.ids or known.has(Trait.PRINTED, fold(name)) for own, name in pairs]))

    def found(table: str) -> list[int]:
        rows = scan(spark, TABLES[table], snapshot.table(table)).select(key, "name")
        return list(rows.map(named, rows.schema).collect()[key].to_pylist())

    ids, aliases = found(TABLE_OF[line.kind]), f"{line.kind}_names"
    return ids, bool(ids or (snapshot.table(aliases).is_dir() and found(aliases)))
