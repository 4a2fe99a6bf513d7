import os
from functools import cache
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use `upgraded` as slow, so that only one of CI's two test runs builds its lake."""
    for item in items:
        if "upgraded" in item.fixturenames and not item.get_closest_marker("acceptance"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from oag.graph.settings import SparkSettings
    from oag.graph.spark.session import start_spark

    return start_spark(SparkSettings(master="local[2]", memory="3g"), tmp_path_factory.mktemp("spark"), input_bytes=0)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("OAG_TEST_DATA"):
        pytest.skip("OAG_TEST_DATA does not name a folder of real data")
    return Path(os.environ["OAG_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def upgraded(spark, tmp_path_factory):
    """The folder of the first format's lake, with a second month built and trained on it."""
    from tests.lakes import ONE_SET, build
    from tests.releases import SMALL, unpack_release

    home = unpack_release(tmp_path_factory.mktemp("upgraded"))
    build(
        home / "lake",
        home / "june",
        "--snapshot=june",
        *SMALL,
        *ONE_SET,
        "--set=benchmarks.run_methods=false",
        until="benchmarks",
    )
    return home


@pytest.fixture(scope="session")
def scheduled(tmp_path_factory):
    """A lake that the three DAGs built, in real Airflow, from synthetic dumps."""
    from tests.dags.airflow_run import run_dags

    return run_dags(tmp_path_factory.mktemp("scheduled"))


@pytest.fixture(scope="session")
def small_lake(tmp_path_factory):
    from tests.small_world import tables, write_lake

    return write_lake(tmp_path_factory.mktemp("small-lake"), tables())


@pytest.fixture(scope="session")
def library(spark, tmp_path_factory):
    from tests.library import write_library

    return write_library(spark, tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    from tests.small_world import write_model

    return write_model(tmp_path_factory.mktemp("small-model"))


@pytest.fixture(scope="session")
def made_set(tmp_path_factory):
    """A function that returns a task's benchmark set, imported from made-up official files."""
    from tests.benchmarks.official import official_files
    from tests.benchmarks.sets import imported

    return cache(lambda task: imported(tmp_path_factory.mktemp(task), task, official_files(task)))
