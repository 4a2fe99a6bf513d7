"""DuckDB and Spark give the same results for a snapshot, and which of them is used."""

import shutil
from functools import partial

import pytest

from oag.etl.records import RECORDS
from oag.graph.duckdb.dispatch import open_engine, task_runner
from oag.graph.duckdb.file import open_database, write_database
from oag.graph.duckdb.index_files import index_folder
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.lake.inventory import check_inventory
from oag.graph.lake.layout import MANIFEST, Lake, Snapshot, write_manifest
from oag.graph.publish import publish
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.schema.changes import CHANGES
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.entities import LINKED_KINDS
from oag.graph.schema.metrics import METRIC_TABLES
from oag.graph.schema.tables import LONG, TEXT
from oag.graph.settings import PublishSettings, SparkSettings
from oag.pipeline.large_snapshots import needs_spark
from oag.quality.samples import gate_samples
from oag.quality.settings import CheckSettings
from oag.quality.stage import find_gates, measure
from oag.quality.suites import gate_check, table_checks
from oag.quality.validation import validate
from tests.frames import write_rows
from tests.quality.snapshots import views_of
from tests.small_world import AUTHOR, PLACE, tables, write_tables

CLUSTER = Column("cluster", LONG, "")
RESOLVED = Table("resolved", "", (), (CLUSTER, Column("weakest", LONG, "")))
ENTITIES = Table("entities", "", (), (Column("kind", TEXT, ""), CLUSTER, Column("id", LONG, "")))
STAGES = {
    "ingest": {"sources": {"mag": {"records": 360}}},
    "link": {"audit": None, "removed": {}, "kinds": {"affiliation": {"organizations": 0}}},
    "merge": {
        "ids": {kind: dict.fromkeys(("merged", "deleted", "removed", "new", "regained"), 0) for kind in LINKED_KINDS},
        "rows": {f"{kind}s": 360 for kind in LINKED_KINDS},
    },
}
BROKEN_CLAIMS = {
    "(paper_id, position) is unique", "affiliation_ids is in affiliations", "year is between 1000 and 2100",
    "doi is well formed", "split is a known value", "a family is in one split", "old_id is not live",
}  # fmt: skip


def faulty_tables():
    """Return the small world with lost rows, a new source that is badly linked, and a row for each broken claim."""
    rows = tables()
    for name in ("citations", "mentions"):
        del rows[name][::2]
    del rows["paper_sources"][-30:]
    rows["paper_sources"] += [{"source": "dblp", "source_id": str(n), "paper_id": n + n % 3} for n in range(1, 61)]
    for paper in rows["papers"][100:200]:
        paper["abstract"] = None
    rows["papers"][0] |= {"title": "İSTANBUL'DA ΟΔΟΣ Straße 图谱", "doi": "10.1234/A", "year": 9999}
    rows["papers"][1] |= {"doi": "10.1234/fine", "split": "test", "family_id": 1, "keywords": []}
    rows["papers"][2] |= {"title": None, "abstract": rows["papers"][2]["title"], "pmid": "7"}
    rows["papers"][3] |= {"keywords": []}
    rows["authorships"].append(rows["authorships"][0] | {"affiliation_ids": [PLACE, 7]})
    rows["redirects"] = [{"old_id": 360, "new_id": 5, "reason": "merged"}, {"old_id": AUTHOR, "reason": "removed"}]
    return rows


def write_snapshot(snapshot, rows):
    """Write the tables, the evidence and the parsed records. Return the folder of each source's records."""
    write_tables(snapshot, rows)
    for name, table in (METRIC_TABLES | {CHANGES.name: CHANGES}).items():
        write_rows(snapshot.table(name), table, [])
    members = [{"cluster": n % 7, "weakest": n % 7 or None} for n in range(30)]
    for kind in LINKED_KINDS:
        write_rows(snapshot.evidence / kind / "resolved", RESOLVED, members)
    entities = [{"kind": "paper", "cluster": n, "id": n + 1} for n in range(7)]
    write_rows(snapshot.evidence / "entities", ENTITIES, entities)
    records = {}
    for row in rows["paper_sources"]:
        title = f"A title that is long enough to identify paper {row['source_id']}"
        values = {"title": title, "authors": [{"name": "Ada Tamm"}], "same_as": ["mag:350"]}
        records.setdefault(row["source"], []).append(row | values)
    folders = {source: snapshot.path.parent / f"{snapshot.name}-{source}" for source in records}
    for source, folder in folders.items():
        write_rows(folder, RECORDS, records[source])
    return folders


