import socket
import subprocess
import sys

import pytest

from oag.errors import OagError
from oag.graph.settings import SparkSettings
from oag.graph.spark.configuration import cluster_conf, embedded_conf, site_conf
from oag.graph.spark.machine import GIB, PYTHON_MEMORY_PER_CORE, Machine, parse_memory, this_machine
from oag.graph.spark.session import _connect, _zip_package


def test_an_executor_loads_the_linkers_models_from_the_zipped_package(tmp_path):
    script = f"""
import sys
sys.path.insert(0, {str(_zip_package(tmp_path))!r})
from oag.etl.link import scoring
assert ".zip" in scoring.__file__
assert scoring.Model.load("organizations").weights
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize("gib", [3, 4, 8, 16, 32, 64, 512])
@pytest.mark.parametrize("cpus", [1, 2, 16, 96])
def test_the_default_cores_and_heap_fit_the_machine(gib, cpus):
    machine = Machine(gib * GIB, cpus)
    cores = machine.spark_cores("local[*]")
    assert parse_memory(machine.spark_heap(cores)) + cores * PYTHON_MEMORY_PER_CORE <= 0.8 * machine.memory
    assert cores == cpus or (cores + 1) * 2 > gib
    assert machine.spark_cores("local[5]") == 5


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "1000000", "cpu.max": "50000 100000"},
        {"memory/memory.limit_in_bytes": "1000000", "cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100"},
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, files):
    monkeypatch.setattr("oag.graph.spark.machine.CGROUP", tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert this_machine() == Machine(1_000_000, 1)


@pytest.fixture
def site(tmp_path, monkeypatch):
    lines = ["# spark.executor.memoryOverhead 9g", "spark.master  yarn", "spark.executor.memory=24g ", ""]
    (tmp_path / "spark-defaults.conf").write_text(
        "\r\n".join([*lines, "spark.executor.cores\t4", "spark.ui.enabled: true"])
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    monkeypatch.delenv("SPARK_REMOTE", raising=False)
    return site_conf()


def test_a_cluster_keeps_its_own_settings_and_gets_no_tuning_for_one_machine(site):
    conf = site | cluster_conf(SparkSettings(), site)
    assert (conf["spark.master"], conf["spark.executor.memory"], conf["spark.ui.enabled"]) == ("yarn", "24g", "true")
    assert conf["spark.executor.minMemoryOverhead"] == "5g" and "spark.executor.memoryOverhead" not in conf
    assert not [
        key for key in conf if key.startswith(("spark.shuffle", "spark.sql", "spark.driver.host", "spark.hadoop"))
    ]
    assert cluster_conf(SparkSettings(), {"spark.executor.cores": "16"})["spark.executor.memory"] == "16g"


def test_oags_own_settings_come_before_the_sites(site, tmp_path):
    conf = site | cluster_conf(SparkSettings(master="spark://host:7077", memory="8g"), site)
    assert (conf["spark.master"], conf["spark.executor.memory"]) == ("spark://host:7077", "8g")
    site |= {"spark.driver.bindAddress": "0.0.0.0"}
    conf = site | embedded_conf(SparkSettings(master="local[3]"), site, tmp_path, 0)
    assert (conf["spark.master"], conf["spark.driver.bindAddress"]) == ("local[3]", "127.0.0.1")


def test_a_connect_server_that_does_not_answer_is_named_without_its_token(monkeypatch):
    monkeypatch.setattr("oag.graph.spark.session.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(OagError) as error:
        _connect(f"sc://127.0.0.1:{(port := silent.getsockname()[1])}/;token=secret")
    assert str(error.value) == f"no Spark Connect server answers at 127.0.0.1:{port}"
