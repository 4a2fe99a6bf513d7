"""Lakes and dumps in a real S3 server. OAG_TEST_S3A may name a folder with Hadoop's S3 client and its AWS library."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import duckdb
import pyarrow.parquet as pq
import pytest

import oag
from oag.errors import OagError
from oag.etl.synthetic.dumps import write_dumps
from oag.graph.lake.file_fingerprints import content_digests
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import locate, relative_name, remove_tree, replace_text, sorted_glob
from oag.graph.lake.transfers import download_folder, staging_folder
from oag.graph.publish import publish
from oag.graph.schema.tables import TABLES
from oag.graph.settings import PublishSettings
from tests.acceptance.s3 import BUCKET, HOST, serving, spare_ports, write_s3a_conf
from tests.catalogues import lines, openalex_work
from tests.graph.lake.lease_cases import *  # noqa: F403
from tests.lakes import ONE_SET, cli, paper_ids, query, source_flags
from tests.releases import TINY, unpack_release
from tests.training import runs
from tests.training.corpus import write_shards

pytestmark = pytest.mark.acceptance
SOURCES = ("mag", "aminer", "dblp")
WORKS, OPENALEX_WORKS = 600, range(900_000_001, 900_000_031)
SMALL = ("--set=benchmarks.min_papers=5", *ONE_SET)


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("weed")):
        yield


@pytest.fixture
def root():
    return locate(f"s3://{BUCKET}/it's [a] lake/{uuid4().hex}")


@pytest.fixture
def lease_seconds():
    return 4


@pytest.fixture(scope="module")
def flags(server):
    dumps = locate(f"s3://{BUCKET}/the dumps")
    with staging_folder(dumps) as local:
        write_dumps(local, WORKS)
    plain = {"abstract_inverted_index": None, "biblio": {}, "referenced_works": []}
    works = (openalex_work(number, title=f"On k-means, part {number % 100}", **plain) for number in OPENALEX_WORKS)
    replace_text(dumps / "openalex/works/part_000.jsonl", lines(works))
    return [*(f"--{source}={dumps / source}" for source in SOURCES), f"--source=openalex={dumps / 'openalex'}"]


@pytest.fixture(scope="module")
def local_lake(flags, tmp_path_factory):
    lake = tmp_path_factory.mktemp("lake")
    run_ok("run", "--until=publish", "--snapshot=may", f"--lake={lake}", *flags)
    return lake


@pytest.fixture(scope="module")
def s3a(tmp_path_factory):
    write_s3a_conf(folder := tmp_path_factory.mktemp("s3a"))
    return {"SPARK_CONF_DIR": str(folder)}


def command(*arguments, **variables):
    run = [sys.executable, "-m", "oag", *arguments]
    return subprocess.run(run, env=os.environ | variables, capture_output=True, text=True)


def run_ok(*arguments, **variables):
    result = command(*arguments, **variables)
    assert result.returncode == 0, result.stderr
    return result


def assert_same_tables(lake, other, snapshot):
    with oag.connect(lake, snapshot) as first, oag.connect(other, snapshot) as second:
        for table in TABLES:
            rows = [db.execute(f"FROM {table} ORDER BY ALL").fetchall() for db in (first, second)]
            assert rows[0] == rows[1], (snapshot, table)


def benchmark_rows(lake, snapshot):
    with download_folder(Lake.at(lake).benchmarks(snapshot)) as sets:
        files = sets.rglob("*.parquet")
        return {relative_name(sets, file): sorted(map(str, pq.read_table(file).to_pylist())) for file in files}


def upload_tables(local_lake, lake, name):
    with staging_folder(lake.snapshot(name).path / "tables") as folder:
        for file in Lake.at(local_lake).published().table_files:
            (folder / file.parent.name).mkdir(exist_ok=True)
            (folder / file.parent.name / file.name).write_bytes(file.read_bytes())
    return lake.snapshot(name)


def test_a_remote_path_behaves_as_a_path(root, tmp_path):
    def observe(top):
        for name in ("a/x.json", "a/deep/y.gz", "ab/x.json", "gone/z", "empty"):
            replace_text(top / name, "" if name == "empty" else "é\r\n")
        remove_tree(top / "gone")
        remove_tree(top / "nosuch")
        (top / "nosuch").unlink(missing_ok=True)
        with pytest.raises(FileNotFoundError):
            (top / "nosuch").read_bytes()
        return (
            [(path.exists(), path.is_dir(), path.is_file()) for path in (top / "a", top / "empty", top / "gone")],
            [(relative_name(top, file), file.stat().st_size) for file in sorted_glob(top, "*/*.json")],
            sorted(relative_name(top, path) for path in top.rglob("*")),
            (top / "a/deep/y.gz").read_text(encoding="utf-8"),
        )

    assert observe(root) == observe(tmp_path)


def test_training_from_and_to_the_store(root, tmp_path):
    with staging_folder(root / "shards") as local:
        write_shards(local)
    runs.trained(root / "shards", root / "model")
    with download_folder(root / "model") as model:
        assert runs.distance(model, runs.trained(write_shards(tmp_path / "shards"), tmp_path / "model")) == 0
        assert (len(list(model.glob("tensorboard/*"))), (model / "_unfinished").exists()) == (1, False)


def test_dumps_in_the_store_are_read_whole_and_once(local_lake, flags, tmp_path):
    counts = write_dumps(tmp_path, WORKS) | {"openalex": len(OPENALEX_WORKS)}
    assert dict(query(local_lake, "SELECT source, count(*) FROM paper_sources GROUP BY 1")) == counts
    assert cli("run", "--until=publish", "--lake", local_lake, *flags).err.count("skipped") == 5


def test_openalex_a_takedown_and_the_benchmarks_give_the_local_runs_tables(root, s3a, flags, local_lake, tmp_path):
    local, record = shutil.copytree(local_lake, tmp_path / "lake"), f"openalex:W{OPENALEX_WORKS[0]}"
    run_ok("run", "--until=publish", "--snapshot=may", f"--lake={root}", *flags, **s3a)
    assert_same_tables(root, local, "may")
    assert record in paper_ids(root)
    assert cli("explain", record, "--lake", root) == cli("explain", record, "--lake", local)

    replace_text(fixes := root / "fixes.csv", f"action,kind,left,right\nremove,paper,{record},\n")
    for lake, variables in ((root, s3a), (local, {})):
        june = ("--snapshot=june", f"--lake={lake}")
        run_ok("run", "--until=publish", *june, *flags, f"--corrections={fixes}", **variables)
        run_ok("stage", "benchmarks", *june, *SMALL, "--set=benchmarks.run_methods=false", **variables)
        assert "purge   snapshots/may" in run_ok("gc", f"--lake={lake}", **variables).stdout
    for snapshot in ("may", "june"):
        assert record not in paper_ids(root, snapshot)
        assert_same_tables(root, local, snapshot)
    assert benchmark_rows(root, "june") == benchmark_rows(local, "june") != {}
    assert cli("verify", "--all", "--lake", root).status == 0


def test_every_stage_on_a_lake_in_the_store_after_a_killed_run(root, s3a, flags, local_lake):
    run = ("run", f"--lake={root}", "--snapshot=may", *flags, *TINY, "--set=pretrain.steps=3", *SMALL)
    with subprocess.Popen([sys.executable, "-m", "oag", *run], env=os.environ | s3a, stderr=subprocess.PIPE) as first:
        try:
            assert any(b"link" in line and line.startswith(b"[") for line in first.stderr)
            assert f"being written by process {first.pid} " in command(*run, **s3a).stderr
        finally:
            first.kill()
    run_ok(*run, **s3a)
    assert command(*run, **s3a).stderr.count("skipped, up to date") == 8

    lake = Lake.at(root)
    assert_same_tables(root, local_lake, "may")
    assert len(oag.load_model(str(root)).embed([{"title": "Fast query caching"}])) == 1
    dataset = lake.benchmarks(lake.current()) / "paper-topics"
    scored = cli("bench", "score", dataset, dataset / "answers" / "test.parquet", "--format=json")
    assert json.loads(scored.out)["metrics"]["accuracy"] == 1
    with download_folder(lake.shards(lake.current())) as shards:
        assert pq.read_table(shards).num_rows > 0
    assert cli("plan", "--lake", root, *flags).status == 0


def test_a_reader_sees_whole_snapshots_while_others_are_published(root, local_lake):
    lake, count = Lake.at(root), "SELECT count(*) FROM papers"
    publish(lake, upload_tables(local_lake, lake, "0"), None, {}, PublishSettings())

    def publish_more():
        for month in range(1, 5):
            snapshot = upload_tables(local_lake, lake, str(month))
            publish(lake, snapshot, str(month - 1), {}, PublishSettings(copy_below_mb=month % 2 * 100))

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(publish_more)
        while not writing.done():
            assert query(root, count) == query(local_lake, count)
        writing.result()
    assert lake.current() == "4"
    assert command("sql", count, f"--lake={root}").stdout == cli("sql", count, "--lake", local_lake).out
    assert cli("sql", "DELETE FROM papers", "--lake", root).status == 2
    with download_folder(lake.snapshot("3").path) as copy, duckdb.connect(copy / "oag.duckdb") as db:
        assert db.execute(count).fetchall() == query(local_lake, count)


def test_a_writer_that_lost_its_lease_cannot_publish(root, local_lake):
    lake = Lake.at(root)
    snapshot = upload_tables(local_lake, lake, "may")
    with lake.write_lock("build"):
        remove_tree(root / "leases")
        with pytest.raises(OagError, match="was lost"):
            publish(lake, snapshot, None, {}, PublishSettings())
    assert (lake.current(), snapshot.manifest) == (None, None)


def test_rollback_verify_and_gc_in_the_store(root, tmp_path):
    home = unpack_release(tmp_path)
    result = command(
        "run", "--until=publish", f"--lake={home / 'lake'}", "--snapshot=june", *source_flags(home / "june")
    )
    assert result.returncode == 0, result.stderr
    with staging_folder(root) as local:
        shutil.copytree(home / "lake", local, dirs_exist_ok=True)
    lake, june = Lake.at(root), paper_ids(root)
    assert cli("verify", "--all", "--lake", root).status == 0
    with Lake.at(root).write_lock("build"):
        assert f"build: process {os.getpid()} " in cli("status", "--lake", root).out
        assert f"being written by process {os.getpid()} " in command("rollback", f"--lake={root}").stderr
    assert cli("diff", "--lake", root).out == cli("diff", "--lake", home / "lake").out
    assert cli("rollback", "--lake", root).out == "may\n"
    assert paper_ids(root) == paper_ids(home / "lake", "may") != june
    assert cli("rollback", "june", "--lake", root).status == 0
    assert paper_ids(root) == june
    replace_text(lake.snapshot("june").path / "corrections.csv", "changed")
    assert "corrections.csv has changed" in cli("verify", "--lake", root).out
    assert cli("rollback", "--lake", root).status == cli("gc", "--lake", root).status == 0
    assert (lake.snapshot("june").is_collected, lake.snapshot("june").table_files) == (True, [])
    assert cli("verify", "--lake", root).status == 0


@pytest.mark.parametrize(
    ("lake", "variables", "status", "message"),
    [
        ("s3://nosuch/lake", {}, 2, "there is no such bucket"),
        (f"s3://{BUCKET}/lake", {"AWS_SECRET_ACCESS_KEY": "wrong"}, 2, "refuses access"),
        (f"s3://{BUCKET}/lake", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, 2, "refuses access"),
        (f"s3://{BUCKET}/lake", {"AWS_ENDPOINT_URL": "http://{closed}"}, 1, "cannot be reached"),
        (f"s3://{BUCKET}/ready", {}, 2, "a lake must be a folder"),
        ("hdfs://{closed}/lake", {"HADOOP_HOME": "", "ARROW_LIBHDFS_DIR": ""}, 2, "needs Hadoop's libhdfs"),
    ],
)
def test_a_store_that_cannot_be_used_gets_one_line(flags, lake, variables, status, message):
    closed = f"{HOST}:{spare_ports(1)[0]}"
    variables = {name: value.format(closed=closed) for name, value in variables.items()}
    result = command("run", f"--lake={lake.format(closed=closed)}", *flags, **variables)
    assert (result.returncode, result.stderr.count("\n")) == (status, 1), result.stderr
    assert message in result.stderr


def test_spark_without_its_s3_client_says_what_to_add(root, flags, tmp_path):
    result = command("run", f"--lake={root}", *flags, SPARK_CONF_DIR=str(tmp_path))
    assert result.returncode == 2
    assert "spark.jars.packages org.apache.hadoop:hadoop-aws:3." in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not [file for file in root.rglob("*") if not file.is_dir()]


def test_an_object_is_identified_by_its_etag_and_not_by_its_size_and_time(root):
    def digest_of(name, text):
        replace_text(root / name, text)
        return content_digests([root / name])[root / name]

    assert digest_of("a.txt", "Edges") == digest_of("b.txt", "Edges") != digest_of("a.txt", "Nodes")
    assert set(content_digests(sorted_glob(root, "*")).values()) == {
        digest_of("a.txt", "Nodes"),
        digest_of("c.txt", "Edges"),
    }
