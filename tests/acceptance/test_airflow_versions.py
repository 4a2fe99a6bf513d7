"""The DAG file under a real scheduler of each minor version of Airflow 3, with a script in place of the stages.

`dag.test()` would not do: it starts no DAG on an asset, and the DAGs of 3.0.0 do not have it.
"""

import re
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

from tests.acceptance.environments import CHECKOUT, UV, fresh_environment
from tests.acceptance.s3 import spare_ports
from tests.dags.airflow_run import site_hooks

pytestmark = pytest.mark.acceptance
PATIENCE = 900
RELEASES = {"3.0.0": "2025-04-23", "3.1.0": "2025-09-26", "3.2.0": "2026-04-08", "3.3.0": "2026-07-08"}
"""Each is installed with the dependencies of its release date, since some do not start with newer ones."""
STAGES = '''
import time
from pathlib import Path
from subprocess import CompletedProcess

CALLS = Path(__file__).with_name("calls.txt")

def launch(stage, arguments):
    """There is nothing to fetch. The benchmarks have nothing to do on the snapshot, and bad input on the model."""
    if arguments[1] == "fetch":
        return CompletedProcess(arguments, 99, "", "")
    while stage == "pretrain" and "benchmarks" not in CALLS.read_text():  # Or one run could take both events.
        time.sleep(1)
    with CALLS.open("a") as calls:
        print(stage, arguments[-1] if "--snapshot" in arguments else "-", file=calls)
    if stage != "benchmarks":
        return CompletedProcess(arguments, 0, "may", "")
    return CompletedProcess(arguments, 2 if "pretrain" in CALLS.read_text() else 99, "", "oag: the reason")
'''
CELERY = {"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor", "AIRFLOW__CELERY__BROKER_URL": "redis://127.0.0.1:1/0"}
BUILD = ["ingest", "link", "merge", "check", "publish", "shards"]


def task_states(database):
    """Each task's state and number of tries, once four runs have ended or a task awaits another try."""
    deadline = time.monotonic() + PATIENCE
    with closing(sqlite3.connect(database, timeout=60)) as db:
        while True:
            runs = [state for (state,) in db.execute("SELECT state FROM dag_run")]
            tasks = db.execute("SELECT task_id, state, try_number FROM task_instance").fetchall()
            if "failed" in runs or runs.count("success") == 4 or any(task[1] == "up_for_retry" for task in tasks):
                return tasks
            assert not db.execute("SELECT stacktrace FROM import_error").fetchall()
            assert time.monotonic() < deadline, tasks
            time.sleep(2)


def check_the_dags(environment):
    folder, (port,) = environment.folder, spare_ports(1)
    (folder / "stages.py").write_text(STAGES)
    (folder / "landing").mkdir()
    hooks = site_hooks(folder) | {"PYTHONPATH": str(folder), "OAG_LAUNCHER": "stages.launch"}
    command = ["oag", "airflow", "--lake=lake", "--landing=landing", f"--port={port}"]
    with ExitStack() as stack:
        variables = environment.variables | hooks
        airflow = stack.enter_context(subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE))
        stack.callback(airflow.terminate)
        assert airflow.stdout.readline(), (folder / "lake/airflow/services.log").read_text()[-3000:]
        tasks = task_states(folder / "lake/airflow/airflow.db")
    succeeded = {(stage, "success", 1) for stage in [*BUILD, "pretrain"]}
    skipped = {("fetch", "skipped", 1), ("confirm_fetch", "skipped", 0), ("benchmarks", "skipped", 1)}
    assert set(tasks) == succeeded | skipped | {("benchmarks", "failed", 1)}
    told_the_snapshot = [f"{stage} may" for stage in [*BUILD[1:], "pretrain", "benchmarks", "benchmarks"]]
    assert sorted((folder / "calls.txt").read_text().splitlines()) == sorted(["ingest -", *told_the_snapshot])
    (alarm,) = (folder / "alarms.txt").read_text().splitlines()
    assert alarm.startswith("benchmarks ")
    assert alarm.endswith("the reason")


def check_the_doctor(environment):
    """After the settings that `oag doctor` recommends are applied, it reports no problem."""
    advice = re.findall(r"set \[(\w+)\] (\w+) = (\d+)", environment.attempt("oag", "doctor", **CELERY).stdout)
    assert {"task_queued_timeout", "visibility_timeout"} <= {name for _, name, _ in advice}
    followed = {f"AIRFLOW__{section}__{name}".upper(): value for section, name, value in advice}
    assert "lets a task run for 336 hours" in environment.run("oag", "doctor", **CELERY, **followed)


@pytest.mark.parametrize("release", RELEASES)
def test_tasks_succeed_skip_and_fail_without_a_retry(release, tmp_path):
    with fresh_environment(tmp_path) as environment:
        environment.install(f"--exclude-newer={RELEASES[release]}", f"apache-airflow[celery]=={release}")
        environment.install(f"--requirements={CHECKOUT / 'pyproject.toml'}")
        environment.install_oag()
        check_the_dags(environment)
        check_the_doctor(environment)


def test_the_lowest_airflow_of_the_extra_works_with_the_newest_of_its_dependencies(tmp_path):
    with fresh_environment(tmp_path) as environment:
        environment.install_floors("airflow")
        check_the_dags(environment)


def test_an_airflow_on_python_39_loads_the_dags_and_is_read_by_an_oag_installed_elsewhere(tmp_path):
    if subprocess.run([*UV, "python", "find", "3.9"], capture_output=True).returncode:
        pytest.skip("Python 3.9 is not installed")
    with fresh_environment(tmp_path, python="3.9") as environment:
        environment.install(f"--exclude-newer={RELEASES['3.0.0']}", "apache-airflow==3.0.0")
        environment.run("python", CHECKOUT / "dags" / "oag_dags.py")
        doctor = environment.attempt(sys.executable, "-m", "oag", "doctor", **CELERY, PYTHONPATH=str(CHECKOUT))
        assert "[execution_api] jwt_expiration_time = 86400" in doctor.stdout
