"""Exports of real dumps, and the memory that a large one takes."""

import shutil
import subprocess
import sys

import duckdb
import pytest

from oag.graph.duckdb.connection import sql_literal
from oag.graph.lake.layout import Lake
from oag.graph.schema.tables import TABLES
from tests.graph.export.graphs import exported, lake_of
from tests.lakes import build, cli, paper_ids, query

pytestmark = pytest.mark.acceptance
PAPERS = """
SELECT paper_id, p.* EXCLUDE (paper_id, family_id, split, venue_id, url), v.name
FROM papers p LEFT JOIN venues v USING (venue_id)
"""
BYLINES = """
SELECT paper_id, list(name ORDER BY position) FROM authorships JOIN authors USING (author_id) GROUP BY 1
"""


@pytest.fixture(scope="module")
def lake(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vis")
    build(folder, real_data / "dumps" / "vis")
    return folder


@pytest.fixture(scope="module")
def again(lake, tmp_path_factory):
    """Build a second lake from the export. Return it, with the first lake's id of each of its papers."""
    folder = tmp_path_factory.mktemp("again")
    dump = exported(lake, folder / "export", "--format=oag")
    outcome = cli("run", "--lake", folder / "lake", "--aminer", dump, "--until=publish")
    assert outcome.status == 0, outcome.err
    return folder / "lake", {new: int(old.removeprefix("aminer:")) for old, new in paper_ids(folder / "lake").items()}


@pytest.mark.parametrize("rows", [PAPERS, BYLINES], ids=["papers", "bylines"])
def test_an_oag_export_reads_back_as_the_same(lake, again, rows):
    second, old = again
    assert {old[one]: rest for one, *rest in query(second, rows)} == {one: rest for one, *rest in query(lake, rows)}


def test_an_oag_export_reads_back_with_the_same_citations(lake, again):
    second, old = again
    citations = sorted(query(lake, "FROM citations"))
    assert len(citations) > 10_000
    assert sorted((old[a], old[b]) for a, b in query(second, "FROM citations")) == citations
    assert query(second, "FROM rejects") == []


def test_a_real_subset_has_no_dangling_edge(lake, tmp_path):
    exported(lake, tmp_path, "--years=2005-2012", "--field=data visualization")
    with duckdb.connect() as db:
        for name in TABLES:
            db.read_parquet(str(tmp_path / f"{name}.parquet")).create_view(name)
        assert db.execute("SELECT count(*) > 100 FROM citations").fetchall() == [(True,)]
        for table in TABLES.values():
            for column in (column for column in table.columns if column.references):
                value = f"unnest({column.name})" if column.name.endswith("_ids") else column.name
                known = f"SELECT {TABLES[column.references].key[0]} FROM {column.references}"
                dangling = f"FROM (SELECT {value} AS id FROM {table.name}) WHERE id NOT IN ({known}) AND id IS NOT NULL"
                assert db.execute(dangling).fetchall() == [], (table.name, column.name)


def generated(root, size):
    """A snapshot of `size` papers with 330 bytes of text, four authors and ten references each."""
    papers, each = f"FROM range(1, {size + 1}) p(id)", f"(hash(id, n) % {size} + 1)::BIGINT"
    tables = {
        "papers": "SELECT id AS paper_id, id AS family_id, 'train' AS split, sha256(id::TEXT) AS title, "
        f"repeat(sha256((-id)::TEXT), 4) AS abstract, (2000 + id % 20)::INT AS year, 10 AS n_citations {papers}",
        "authors": f"SELECT id AS author_id, md5(id::TEXT) AS name, 4 AS n_papers {papers}",
        "authorships": f"SELECT id AS paper_id, n::INT AS position, {each} AS author_id {papers}, range(1, 5) r(n)",
        "citations": f"SELECT id AS citing_id, {each} AS cited_id {papers}, range(10) r(n)",
    }
    snapshot = Lake.at(lake_of(lake_of(root, {}, "empty"), {})).published()
    with duckdb.connect() as db:
        for name, rows in tables.items():
            empty, full = (sql_literal(snapshot.table(name) / f"{number}.parquet") for number in (0, 1))
            db.execute(f"COPY (FROM read_parquet({empty}) UNION ALL BY NAME {rows}) TO {full}")
            (snapshot.table(name) / "0.parquet").unlink()
    return root


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return generated(tmp_path_factory.mktemp("large"), 1_000_000)


@pytest.mark.parametrize("form", ["parquet", "csv", "oag", "pyg", "neo4j", "iceberg", "since"])
def test_an_export_larger_than_its_memory(large, tmp_path, form):
    """The text and the edges take 550 MB in memory, before any join or sort."""
    script = "from oag.cli.main import main; status = main(); print(open('/proc/self/status').read()); exit(status)"
    what = ["--since=empty"] if form == "since" else ["--format", form, "--years=2001-"]
    flags = ["--lake", large, "--out", tmp_path / "out", "--memory=250m", *what]
    done = subprocess.run([sys.executable, "-c", script, "export", *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ("1,000,000 papers" if form == "since" else "950,000 papers") in done.stdout
    peak_mb = int(done.stdout.partition("VmHWM:")[2].split()[0]) // 1024
    print(form, peak_mb, "MB")
    assert peak_mb < 700
    shutil.rmtree(tmp_path / "out")
