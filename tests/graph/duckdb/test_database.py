import json
import shutil

import duckdb
import pytest

import oag
from oag.errors import OagError
from oag.graph.duckdb.indexes import INDEXES
from oag.graph.lake.layout import Lake
from oag.graph.publish import publish
from oag.graph.schema.catalogue import SNAPSHOT_TABLES
from oag.graph.settings import PublishSettings
from tests.lakes import cli, query


def test_the_file_is_self_contained_and_in_the_oldest_storage_format(scheduled, tmp_path):
    shutil.copy(Lake.at(scheduled.lake).published().database, tmp_path / "carried.duckdb")
    with duckdb.connect(tmp_path / "carried.duckdb", read_only=True) as db:
        stored = {name for (name,) in db.execute("SELECT table_name FROM duckdb_tables()").fetchall()}
        assert stored == {*SNAPSHOT_TABLES, *INDEXES, "about", "guide"}
        sources = db.execute("SELECT source, licence[:3], records > 0, len(files) > 0 FROM about").fetchall()
        assert sources == [("aminer", "ODC", True, True), ("dblp", "CC0", True, True), ("mag", "ODC", True, True)]
        (tags,) = db.execute("SELECT tags FROM duckdb_databases() WHERE database_name = 'carried'").fetchone()
    assert tags["storage_version"].startswith("v1.0.0")


def copy_tables(scheduled, root, name):
    snapshot = Lake.at(root).snapshot(name)
    shutil.copytree(Lake.at(scheduled.lake).published().path / "tables", snapshot.path / "tables")
    return snapshot


def test_views_work_from_any_folder_and_after_the_lake_has_moved(scheduled, tmp_path):
    snapshot, count = copy_tables(scheduled, tmp_path / "it's", "big"), "SELECT count(*) FROM papers"
    publish(Lake.at(tmp_path / "it's"), snapshot, None, {}, PublishSettings(copy_below_mb=0))
    with duckdb.connect(snapshot.database, read_only=True) as db:
        assert db.execute("FROM duckdb_tables() WHERE table_name = 'papers'").fetchall() == []
        assert db.execute(count).fetchall() == query(scheduled.lake, count)
    (tmp_path / "it's").rename(tmp_path / "moved")
    for text in (count, "FROM paper_details ORDER BY ALL", "FROM author_ego((SELECT min(author_id) FROM authors), 1)"):
        assert query(tmp_path / "moved", text) == query(scheduled.lake, text)


def test_publishing_is_not_blocked_by_a_reader_but_needs_its_parent_to_be_current(scheduled, tmp_path):
    lake = Lake.at(tmp_path)
    publish(lake, copy_tables(scheduled, tmp_path, "a"), None, {}, PublishSettings())
    with oag.connect(tmp_path) as reader:
        publish(lake, copy_tables(scheduled, tmp_path, "b"), "a", {}, PublishSettings())
        assert reader.execute("SELECT count(*) > 0 FROM papers").fetchall() == [(True,)]
    with pytest.raises(OagError, match="b is now current"):
        publish(lake, copy_tables(scheduled, tmp_path, "c"), "a", {}, PublishSettings())
    assert lake.current() == "b"


def test_sql_in_three_formats(scheduled):
    def run(text, output_format):
        return cli("sql", text, "--lake", scheduled.lake, "--format", output_format).out

    text = "SELECT -1 AS n, '=1+1' AS t, [1, 2] AS l, NULL AS z, DATE '2020-01-02' AS d"
    assert run(text, "csv") == 'n,t,l,z,d\n-1,\'=1+1,"[1, 2]",,2020-01-02\n'
    assert json.loads(run(text, "json")) == [{"n": -1, "t": "=1+1", "l": [1, 2], "z": None, "d": "2020-01-02"}]
    assert json.loads(run("FROM papers WHERE false", "json")) == []
    assert "2020-01-02" in run(text, "table")


@pytest.mark.parametrize("text", ["SELEC 1", "SELECT nosuch FROM papers", "DELETE FROM papers", ""])
def test_a_wrong_query_gets_one_line(scheduled, text):
    outcome = cli("sql", text, "--lake", scheduled.lake)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
