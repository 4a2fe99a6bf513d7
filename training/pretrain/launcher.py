"""Start a node's ranks and wait for them. The ranks of all nodes connect to a TCPStore on the first node."""

import os
import re
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import NamedTemporaryFile

import torch
from torch.distributed import DistError, TCPStore

from oag.errors import InputError, OagError
from oag.graph.lake.locations import Location, locate, replace_text
from oag.progress import info, step
from oag.training.pretrain.checkpoints import CHECKPOINT_FILE
from oag.training.pretrain.display import erase_bar
from oag.training.pretrain.job import FAILURE_KEY, JOB_KEY, NODES_KEY, STOPPED, Job
from oag.training.pretrain.settings import parse_address

JOIN_TIMEOUT = timedelta(hours=1)
"""How long nodes wait for each other. The first node listens only after it has trained the vocabulary."""
MALLOC_SETTINGS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
"""Stops glibc from returning each large tensor to the system, which costs page faults in every step."""
STOP_STATUSES = {STOPPED, -signal.SIGTERM, -signal.SIGINT}
"""The exit statuses of a rank that was stopped. A signal kills a rank only before it has set its handlers."""


def run_first_node(job: Job, address: str, log: Location) -> None:
    """Train as the first machine: publish the job, wait for the other machines, and run the local processes.

    Without an address, listen only on loopback.
    """
    host, port = parse_address(address) if address else ("127.0.0.1", 0)
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"pretrain.address: cannot listen at {address}: {error.strerror}") from None
    ip, port = listener.getsockname()
    if job.nodes > 1 and ip_address(ip).is_loopback and host not in ("localhost", ip):
        listener.close()
        raise InputError(f"pretrain.address: {host} is {ip} here, which other nodes cannot reach: use an IP address")
    store = TCPStore(host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    store.set(JOB_KEY, job.to_json())
    if job.nodes > 1:
        with step(f"waiting for the other nodes, which run `oag pretrain --join {address}`"):
            deadline = time.monotonic() + JOIN_TIMEOUT.total_seconds()
            while (joined := store.add(NODES_KEY, 0)) < job.nodes - 1:
                if time.monotonic() > deadline:
                    raise OagError(f"only {joined} of the {job.nodes - 1} other nodes joined within an hour")
                time.sleep(0.2)
    _run_ranks(job, 0, store, log)  # Not within a `step`, whose bar would clash with the one that rank 0 draws.


def join_run(address: str) -> None:
    """Join a training run as a further machine, and train until it ends. The first machine listens at `address`."""
    try:
        host, port = parse_address(address)
    except ValueError as error:
        raise InputError(f"--join: {error}") from None
    with step(f"waiting for the first node at {address}"):
        _await_listener(host, port)
    try:
        store = TCPStore(host, port, timeout=timedelta(minutes=1))
        job = Job.from_json(store.get(JOB_KEY))
        for location in (locate(job.shards), locate(job.work) / CHECKPOINT_FILE):
            if not location.exists():
                raise InputError(f"this node cannot find {location}: every node needs it at the same path")
        if job.on_gpu and torch.cuda.device_count() < job.ranks:
            raise InputError(f"each node needs {job.ranks} GPUs, and this one has {torch.cuda.device_count()}")
        node = store.add(NODES_KEY, 1)
    except DistError as error:
        raise OagError(f"no training run is listening at {address}: {str(error).splitlines()[0]}") from None
    if node >= job.nodes:
        raise InputError(f"the training run at {address} already has its {job.nodes} nodes")
    with step(f"training as node {node + 1} of {job.nodes}"):
        try:
            _run_ranks(job, node, store, locate(job.work) / f"node-{node + 1}.log")
        except OagError as error:
            with suppress(DistError):  # The first node may have failed first.
                store.set(FAILURE_KEY, f"node {node + 1}: {error}")
            raise


def _await_listener(host: str, port: int) -> None:
    """Wait until the first node accepts connections. TCPStore's own retries would fill the terminal with traces."""
    deadline = time.monotonic() + JOIN_TIMEOUT.total_seconds()
    while True:
        try:
            socket.create_connection((host, port), timeout=10).close()
            return
        except socket.gaierror as error:
            raise InputError(f"--join: {host}: {error.strerror}") from None
        except OSError as error:
            if time.monotonic() > deadline:
                raise OagError(f"no training run is listening at {host}:{port}: {error}") from None
            time.sleep(1)


def _environment(job: Job, host: str, port: int) -> dict[str, str]:
    """Return the environment variables that all of this node's ranks share."""
    variables = os.environ | {
        "WORLD_SIZE": str(job.world_size),
        "LOCAL_SIZE": str(job.ranks),
        "MASTER_ADDR": host,
        "MASTER_PORT": str(port),
        "DS_ACCELERATOR": "cuda" if job.on_gpu else "cpu",
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // job.ranks)),
        "TOKENIZERS_PARALLELISM": "false",
    }
    if not job.on_gpu:
        variables |= MALLOC_SETTINGS
    if job.nodes == 1 or ip_address(socket.gethostbyname(host)).is_loopback:
        variables |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "NCCL_SOCKET_IFNAME": "lo"}
    return variables


