"""oag's three DAGs, for Airflow 3. They import nothing of oag: each task launches `oag stage`, wherever that is.

Environment variables of Airflow's processes set them up. Only the first is required.

- `OAG_LAKE`: the lake.
- `OAG_FLAGS`: the dumps and settings, as for `oag run`. For example `--landing /data/landing --config /etc/oag.toml`.
- `OAG_COMMAND`: how to start oag. The default is `oag`.
- `OAG_LAUNCHER`: `module.function`, to use in place of `local_process`.
- `OAG_NOTIFIER`: `module.name` of an Airflow notifier, or a list of them, to tell of a failed task.
- `OAG_SCHEDULE`: when to look for new dumps. The default is `@monthly`.
- `OAG_TRAINING_QUEUE`: the queue of the GPU workers. The default is `gpu`.
- `OAG_BUILD_HOURS`, `OAG_TRAINING_HOURS`: the time-out of each task. The defaults are 48 and 336.

This file keeps to Python 3.9, the oldest that Airflow 3 runs on.
"""

from __future__ import annotations

import os
import shlex
import subprocess
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from pkgutil import resolve_name
from tempfile import TemporaryFile
from typing import Any

from airflow.sdk import DAG, Asset, Metadata, get_current_context, task

try:
    from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
except ImportError:  # Airflow 3.0 and 3.1 have them only here, and later versions warn of this import.
    from airflow.exceptions import AirflowFailException, AirflowSkipException  # type: ignore[no-redef]

SNAPSHOT = Asset("oag_snapshot")
SHARDS = Asset("oag_shards")
MODEL = Asset("oag_model")
BUILD = {"ingest": [], "link": [], "merge": [], "check": [], "publish": [SNAPSHOT], "shards": [SHARDS]}
"""Each stage of the monthly build, with the assets that it updates."""
LASTING_FAULTS = {2: "its input or a setting is wrong", 3: "a gate refused the snapshot"}
"""Exit statuses that another try would only repeat."""
NOTHING_TO_DO = 99
LINES_KEPT = 40
SECONDS_TO_STOP = 60


def setting(name: str, default: str = "") -> str:
    return os.environ.get(f"OAG_{name}") or default


COMMON: dict[str, Any] = {
    "start_date": datetime(2025, 1, 1, tzinfo=timezone.utc),
    "catchup": False,
    "max_active_runs": 1,
    "default_args": {
        "retries": 2,
        "retry_delay": timedelta(minutes=5),
        "execution_timeout": timedelta(hours=float(setting("BUILD_HOURS", "48"))),
        "on_failure_callback": resolve_name(setting("NOTIFIER")) if setting("NOTIFIER") else None,
    },
    "tags": {"oag"},
}


def local_process(stage: str, arguments: list[str]) -> subprocess.CompletedProcess[str]:
    """Run oag with its progress in the task's log. Give its exit status, its output and the end of its errors."""
    command, last = [*shlex.split(setting("COMMAND", "oag")), *arguments], deque[str](maxlen=LINES_KEPT)
    with (
        TemporaryFile("w+") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace") as process,
    ):
        try:
            for line in process.stderr or ():
                print(line, end="", flush=True)
                last.append(line)
            process.wait()
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_STOP)
            process.kill()
        output.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, output.read(), "".join(last))


def launch(stage: str, snapshot: str | None, *more: str) -> str:
    """Run one stage, and return the name of its snapshot."""
    if not setting("LAKE"):
        raise AirflowFailException("set OAG_LAKE in the environment of Airflow's workers")
    arguments = ["stage", stage, "--scheduled", "--lake", setting("LAKE"), *shlex.split(setting("FLAGS")), *more]
    launcher = resolve_name(setting("LAUNCHER")) if setting("LAUNCHER") else local_process
    ended = launcher(stage, arguments + (["--snapshot", snapshot] if snapshot else []))
    if not ended.returncode:
        return str(ended.stdout.split()[-1])
    said = f"\n{ended.stdout or ''}\n{ended.stderr or ''}".partition("\noag: ")[2].strip() or "see the task's log"
    if ended.returncode == NOTHING_TO_DO:
        raise AirflowSkipException(said)
    if ended.returncode in LASTING_FAULTS:
        raise AirflowFailException(f"oag stage {stage} stopped because {LASTING_FAULTS[ended.returncode]}: {said}")
    raise RuntimeError(f"oag stage {stage} ended with status {ended.returncode}: {said}")


@contextmanager
def exception_in_context() -> Iterator[None]:
    """Give the notifier the exception, which Airflow 3.0.0 leaves out of its context."""
    try:
        yield
    except Exception as error:
        get_current_context()["exception"] = error
        raise


def build_stage(stage: str, snapshot: str | None) -> Iterator[Metadata]:
    with exception_in_context():
        name = launch(stage, snapshot)
    for asset in BUILD[stage]:
        yield Metadata(asset, {"snapshot": name})
    return name  # type: ignore[return-value]


def triggered_stage(stage: str, triggering_asset_events: Any = None) -> Iterator[Metadata]:
    """For the snapshot of the latest event. Started by hand, it is for the current one, however little has changed."""
    with exception_in_context():
        if events := [event for some in (triggering_asset_events or {}).values() for event in some]:
            name = launch(stage, max(events, key=lambda event: event.timestamp).extra.get("snapshot"))
        else:
            name = launch(stage, None, "--set=retrain.min_change=0")
    if stage == "pretrain":
        yield Metadata(MODEL, {"snapshot": name})


with DAG(
    "oag_build", schedule=setting("SCHEDULE", "@monthly"), description="From new dumps to snapshot and shards", **COMMON
) as build:
    snapshot: Any = None
    for stage, outlets in BUILD.items():
        snapshot = task(task_id=stage, outlets=outlets)(build_stage)(stage, snapshot)

with DAG("oag_pretrain", schedule=[SHARDS], description="Pre-train OAG-BERT on new shards", **COMMON) as pretrain:
    hours, queue = float(setting("TRAINING_HOURS", "336")), setting("TRAINING_QUEUE", "gpu")
    task(task_id="pretrain", queue=queue, execution_timeout=timedelta(hours=hours), outlets=[MODEL])(triggered_stage)(
        "pretrain"
    )

with DAG(
    "oag_benchmarks", schedule=SNAPSHOT | MODEL, description="Build a snapshot's exams, and try its model", **COMMON
) as benchmarks:
    task(task_id="benchmarks")(triggered_stage)("benchmarks")
