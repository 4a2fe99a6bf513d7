"""Run a local Airflow with oag's DAGs, for `oag airflow`. It listens only on the loopback interface.

`airflow standalone` would also start a log server, which listens on every interface, so the three processes that are
needed are started one by one.
"""

import json
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

from oag.errors import InputError, OagError
from oag.graph.lake.layout import Lake
from oag.pipeline.versions import digest
from oag.progress import info, step

HOST = "127.0.0.1"
SERVICES = (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"])
AIRFLOW = [sys.executable, "-P", "-m", "airflow"]
START_TIMEOUT_SECONDS = 180
USER = "admin"


def airflow_environment(lake: Lake, flags: Sequence[str], port: int) -> dict[str, str]:
    """Return the environment variables for Airflow's processes.

    The user's own `AIRFLOW*` variables are left out, so that an existing Airflow installation is never touched.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    address = f"http://{HOST}:{port}"
    if database := os.environ.get("OAG_AIRFLOW_DATABASE"):
        inherited["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = database
    return inherited | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
        "NO_PROXY": ",".join(filter(None, (HOST, os.environ.get("NO_PROXY")))),
        "AIRFLOW_HOME": str(_airflow_home(lake)),
        "AIRFLOW__CORE__DAGS_FOLDER": str(Path(__file__).parents[1] / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{address}/execution/",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__WORKERS": "1",
        "AIRFLOW__API__BASE_URL": address,
        "OAG_LAKE": str(lake.root),
        "OAG_FLAGS": shlex.join(flags),
        "OAG_COMMAND": shlex.join([sys.executable, "-P", "-m", "oag"]),
    }


def _airflow_home(lake: Lake) -> Path:
    """Return the folder for Airflow's state. SQLite needs a disk, so only a local lake can contain it."""
    if isinstance(lake.root, Path):
        return lake.root / "airflow"
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state / "oag" / f"airflow-{digest(lake.root)}"


def serve_airflow(lake: Lake, flags: Sequence[str], port: int) -> None:
    """Start Airflow, and keep it running until the user interrupts it or one of its processes ends."""
    if find_spec("airflow") is None:
        raise ModuleNotFoundError(name="airflow")
    if _is_listening(port):
        raise InputError(f"port {port} is in use: choose another with --port")
    variables = airflow_environment(lake, flags, port)
    home = Path(variables["AIRFLOW_HOME"])
    with lake.write_lock("airflow"), ExitStack() as stack, suppress(KeyboardInterrupt):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        passwords = home / "simple_auth_manager_passwords.json.generated"
        if not passwords.exists():
            passwords.write_text(json.dumps({USER: secrets.token_urlsafe(12)}), encoding="utf-8")
        log = stack.enter_context((home / "services.log").open("w"))
        with step("starting Airflow"):
            if subprocess.run([*AIRFLOW, "db", "migrate"], env=variables, stdout=log, stderr=log).returncode:
                raise OagError(f"Airflow could not set up its database: see {log.name}")
            services = []
            for service in SERVICES:
                command = [*AIRFLOW, *service]
                process = subprocess.Popen(command, env=variables, stdout=log, stderr=log, start_new_session=True)
                services.append(process)
                stack.callback(_stop_service, process)
                deadline = time.monotonic() + START_TIMEOUT_SECONDS
                while not _is_listening(port):  # The API server starts first, and the others need it.
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise OagError(f"Airflow did not start: see {log.name}")
                    time.sleep(0.3)
        print(f"Open http://{HOST}:{port} and sign in as {USER}, with the password in {passwords}", flush=True)
        info("oag_build starts this month's run now, if it has not had one. Press Ctrl-C to stop Airflow.")
        while all(process.poll() is None for process in services):
            time.sleep(1)
        raise OagError(f"one of Airflow's processes ended: see {log.name}")


def _is_listening(port: int) -> bool:
    """Return whether some process accepts connections on this port of 127.0.0.1."""
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _stop_service(process: subprocess.Popen[bytes]) -> None:
    """Stop a service and its workers, which form a process group. Kill them if they do not stop when asked."""
    for stop_signal in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, stop_signal)
            process.wait(timeout=15)
