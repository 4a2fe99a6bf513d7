"""The whole pipeline, on real dumps."""

import gzip
import json
import subprocess
import sys
from random import Random

import pytest

from oag.graph.lake.layout import Lake
from oag.graph.schema.tables import TABLES
from tests.graph.shards.shard_filter import expected_rows, written_rows
from tests.lakes import paper_ids, query, source_flags
from tools.datasets import read_labels
from tools.scores import pairwise_score

pytestmark = pytest.mark.acceptance


def oag(*arguments):
    return subprocess.run([sys.executable, "-m", "oag", *arguments], check=True, capture_output=True, text=True)


@pytest.fixture(scope="module")
def vis(real_data):
    return real_data / "dumps" / "vis"


@pytest.fixture(scope="module")
def lake(vis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vis")
    print(oag("run", "--lake", folder, *source_flags(vis)).stderr)
    return folder


def test_all_records_are_accounted_for_and_linked(lake, vis):
    assert dict(query(lake, "SELECT source, count(*) FROM paper_sources GROUP BY 1")) == {
        "mag": 3240,
        "aminer": 5038,
        "dblp": 11480,
    }
    assert pairwise_score(read_labels(vis / "truth" / "papers.csv"), paper_ids(lake)).f1 >= 0.98


def test_the_shards_equal_the_filter_in_sql(lake):
    assert written_rows(lake) == expected_rows(lake)


def test_the_model_beats_a_unigram(lake):
    manifest = json.loads(next(lake.glob("models/*/manifest.json")).read_text())
    assert manifest["validation_loss"] < manifest["unigram_loss"]


def test_the_same_command_again_skips_every_stage(lake, vis):
    assert oag("run", "--lake", lake, *source_flags(vis)).stderr.count("skipped, up to date") == 8


def test_other_file_orders_and_partition_counts_give_the_same_tables(lake, vis, tmp_path):
    random = Random(0)
    for file in [*vis.glob("mag/*/*.txt"), *vis.glob("aminer/*.txt")]:
        lines = file.read_bytes().splitlines(keepends=True)
        random.shuffle(lines)
        folder = tmp_path / "dumps" / file.relative_to(vis).parts[0]
        folder.mkdir(parents=True, exist_ok=True)
        for part in range(3):
            (folder / f"{file.name}.{part}.gz").write_bytes(gzip.compress(b"".join(lines[part::3])))
    flags = [f"--dblp={vis / 'dblp'}", *reversed(source_flags(tmp_path / "dumps")), "--set=spark.partitions=11"]
    oag("run", "--lake", tmp_path / "lake", "--until=shards", *flags)
    for table in TABLES:
        assert query(tmp_path / "lake", f"FROM {table} ORDER BY ALL") == query(lake, f"FROM {table} ORDER BY ALL"), (
            table
        )
    assert written_rows(tmp_path / "lake") == written_rows(lake)


@pytest.mark.parametrize("version", ["1.0.0", "1.1.3", "1.4.*"])
def test_older_duckdb_opens_the_database(lake, tmp_path, version):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target", tmp_path]
    subprocess.run([*install, f"duckdb=={version}"], check=True)
    script = (
        "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True);"
        "print(duckdb.__version__, *(len(db.execute(text).fetchall()) for text in sys.argv[2:]))"
    )
    queries = [f"FROM {table}" for table in TABLES] + [one for (one,) in query(lake, "SELECT example FROM guide")]
    command = [sys.executable, "-c", script, Lake.at(lake).published().database, *queries]
    used, *rows = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.split()
    assert used.startswith(version.rstrip("*"))
    assert list(map(int, rows)) == [len(query(lake, text)) for text in queries]