def gates_and_statistics(snapshot, parent, records, scratch, spark):
    with open_engine(snapshot.path, scratch, spark) as engine:
        statistics = measure(engine, snapshot, parent, records)
        gates = find_gates(engine, parent, STAGES, statistics, records, CheckSettings())
        results = validate(engine, list(map(gate_check, gates)), gates)
        samples = {name: gate_samples(engine, name) for name in ("loss.citations.mag", "fill.abstract")}
    return statistics, gates, {result["gate"] for result in results if not result["passed"]}, samples


def table_results(snapshot, scratch, spark):
    checks = [check for table in SNAPSHOT_TABLES.values() for check in table_checks(table, CheckSettings())]
    claims = BROKEN_CLAIMS | {"new_id is live"}
    chosen = [check for check in checks if check.claim in claims and check.table not in METRIC_TABLES]
    with views_of(snapshot, None, scratch, spark) as engine:
        return validate(engine, chosen)


def published_indexes(original, folder, spark):
    """Publish a copy of the snapshot with views, move its lake, and return its indexes and two lookups."""
    snapshot = Snapshot(shutil.copytree(original.path, folder / "lake/snapshots/two"))
    publish(Lake.at(folder / "lake"), snapshot, None, {}, PublishSettings(copy_below_mb=0), folder / "scratch", spark)
    snapshot = Lake.at((folder / "lake").rename(folder / "moved")).published()
    queries = [*(f"FROM {name}" for name in INDEXES), "FROM search_papers('strasse')", "FROM find_author('Mueller')"]
    with open_database(snapshot) as db:
        return [db.execute(query).fetchall() for query in queries]


@pytest.mark.slow
def test_duckdb_and_spark_agree(spark, tmp_path):
    parent, snapshot, scratch = Snapshot(tmp_path / "one"), Snapshot(tmp_path / "two"), tmp_path / "scratch"
    old_records, records = write_snapshot(parent, tables()), write_snapshot(snapshot, faulty_tables())
    with open_engine(parent.path, scratch) as engine:
        write_manifest(parent.path / MANIFEST, STAGES | {"check": measure(engine, parent, None, old_records)})
    gated = partial(gates_and_statistics, snapshot, parent, records, scratch)

    def other_parts(session):
        folder = tmp_path / ("spark" if session else "duckdb")
        return table_results(snapshot, folder / "checks", session), published_indexes(snapshot, folder, session)

    (statistics, _, failed, samples), (results, indexes) = expected = [gated(None), other_parts(None)]
    assert failed >= {"loss.records.mag", "loss.citations.mag", "loss.mentions.mag", "fill.abstract", "overlap.dblp"}
    assert statistics["changes"]["tables"]["papers"]["edited"] == 53
    assert {result["claim"] for result in results if result.get("samples")} == BROKEN_CLAIMS
    assert all(samples.values()) and all(indexes)
    assert [gated(spark), other_parts(spark)] == expected

    published = Lake.at(tmp_path / "spark/moved").published()
    assert check_inventory(published.path) == []
    (published.table("errata") / "part.parquet").write_bytes(b"damaged")
    assert check_inventory(published.path, task_runner(spark)) == ["tables/errata/part.parquet has changed"]


def test_a_database_written_without_spark_leaves_no_outdated_index_files(tmp_path):
    write_snapshot(snapshot := Snapshot(tmp_path / "one"), tables())
    write_rows(index_folder(snapshot) / "title_words", ENTITIES, [])
    write_database(snapshot, {"database": "views"})
    assert not index_folder(snapshot).exists()


def test_only_a_snapshot_above_the_limit_needs_spark(tmp_path):
    small, large = Snapshot(tmp_path / "small"), Snapshot(tmp_path / "large")
    for snapshot, size in ((small, 2**20), (large, 2**20 + 1)):
        snapshot.table("papers").mkdir(parents=True)
        (snapshot.table("papers") / "part.parquet").write_bytes(bytes(size))
    assert not needs_spark(SparkSettings(single_machine_mb=1), small, None)
    assert needs_spark(SparkSettings(single_machine_mb=1), small, large)
    assert needs_spark(SparkSettings(single_machine_mb=0), small)