def _run_ranks(job: Job, node: int, store: TCPStore, log: Location) -> None:
    """Start this machine's training processes, wait for them to end, and save their output to `log`.

    Raise `OagError` if one fails, or `KeyboardInterrupt` if they are stopped. Other machines than the first save the
    output only after a failure.
    """
    host, port, is_stopped = store.host, store.port, False
    failure_store = store if node == 0 else None
    with NamedTemporaryFile("w", prefix="oag-", suffix=".log") as output, ExitStack() as stack:
        user_stderr = os.dup(2)  # Rank 0 shows its progress here. All other output, such as DeepSpeed's, is logged.
        stack.callback(os.close, user_stderr)
        stack.callback(erase_bar)
        command = [sys.executable, "-P", "-u", "-m", "oag.training.pretrain.rank", host, str(port), str(user_stderr)]
        ranks = []
        for local in range(job.ranks):
            env = _environment(job, host, port) | {"RANK": str(node * job.ranks + local), "LOCAL_RANK": str(local)}
            process = Popen(command, env=env, stdin=PIPE, stdout=output, stderr=output, pass_fds=[user_stderr])
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        try:
            statuses = _wait(ranks, failure_store)
        except KeyboardInterrupt:
            erase_bar()
            info("  stopping after this step, with a checkpoint; a second signal stops at once")
            for process in ranks:
                process.terminate()
            statuses, is_stopped = _wait(ranks, failure_store), True
        text = Path(output.name).read_text(errors="replace")
    failed = [status for status in statuses if status and status not in STOP_STATUSES]
    if node == 0 or failed:
        replace_text(log, text)
    if failed:
        raise OagError(f"training failed: {_first_error(text) or f'exit status {failed[0]}'} (see {log})")
    if is_stopped or STOP_STATUSES.intersection(statuses):
        raise KeyboardInterrupt


def _wait(ranks: list[Popen[bytes]], store: TCPStore | None) -> list[int | None]:
    """Wait until all ranks have ended or one has failed, and return their exit statuses.

    The first node also checks `store` for another node's failure, since its GPUs would wait a long time for that node.
    """
    while None in (statuses := [process.poll() for process in ranks]) and set(statuses) <= {0, None, STOPPED}:
        if store is not None and store.check([FAILURE_KEY]):
            raise OagError(store.get(FAILURE_KEY).decode())
        time.sleep(0.1)
    return statuses


def _first_error(log: str) -> str | None:
    """Return the first error in the ranks' log. Later errors are only the other ranks losing contact."""
    if "OutOfMemoryError" in log:
        return "out of memory: lower pretrain.micro_batch_size"
    if re.search(r"^torch\._(?:inductor|dynamo)\.exc\.", log, re.MULTILINE):
        return "the model could not be compiled: set pretrain.compile=never"
    # Match the last line of a traceback. Our own errors are shown without the name of their class.
    match = re.search(r"^(?:oag\.errors\.\w+: (.*)|[\w.]*(?:Error|Exception): .*)", log, re.MULTILINE)
    return (match[1] or match[0]) if match else None
