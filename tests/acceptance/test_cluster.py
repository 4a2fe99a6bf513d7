"""A standalone Spark cluster on loopback, whose executors cannot import oag by themselves."""

import os
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pyspark
import pytest

from oag.etl.synthetic.dumps import write_dumps
from oag.graph.schema.tables import TABLES
from tests.graph.shards.shard_filter import written_rows
from tests.lakes import query, source_flags
from tests.registries import write_ror

pytestmark = pytest.mark.acceptance
SPARK_CLASS = Path(pyspark.__file__).parent / "bin" / "spark-class"


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for one in (psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                one.kill()


def wait_for(log, words):
    deadline = time.monotonic() + 300
    while words not in log.read_text():
        assert time.monotonic() < deadline, log.read_text()[-3000:]
        time.sleep(0.5)


def test_a_cluster_that_loses_a_worker_gives_the_embedded_runs_tables(tmp_path):
    write_dumps(tmp_path / "dumps", works=1_500)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    master = f"spark://127.0.0.1:{port}"
    # Without `site`, Python finds the dependencies, but not the editable install of oag.
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{sysconfig.get_path("purelib")}" exec "{sys.executable}" -S "$@"\n'
    )
    python.chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "SPARK_HOME": str(SPARK_CLASS.parents[1]),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": str(python),
    }
    assert subprocess.run([python, "-c", "import oag"], env=environment, cwd=tmp_path, capture_output=True).returncode
    run = [sys.executable, "-m", "oag", "run", "--until=shards", *source_flags(tmp_path / "dumps")]
    run.append(f"--source=ror={write_ror(tmp_path / 'ror.json')}")  # Executors load the registry matcher's model.

    with ExitStack() as stack:

        def launch(name, *command):
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=log, stderr=log))
            stack.callback(kill, process)
            return process

        loopback = ("--host", "127.0.0.1", "--webui-port", "0")
        launch("master", SPARK_CLASS, "org.apache.spark.deploy.master.Master", *loopback, "--port", str(port))
        wait_for(tmp_path / "master.log", "ALIVE")
        worker = (SPARK_CLASS, "org.apache.spark.deploy.worker.Worker", *loopback, "--cores", "1", "--memory", "2g")
        workers = [launch(name, *worker, "--work-dir", tmp_path / name, master) for name in ("one", "two")]
        for name in ("one", "two"):
            wait_for(tmp_path / f"{name}.log", "Successfully registered")
        flags = (f"--lake={(tmp_path / 'cluster').as_uri()}", f"--master={master}", "--set=spark.memory=2g")
        driver = launch("driver", *run, *flags)
        wait_for(tmp_path / "driver.log", "linking people")
        assert all("Finished task" in next(tmp_path.glob(f"{name}/*/*/stderr")).read_text() for name in ("one", "two"))
        kill(workers[0])
        assert driver.wait() == 0, (tmp_path / "driver.log").read_text()

    subprocess.run([*run, f"--lake={tmp_path / 'embedded'}"], check=True)
    for table in TABLES:
        rows = [query(tmp_path / lake, f"FROM {table} ORDER BY ALL") for lake in ("cluster", "embedded")]
        assert rows[0] == rows[1], table
    assert written_rows(tmp_path / "cluster") == written_rows(tmp_path / "embedded")
