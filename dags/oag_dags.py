"""oag's three DAGs. They import nothing of oag: each task launches `oag stage`, wherever that is installed.

Three environment variables of the workers set them up:

- `OAG_LAKE`: the lake.
- `OAG_FLAGS`: the dumps and settings, as for `oag run`. For example `--config /etc/oag.toml`.
- `OAG_COMMAND`: how to start oag. The default is `oag`.
"""

import os
import shlex
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, Asset, Metadata, task
from airflow.sdk.exceptions import AirflowFailException

SNAPSHOT = Asset("oag_snapshot")
SHARDS = Asset("oag_shards")
BUILD = {"ingest": [], "link": [], "merge": [], "check": [], "publish": [SNAPSHOT], "shards": [SHARDS]}
"""Each stage of the monthly build, with the assets that it updates."""
LASTING_FAULTS = {2: "its input or a setting is wrong", 3: "a gate refused the snapshot"}
"""Exit statuses that another try would only repeat."""
COMMON: dict[str, Any] = {
    "start_date": datetime(2025, 1, 1, tzinfo=UTC),
    "catchup": False,
    "max_active_runs": 1,
    "default_args": {"retries": 2, "retry_delay": timedelta(minutes=5)},
    "tags": {"oag"},
}


def launch(stage: str, snapshot: str | None) -> str:
    """Run one stage, with its progress in the task's log, and return the name of its snapshot."""
    if not os.environ.get("OAG_LAKE"):
        raise AirflowFailException("set OAG_LAKE in the environment of Airflow's workers")
    command = [*shlex.split(os.environ.get("OAG_COMMAND", "oag")), "stage", stage, "--lake", os.environ["OAG_LAKE"]]
    command += shlex.split(os.environ.get("OAG_FLAGS", "")) + (["--snapshot", snapshot] if snapshot else [])
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                print(line, end="", flush=True)
            printed = process.communicate()[0]
        finally:
            process.terminate()
    if process.returncode in LASTING_FAULTS:
        raise AirflowFailException(f"oag stage {stage} stopped because {LASTING_FAULTS[process.returncode]}")
    if process.returncode:
        raise RuntimeError(f"oag stage {stage} ended with status {process.returncode}")
    return printed.split()[-1]


def build_stage(stage: str, snapshot: str | None) -> Iterator[Metadata]:
    name = launch(stage, snapshot)
    for asset in BUILD[stage]:
        yield Metadata(asset, {"snapshot": name})
    return name  # type: ignore[return-value]


def triggered_stage(stage: str, triggering_asset_events: Any = None) -> None:
    """For the snapshot of the latest event, or, when started by hand, for the current one."""
    events = [event for some in (triggering_asset_events or {}).values() for event in some]
    launch(stage, max(events, key=lambda event: event.timestamp).extra.get("snapshot") if events else None)


with DAG(
    "oag_build", schedule="@monthly", description="From the dumps to a snapshot and its shards", **COMMON
) as build:
    snapshot: Any = None
    for stage, outlets in BUILD.items():
        snapshot = task(task_id=stage, outlets=outlets)(build_stage)(stage, snapshot)

with DAG("oag_pretrain", schedule=[SHARDS], description="Pre-train OAG-BERT on new shards", **COMMON) as pretrain:
    task(task_id="pretrain")(triggered_stage)("pretrain")

with DAG(
    "oag_benchmarks", schedule=[SNAPSHOT], description="Build the exams of a new snapshot", **COMMON
) as benchmarks:
    task(task_id="benchmarks")(triggered_stage)("benchmarks")
