"""Check that the user's own Airflow lets oag's tasks wait for a worker, and run until their time-outs."""

import json
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from packaging.version import Version

from oag.doctor import Check
from oag.errors import InputError, OagError

HOUR = 3600
TASK_HOURS = {"OAG_BUILD_HOURS": 48, "OAG_TRAINING_HOURS": 336}
"""The environment variables that set the time-outs in the DAG file, with their defaults."""
QUEUE_SECONDS = 24 * HOUR
"""How long a task must be able to wait for a worker, as training does for a GPU."""
QUEUED_TOKEN_FIX = Version("3.2.2")
"""Before this version of Airflow, a task that waited for longer than `jwt_expiration_time` fails as it starts."""
EARLY_ACKS = "[celery] task_acks_late = False"


@dataclass(frozen=True)
class AirflowSettings:
    """The settings that the script `airflow_settings.py` prints."""

    version: str
    executors: str
    queue_seconds: float
    token_seconds: float
    broker: str
    acks_late: bool
    visibility_seconds: float | None


def check_timeouts() -> Iterator[Check]:
    """Yield the problems in the configuration of the user's Airflow, or one check that says that there are none."""
    if not _airflow_is_configured() or not (python := _find_airflow_python()):
        yield "tasks", None, "Airflow's time-outs are not checked: if you run your own, run this beside its scheduler"
        return
    try:
        settings = _read_settings(python)
    except OagError as error:
        yield "tasks", False, str(error)
        return
    seconds = _longest_task_seconds()
    detail = f"Airflow {settings.version} with {settings.executors} lets a task run for {seconds / HOUR:g} hours"
    yield from list(timeout_problems(settings, seconds)) or [("tasks", True, detail)]


def timeout_problems(settings: AirflowSettings, task_seconds: int) -> Iterator[Check]:
    """Yield a check for each setting that would end a task of `task_seconds` early, with the value that fixes it."""
    if any("LocalExecutor" not in executor for executor in settings.executors.split(",")):
        yield from _queue_problems(settings)
    if "celery" in settings.executors.lower():
        yield from _broker_problems(settings, task_seconds)


def _queue_problems(settings: AirflowSettings) -> Iterator[Check]:
    """Yield a failed check for each Airflow setting that would end a task while it waits for a worker."""
    if settings.queue_seconds < QUEUE_SECONDS:
        cause = f"at {settings.queue_seconds:.0f}, training fails while it waits for a worker"
        yield "tasks", False, f"set [scheduler] task_queued_timeout = {QUEUE_SECONDS} in Airflow: {cause}"
    wait = math.ceil(max(settings.queue_seconds, QUEUE_SECONDS))
    if Version(settings.version) < QUEUED_TOKEN_FIX and settings.token_seconds < wait:
        cause = f"at {settings.token_seconds:.0f}, a task's token expires while it waits for a worker"
        yield "tasks", False, f"set [execution_api] jwt_expiration_time = {wait} in Airflow: {cause}"


def _broker_problems(settings: AirflowSettings, task_seconds: int) -> Iterator[Check]:
    """Yield a check, with the fix, for each setting by which Celery's broker would take a long task for a lost one."""
    visibility = settings.visibility_seconds or 24 * HOUR  # The default of Airflow's Celery provider.
    if settings.broker in ("redis", "rediss", "sentinel") and visibility < task_seconds:
        setting = f"[celery_broker_transport_options] visibility_timeout = {task_seconds + HOUR}"
        cause = f"Redis delivers a running task again after {visibility / HOUR:g} hours, which can end it"
        yield "tasks", False, f"set {setting} in Airflow: {cause}"
    if settings.broker == "sqs" and settings.acks_late and min(visibility, 12 * HOUR) < task_seconds:
        cause = "SQS delivers a running task again after its visibility_timeout, which is 12 hours at most"
        yield "tasks", False, f"set {EARLY_ACKS} in Airflow: {cause}"
    if "amqp" in settings.broker and settings.acks_late:
        setting = f"consumer_timeout = {(task_seconds + HOUR) * 1000} in RabbitMQ, which cannot be read from here"
        yield "tasks", None, f"set {EARLY_ACKS} in Airflow, or {setting}: its default stops a worker after 30 minutes"


def _longest_task_seconds() -> int:
    """Return the longest time limit of the DAGs' tasks, taking overrides from the environment."""
    try:
        return math.ceil(max(float(os.environ.get(name) or hours) for name, hours in TASK_HOURS.items()) * HOUR)
    except (ValueError, OverflowError):
        raise InputError(f"{' and '.join(TASK_HOURS)} must be numbers of hours") from None


def _airflow_is_configured() -> bool:
    """Return whether `airflow.cfg` or an `AIRFLOW__` variable exists. Importing Airflow would create its home."""
    file = os.environ.get("AIRFLOW_CONFIG") or Path(os.environ.get("AIRFLOW_HOME") or "~/airflow", "airflow.cfg")
    return Path(file).expanduser().is_file() or any(name.startswith("AIRFLOW__") for name in os.environ)


def _find_airflow_python() -> str | None:
    """Return the Python that runs the `airflow` command, which may be in a different environment from oag."""
    command = shutil.which("airflow")
    python = shutil.which("python3", path=Path(command).resolve().parent) if command else None
    return python or (sys.executable if find_spec("airflow") else None)


def _read_settings(python: str) -> AirflowSettings:
    """Read Airflow's time-out settings, by running `airflow_settings.py` with Airflow's own `python`."""
    script = Path(__file__).with_name("airflow_settings.py")
    process = subprocess.run([python, script], capture_output=True, text=True, errors="replace")
    if process.returncode:
        cause = process.stderr.strip().rpartition("\n")[2]
        raise OagError(f"Airflow's configuration cannot be read: {cause}")
    return AirflowSettings(**json.loads(process.stdout.splitlines()[-1]))
