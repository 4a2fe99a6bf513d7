"""Run the DAGs in an Airflow of their own, in another process."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from etl.synthetic.dumps import write_dumps
from graph.lake import Lake
from oag.local_airflow import AIRFLOW, environment
from tests.lakes import source_flags

SCRIPT = """
import json, os, sys
sys.path.insert(0, os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
import oag_dags
from airflow.models.asset import AssetEvent
from airflow.utils.session import create_session

def states(run):
    return {"dag": run.state, **{one.task_id: one.state for one in run.get_task_instances()}}

seen = {dag.dag_id: states(dag.test()) for dag in (oag_dags.build, oag_dags.pretrain, oag_dags.benchmarks)}
with create_session() as session:
    seen["events"] = {event.asset.name: event.extra for event in session.query(AssetEvent)}
os.environ["OAG_FLAGS"] = "--mag=no-such-folder"
seen["bad_input"] = states(oag_dags.build.test())
with open(sys.argv[1], "w") as file:
    json.dump(seen, file)
"""


class Scheduled(NamedTuple):
    lake: Path
    dumps: Path
    flags: list[str]
    records: dict[str, int]
    seen: dict


def run_dags(folder):
    records = write_dumps(folder / "dumps", works=800, seed=7)
    flags = [*source_flags(folder / "dumps"), "--set=pretrain.steps=100", "--set=shards.rows=200"]
    variables = environment(Lake.at(folder / "lake"), flags, port=0)
    for command in ([*AIRFLOW, "db", "migrate"], [sys.executable, "-P", "-c", SCRIPT, folder / "seen.json"]):
        subprocess.run(command, env=variables, check=True, cwd=folder)
    return Scheduled(folder / "lake", folder / "dumps", flags, records, json.loads((folder / "seen.json").read_text()))
