"""oag on the lowest version that `pyproject.toml` allows of each dependency. Airflow's has its own check."""

import json
import os
import shutil
import sys
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from oag.graph.lake.locations import locate
from oag.graph.lake.transfers import staging_folder
from oag.graph.schema.tables import TABLES
from tests.acceptance.environments import CHECKOUT, UV, fresh_environment
from tests.acceptance.s3 import BUCKET, HOST, serving
from tests.lakes import build, query
from tests.web import serving as serving_web
from tests.web import use_every_part

pytestmark = pytest.mark.acceptance
LAKE = "--lake=demo-lake"
LIBRARY_TESTS = (
    "tests/etl/sources",
    "tests/etl/ingest",
    "tests/etl/io",
    "tests/etl/normalize",
    "tests/etl/fulltext",
    "tests/oag/fetch",
    "tests/oag/query/match",
    "tests/etl/link/institutions/test_parsing.py",
    "tests/etl/link/institutions/test_registry.py",
    "tests/graph/export",
    "tests/graph/spark",
    "tests/graph/duckdb/test_views_and_macros.py",
    "tests/benchmarks/baselines/test_methods.py",
    "tests/training/evaluation/test_metrics.py",
)
"""The tests of the libraries that the demo uses little or not at all."""


def lowest_versions():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [
        one
        for extra in ("build", "train", "bench", "iceberg", "web")
        for one in project["optional-dependencies"][extra]
    ]
    needed = map(Requirement, [*project["dependencies"], *extras])
    return {one.name.lower(): Version(end.version) for one in needed for end in one.specifier if end.operator == ">="}


@pytest.fixture(scope="module")
def lowest(tmp_path_factory):
    with fresh_environment(tmp_path_factory.mktemp("floors")) as environment:
        # As in ./run, pip installs torch, so that it is the build that pip's configuration offers.
        pip = [sys.executable, "-m", "pip", f"--python={environment.programs / 'python'}"]
        environment.run(*pip, "install", "--no-deps", "--no-compile", f"torch=={lowest_versions()['torch']}")
        environment.install_floors("bench", "iceberg", "web")
        environment.install("pytest", "psutil")
        yield environment


@pytest.fixture(scope="module")
def demo(lowest):
    print(lowest.run("oag", "demo", "--set=pretrain.steps=30"))
    return lowest.folder / "demo-lake"


def test_the_versions_installed_are_the_lowest_allowed(lowest):
    """If another package required a newer version, our lowest version would go untested."""
    listed = json.loads(lowest.run(*UV, "pip", "list", "--format=json", f"--python={lowest.programs / 'python'}"))
    installed = {one["name"]: Version(Version(one["version"]).public) for one in listed}
    assert {name: installed[name] for name in lowest_versions()} == lowest_versions()
    lowest.run("oag", "doctor")


def test_the_demo_builds_the_tables_that_the_tested_versions_build(demo, spark, tmp_path):
    build(tmp_path, demo / "synthetic-dumps")
    for table in TABLES:
        assert query(demo, f"FROM {table} ORDER BY ALL") == query(tmp_path, f"FROM {table} ORDER BY ALL"), table


def test_queries_matching_and_exports(lowest, demo):
    ((paper, title, year),) = query(demo, "SELECT paper_id, title, year FROM papers ORDER BY n_citations DESC LIMIT 1")
    (lowest.folder / "list.bib").write_text(f"@article{{a, title={{{title}}}, year={year}}}")
    for command in (["show", str(paper)], ["match", "list.bib"], ["sql", f"FROM find_paper({paper})"]):
        assert str(paper) in lowest.run("oag", *command, LAKE, "--format=json")
    for (example,) in query(demo, "SELECT example FROM guide"):
        lowest.run("oag", "sql", LAKE, example)
    for name in ("parquet", "csv", "oag", "pyg", "neo4j", "iceberg"):
        lowest.run("oag", "export", LAKE, f"--format={name}", f"--out={name}")
    for command in (["explain", str(paper)], ["status"], ["verify"]):
        lowest.run("oag", *command, LAKE)


def test_the_web_application(lowest, demo, tmp_path):
    lake = shutil.copytree(demo, tmp_path / "lake")
    with serving_web(lake, program=[lowest.programs / "oag"], cwd=tmp_path, env=lowest.variables) as server:
        use_every_part(server.url)


def test_the_model_tags_and_a_baseline_uses_it(lowest, demo):
    lowest.run("oag", "model", "tag", LAKE, "--title=Fast query caching", "--graph-vocabulary")
    (model,) = (weights.parent for weights in demo.glob("models/*/model.safetensors"))
    lowest.run("oag", "bench", "run", next(demo.glob("benchmarks/*/paper-topics")), "sgc", f"--encoder={model}")


class NoBuckets(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(404)


def test_s3_is_asked_for_the_bucket(lowest):
    with HTTPServer((HOST, 0), NoBuckets) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        variables = {
            "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": HOST,
        }
        done = lowest.attempt("oag", "status", f"--lake=s3://{BUCKET}/lake", **variables)
        server.shutdown()
    assert (done.returncode, "there is no such bucket" in done.stderr) == (2, True), done.stderr


def test_a_lake_in_s3_is_queried_and_exported(lowest, demo, tmp_path):
    with serving(tmp_path):
        lake = f"s3://{BUCKET}/lake"
        with staging_folder(locate(lake)) as local:
            shutil.copytree(demo, local, dirs_exist_ok=True)
        variables = {name: value for name, value in os.environ.items() if name.startswith(("AWS_", "no_proxy"))}
        counted = lowest.run("oag", "sql", f"--lake={lake}", "--format=csv", "SELECT count(*) FROM papers", **variables)
        lowest.run("oag", "export", f"--lake={lake}", f"--out={tmp_path / 'export'}", **variables)
    assert [(int(counted.split()[-1]),)] == query(demo, "SELECT count(*) FROM papers")


@pytest.mark.parametrize("tests", LIBRARY_TESTS)
def test_the_ordinary_tests_pass(lowest, tests):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={lowest.folder / 'tests'}"]
    lowest.run("python", "-m", "pytest", *options, CHECKOUT / tests, PYTHONPATH=str(CHECKOUT))
