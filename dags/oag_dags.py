"""oag's three DAGs, for Airflow 3. They import nothing from oag: each task only launches `oag stage`.

They are configured by environment variables of Airflow's processes. Only the first is required.

- `OAG_LAKE`: the lake.
- `OAG_FLAGS`: the dumps and settings, as for `oag run`. For example `--landing /data/landing --config /etc/oag.toml`.
- `OAG_COMMAND`: how to start oag. The default is `oag`.
- `OAG_LAUNCHER`: `module.function`, to use in place of `local_process`.
- `OAG_NOTIFIER`: `module.name` of an Airflow notifier, or a list of them, to call when a task fails.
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
BUILD_STAGES = {"ingest": [], "link": [], "merge": [], "check": [], "publish": [SNAPSHOT], "shards": [SHARDS]}
"""Each stage of the monthly build, with the assets that it updates."""
PERMANENT_FAILURES = {2: "its input or a setting is wrong", 3: "a gate refused the snapshot"}
"""The exit statuses of oag for which a retry is pointless, each with its meaning."""
NOTHING_TO_DO = 99
MAX_ERROR_LINES = 40
STOP_TIMEOUT_SECONDS = 60


def setting(name: str, default: str = "") -> str:
    """Return the value of the environment variable `OAG_<name>`."""
    return os.environ.get(f"OAG_{name}") or default


DAG_OPTIONS: dict[str, Any] = {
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
    """Run oag as a child process, and copy its progress to the task's log. This is the default launcher.

    `stage` is not used here, but lets another launcher choose a machine for each stage.
    The result has the exit status, the standard output, and the last lines of standard error.
    """
    command, tail = [*shlex.split(setting("COMMAND", "oag")), *arguments], deque[str](maxlen=MAX_ERROR_LINES)
    with (
        TemporaryFile("w+") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace") as process,
    ):
        try:
            for line in process.stderr or ():
                print(line, end="", flush=True)
                tail.append(line)
            process.wait()
        finally:  # If the task is stopped or times out, ask oag to stop, and then kill it.
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_TIMEOUT_SECONDS)
            process.kill()
        output.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, output.read(), "".join(tail))


def launch(stage: str, snapshot: str | None, *flags: str) -> str:
    """Run `oag stage STAGE`, and return its snapshot's name. Raise so that Airflow skips, fails or retries the task."""
    if not setting("LAKE"):
        raise AirflowFailException("set OAG_LAKE in the environment of Airflow's workers")
    arguments = ["stage", stage, "--scheduled", "--lake", setting("LAKE"), *shlex.split(setting("FLAGS")), *flags]
    launcher = resolve_name(setting("LAUNCHER")) if setting("LAUNCHER") else local_process
    # A launcher chooses the machine by the stage's name, and a fetch must write the landing folder that ingest reads.
    result = launcher(
        "ingest" if stage == "fetch" else stage, arguments + (["--snapshot", snapshot] if snapshot else [])
    )
    if not (status := result.returncode):
        return "" if stage == "fetch" else str(result.stdout.split()[-1])
    # oag's own message is whatever follows `oag: ` at the start of a line.
    reason = f"\n{result.stdout or ''}\n{result.stderr or ''}".partition("\noag: ")[2].strip() or "see the task's log"
    if status == NOTHING_TO_DO:
        raise AirflowSkipException(reason)
    if status in PERMANENT_FAILURES:
        raise AirflowFailException(f"oag stage {stage} stopped because {PERMANENT_FAILURES[status]}: {reason}")
    raise RuntimeError(f"oag stage {stage} ended with status {status}: {reason}")


@contextmanager
def exception_in_context() -> Iterator[None]:
    """Put any exception from the block into the task's context for the notifier. Airflow 3.0.0 leaves it out."""
    try:
        yield
    except Exception as error:
        get_current_context()["exception"] = error
        raise


def fetch_dumps() -> None:
    """Download the sources that the settings name. The task is skipped if they name none, or if none has changed."""
    with exception_in_context():
        launch("fetch", None)


def confirm_fetch() -> None:
    """End the branch of `fetch`. Airflow judges a run by its last tasks, so this makes a failed fetch fail the run."""


def build_stage(stage: str, snapshot: str | None) -> Iterator[Metadata]:
    """Run one task of the monthly build, update its assets, and pass the snapshot's name to the next task."""
    with exception_in_context():
        name = launch(stage, snapshot)
    for asset in BUILD_STAGES[stage]:
        yield Metadata(asset, {"snapshot": name})
    return name  # type: ignore[return-value]


def triggered_stage(stage: str, triggering_asset_events: Any = None) -> Iterator[Metadata]:
    """Run `pretrain` or `benchmarks` on the snapshot of the latest asset event.

    A task that is triggered by hand has no event. It runs on the current snapshot, however little has changed.
    """
    with exception_in_context():
        if events := [event for group in (triggering_asset_events or {}).values() for event in group]:
            name = launch(stage, max(events, key=lambda event: event.timestamp).extra.get("snapshot"))
        else:
            name = launch(stage, None, "--set=retrain.min_change=0")
    if stage == "pretrain":
        yield Metadata(MODEL, {"snapshot": name})


with DAG(
    "oag_build", schedule=setting("SCHEDULE", "@monthly"), description="Build a snapshot and its shards", **DAG_OPTIONS
) as build:
    fetch = task(task_id="fetch")(fetch_dumps)()
    snapshot: Any = None
    for stage, outlets in BUILD_STAGES.items():
        # One source that is down must not hold back the others, so ingest starts however the fetch ended.
        rule = "all_done" if stage == "ingest" else "all_success"
        snapshot = task(task_id=stage, outlets=outlets, trigger_rule=rule)(build_stage)(stage, snapshot)
    fetch >> [build.get_task("ingest"), task(task_id="confirm_fetch")(confirm_fetch)()]

with DAG("oag_pretrain", schedule=[SHARDS], description="Pre-train OAG-BERT on new shards", **DAG_OPTIONS) as pretrain:
    hours, queue = float(setting("TRAINING_HOURS", "336")), setting("TRAINING_QUEUE", "gpu")
    gpu_task = task(task_id="pretrain", queue=queue, execution_timeout=timedelta(hours=hours), outlets=[MODEL])
    gpu_task(triggered_stage)("pretrain")

with DAG(
    "oag_benchmarks", schedule=SNAPSHOT | MODEL, description="Build benchmark sets and score the model", **DAG_OPTIONS
) as benchmarks:
    task(task_id="benchmarks")(triggered_stage)("benchmarks")
