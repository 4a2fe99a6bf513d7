"""Run the DAGs in an Airflow of their own, in another process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from oag.etl.synthetic.dumps import write_dumps
from oag.graph.lake.layout import Lake
from oag.pipeline.local_airflow import AIRFLOW, airflow_environment
from tests.lakes import ONE_SET, source_flags
from tests.releases import TINY

SCRIPT = """
import json, os, sys
sys.path.insert(0, os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
import oag_dags
from airflow.models.asset import AssetEvent
from airflow.utils.session import create_session

def states(run):
    return {"dag": run.state, **{task.task_id: task.state for task in run.get_task_instances()}}

seen = {dag.dag_id: states(dag.test()) for dag in (oag_dags.build, oag_dags.pretrain, oag_dags.benchmarks)}
with create_session() as session:
    seen["events"] = {event.asset.name: event.extra for event in session.query(AssetEvent)}
seen["nothing_new"] = states(oag_dags.build.test())
os.environ["OAG_FLAGS"] = "--mag=no-such-folder"
seen["bad_input"] = states(oag_dags.build.test())
seen["status"] = oag_dags.local_process("", ["status", "--lake", os.environ["OAG_LAKE"]]).stdout
os.environ["OAG_LAUNCHER"] = "site_hooks.echo_launcher"
seen["other_launcher"] = oag_dags.launch("link", "may")
oag_dags.launch("fetch", None)
seen["launched_fetch"] = sys.modules["site_hooks"].calls[-1]
seen["first_tasks"] = [task.task_id for task in oag_dags.build.roots]
seen["tasks"] = {
    task.task_id: [task.queue, task.retries, task.execution_timeout.days, dag.max_active_runs]
    for dag in (oag_dags.build, oag_dags.pretrain) for task in dag.tasks
}
seen["alarms"] = open("alarms.txt").read()
with open(sys.argv[1], "w") as file:
    json.dump(seen, file)
"""

HOOKS = """
from subprocess import CompletedProcess

from airflow.sdk.bases.notifier import BaseNotifier

class ToFile(BaseNotifier):
    def notify(self, context):
        with open({file!r}, "a") as file:
            print(context["ti"].task_id, context["exception"], file=file)

alarm, calls = ToFile(), []

def echo_launcher(stage, arguments):
    calls.append([stage, *arguments[:2]])
    return CompletedProcess(arguments, 0, "|".join([stage, *arguments[:3], arguments[-1]]), "")
"""


def site_hooks(folder):
    """Write a user's notifier and launcher, and return the environment variables that make Airflow use the notifier."""
    (folder / "site_hooks.py").write_text(HOOKS.format(file=str(folder / "alarms.txt")))
    path = os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))
    return {"PYTHONPATH": path, "OAG_NOTIFIER": "site_hooks.alarm"}


class Scheduled(NamedTuple):
    """A lake that the DAGs built. `seen` has what `SCRIPT` observed inside Airflow."""

    lake: Path
    dumps: Path
    flags: list[str]
    records: dict[str, int]
    seen: dict


def run_dags(folder):
    records = write_dumps(folder / "dumps", works=800, seed=7)
    flags = [*source_flags(folder / "dumps"), *TINY, "--set=pretrain.steps=100", "--set=shards.rows=200", *ONE_SET]
    variables = airflow_environment(Lake.at(folder / "lake"), flags, port=0) | site_hooks(folder)
    for command in ([*AIRFLOW, "db", "migrate"], [sys.executable, "-P", "-c", SCRIPT, folder / "seen.json"]):
        subprocess.run(command, env=variables, check=True, cwd=folder)
    return Scheduled(folder / "lake", folder / "dumps", flags, records, json.loads((folder / "seen.json").read_text()))
