"""`oag airflow`, with a real scheduler."""

import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from etl.synthetic.dumps import write_dumps
from tests.lakes import source_flags

pytestmark = pytest.mark.acceptance
PATIENCE = 900


def test_the_monthly_build_triggers_training_and_benchmarks(tmp_path):
    write_dumps(tmp_path / "dumps", works=600)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    lake, listening, runs = tmp_path / "lake", set(), {}
    command = [
        sys.executable,
        "-m",
        "oag.cli",
        "airflow",
        f"--lake={lake}",
        f"--port={port}",
        "--set=pretrain.steps=20",
    ]
    with subprocess.Popen([*command, *source_flags(tmp_path / "dumps")], stdout=subprocess.PIPE, text=True) as airflow:
        try:
            assert f"http://127.0.0.1:{port}" in airflow.stdout.readline()
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline and [state for _, state in runs.values()].count("success") < 3:
                time.sleep(3)
                children = psutil.Process(airflow.pid).children(recursive=True)
                ours = {child.pid for child in children}
                listening |= {
                    one.laddr.ip for one in psutil.net_connections() if one.pid in ours and one.status == "LISTEN"
                }
                with closing(sqlite3.connect(lake / "airflow" / "airflow.db", timeout=30)) as db:
                    runs = {dag: rest for dag, *rest in db.execute("SELECT dag_id, run_type, state FROM dag_run")}
                assert not any(state == "failed" for _, state in runs.values()), runs
        finally:
            airflow.terminate()
    assert runs == {
        "oag_build": ["scheduled", "success"],
        "oag_pretrain": ["asset_triggered", "success"],
        "oag_benchmarks": ["asset_triggered", "success"],
    }
    assert list(lake.glob("models/*/model.safetensors"))
    assert list(lake.glob("benchmarks/*/paper-topics/test.parquet"))
    assert "127.0.0.1" in listening
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert [child for child in psutil.wait_procs(children, timeout=20)[1] if child.status() != "zombie"] == []
