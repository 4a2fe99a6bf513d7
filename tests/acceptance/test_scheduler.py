"""`oag airflow`, with a real scheduler on PostgreSQL, for three months."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
import sqlalchemy

from oag.etl.synthetic.dumps import write_dumps
from oag.graph.lake.layout import Lake
from oag.graph.lake.models import current_model, finished_models
from oag.pipeline.local_airflow import AIRFLOW, airflow_environment
from tests.acceptance.postgres import postgres
from tests.acceptance.s3 import spare_ports
from tests.dags.airflow_run import site_hooks
from tests.lakes import ONE_SET, cli
from tests.releases import SMALL

pytestmark = pytest.mark.acceptance
PATIENCE = 1200
GOOD = [(dag, "success") for dag in ("oag_benchmarks", "oag_benchmarks", "oag_build", "oag_pretrain")]
"""The benchmark sets are built on the new snapshot, and run again with the new model."""


def deliver(folder, name, share, sources, halved=False):
    write_dumps(folder / name, works=200, share=share)
    for source in sources:
        delivery = shutil.copytree(folder / name / source, folder / "landing" / source / name)
        for file in delivery.iterdir() if halved else ():
            file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[::2]))
        (delivery / "READY").touch()


def test_a_good_month_a_halved_dump_and_its_repair(tmp_path, monkeypatch):
    lake, (port,), listening, seen = Lake.at(tmp_path / "lake"), spare_ports(1), set(), set()
    deliver(tmp_path, "2026-05", 0.9, ("mag", "aminer", "dblp"))
    (tmp_path / "landing/dblp/2026-07").mkdir()
    (tmp_path / "landing/dblp/2026-07/dblp.xml").write_text("<dblp><article key=")  # Its copy never ends.
    flags = [f"--lake={lake.root}", f"--port={port}", f"--landing={tmp_path / 'landing'}", *SMALL, *ONE_SET]
    with ExitStack() as stack:
        monkeypatch.setenv("OAG_AIRFLOW_DATABASE", address := stack.enter_context(postgres()))
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
        command, variables = (
            [sys.executable, "-m", "oag", "airflow", *flags],
            os.environ | site_hooks(tmp_path),
        )
        airflow = stack.enter_context(subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True))
        stack.callback(airflow.terminate)
        assert f"http://127.0.0.1:{port}" in airflow.stdout.readline()

        def ask(query):
            with engine.connect() as db:
                return [tuple(row) for row in db.exec_driver_sql(query)]

        def new_runs(count):
            deadline = time.monotonic() + PATIENCE
            while True:
                ours = {child.pid for child in psutil.Process(airflow.pid).children(recursive=True)}
                open_ports = (one for one in psutil.net_connections() if one.pid in ours and one.status == "LISTEN")
                listening.update(one.laddr.ip for one in open_ports)
                runs = set(ask("SELECT id, dag_id, state FROM dag_run")) - seen
                states = [state for *_, state in runs]
                if {*states} <= {"success", "failed"} and (len(runs) >= count or "failed" in states):
                    seen.update(runs)
                    return sorted(run[1:] for run in runs)
                assert time.monotonic() < deadline, runs
                assert not ask("SELECT task_id FROM task_instance WHERE state = 'up_for_retry'")
                time.sleep(3)

        def next_month(count):
            subprocess.run(
                [*AIRFLOW, "dags", "trigger", "oag_build"], env=airflow_environment(lake, [], port), check=True
            )
            return new_runs(count)

        assert new_runs(4) == GOOD
        first, model, events = lake.current(), current_model(lake), ask("SELECT id FROM asset_event")
        assert next_month(1) == [("oag_build", "success")]

        deliver(tmp_path, "2026-06", 1, ("aminer",), halved=True)
        assert next_month(1) == [("oag_build", "failed")]
        assert ask("SELECT task_id, try_number FROM task_instance WHERE state = 'failed'") == [("check", 1)]
        assert (lake.current(), finished_models(lake), ask("SELECT id FROM asset_event")) == (first, [model], events)
        assert "loss.records.aminer" in (tmp_path / "alarms.txt").read_text()
        assert "loss.records.aminer" in cli("status", "--lake", lake.root).out

        deliver(tmp_path, "2026-06-repaired", 1, ("aminer", "dblp"))
        assert next_month(4) == GOOD
        assert lake.lineage()[1:] == [first]
        assert (current_model(lake)["snapshot"], current_model(lake)["continued_from"]) == (
            lake.current(),
            model["model"],
        )
        kinds = set(ask("SELECT run_type FROM dag_run"))
        assert kinds == {("scheduled",), ("manual",), ("asset_triggered",)}
        children = psutil.Process(airflow.pid).children(recursive=True)
    assert cli("verify", "--all", "--lake", lake.root).out.count("intact") == 8
    assert "127.0.0.1" in listening
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert [child for child in psutil.wait_procs(children, timeout=20)[1] if child.status() != "zombie"] == []
