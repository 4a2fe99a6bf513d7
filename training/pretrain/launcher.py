"""Starting a node's ranks, and waiting for them. The ranks of all nodes meet in a store that the first node keeps."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

import torch
from torch.distributed import DistError, TCPStore

from oag.errors import InputError, OagError
from oag.graph.lake.locations import Location, locate, replace_text
from oag.progress import note, step
from oag.training.pretrain.checkpoints import FILE
from oag.training.pretrain.job import FAILURE, JOB, NODES, STOPPED, Job
from oag.training.pretrain.settings import host_and_port

JOINING = timedelta(hours=1)
"""The first node listens only once it has fitted the vocabulary."""
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
"""Otherwise glibc gives each large tensor back to the system, and the next step pays for every page again."""
STOPS = {STOPPED, -signal.SIGTERM, -signal.SIGINT}
"""A signal itself ends a rank only if it comes before the rank has begun."""


def lead(job: Job, address: str, log: Location) -> None:
    """Without an address, nothing listens but on loopback."""
    host, port = host_and_port(address) if address else ("127.0.0.1", 0)
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"pretrain.address: cannot listen at {address}: {error.strerror}") from None
    bound, port = listener.getsockname()
    if job.nodes > 1 and ip_address(bound).is_loopback and host not in ("localhost", bound):
        listener.close()
        raise InputError(
            f"pretrain.address: here {host} is {bound}, which no other node can reach: give its IP address"
        )
    store = TCPStore(host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    store.set(JOB, job.to_json())
    if job.nodes > 1:
        with step(f"waiting for the other nodes, which run `oag pretrain --join {address}`"):
            deadline = time.monotonic() + JOINING.total_seconds()
            while (joined := store.add(NODES, 0)) < job.nodes - 1:
                if time.monotonic() > deadline:
                    raise OagError(f"only {joined} of the {job.nodes - 1} other nodes joined within an hour")
                time.sleep(0.2)
    _run_ranks(job, 0, store, log)


def join(address: str) -> None:
    """Lend this node to the training that another one leads."""
    try:
        host, port = host_and_port(address)
    except ValueError as error:
        raise InputError(f"--join: {error}") from None
    with step(f"waiting for the first node at {address}"):
        _await_listener(host, port)
    try:
        store = TCPStore(host, port, timeout=timedelta(minutes=1))
        job = Job.from_json(store.get(JOB))
        for place in (locate(job.shards), locate(job.work) / FILE):
            if not place.exists():
                raise InputError(f"this node does not see {place}: every node needs it under the same name")
        if job.on_gpu and torch.cuda.device_count() < job.ranks:
            raise InputError(f"each node needs {job.ranks} GPUs, and this one has {torch.cuda.device_count()}")
        node = store.add(NODES, 1)
    except DistError as error:
        raise OagError(f"no training answers at {address}: {str(error).splitlines()[0]}") from None
    if node >= job.nodes:
        raise InputError(f"the training at {address} has its {job.nodes} nodes already")
    with step(f"training as node {node + 1} of {job.nodes}"):
        try:
            _run_ranks(job, node, store, locate(job.work) / f"node-{node + 1}.log")
        except OagError as error:
            with suppress(DistError):  # The first node may have failed first.
                store.set(FAILURE, f"node {node + 1}: {error}")
            raise


def _await_listener(host: str, port: int) -> None:
    """The store's own retries fill the terminal with traces."""
    deadline = time.monotonic() + JOINING.total_seconds()
    while True:
        try:
            socket.create_connection((host, port), timeout=10).close()
            return
        except socket.gaierror as error:
            raise InputError(f"--join: {host}: {error.strerror}") from None
        except OSError as error:
            if time.monotonic() > deadline:
                raise OagError(f"no training answers at {host}:{port}: {error}") from None
            time.sleep(1)


def _environment(job: Job, host: str, port: int) -> dict[str, str]:
    variables = os.environ | {
        "WORLD_SIZE": str(job.world),
        "LOCAL_SIZE": str(job.ranks),
        "MASTER_ADDR": host,
        "MASTER_PORT": str(port),
        "DS_ACCELERATOR": "cuda" if job.on_gpu else "cpu",
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // job.ranks)),
        "TOKENIZERS_PARALLELISM": "false",
    }
    if not job.on_gpu:
        variables |= KEEP_MEMORY
    if job.nodes == 1 or ip_address(socket.gethostbyname(host)).is_loopback:
        variables |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "NCCL_SOCKET_IFNAME": "lo"}
    return variables


def _run_ranks(job: Job, node: int, store: TCPStore, log: Location) -> None:
    host, port, watched, is_stopped = store.host, store.port, None if node else store, False
    with NamedTemporaryFile("w", prefix="oag-", suffix=".log") as output, ExitStack() as stack:
        terminal = os.dup(2)  # DeepSpeed's own chatter goes to the log, and only our lines to the terminal.
        stack.callback(os.close, terminal)
        command, ranks = (
            [sys.executable, "-P", "-u", "-m", "oag.training.pretrain.rank", host, str(port), str(terminal)],
            [],
        )
        for local in range(job.ranks):
            variables = _environment(job, host, port) | {
                "RANK": f"{node * job.ranks + local}",
                "LOCAL_RANK": f"{local}",
            }
            process = subprocess.Popen(
                command, env=variables, stdin=subprocess.PIPE, stdout=output, stderr=output, pass_fds=[terminal]
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        try:
            statuses = _wait(ranks, watched)
        except KeyboardInterrupt:
            note("  stopping after this step, with a checkpoint; a second signal stops at once")
            for process in ranks:
                process.terminate()
            statuses, is_stopped = _wait(ranks, watched), True
        text = Path(output.name).read_text(errors="replace")
    failed = [status for status in statuses if status and status not in STOPS]
    if node == 0 or failed:
        replace_text(log, text)
    if failed:
        raise OagError(f"training failed: {_cause(text) or f'exit status {failed[0]}'} (see {log})")
    if is_stopped or STOPS.intersection(statuses):
        raise KeyboardInterrupt


def _wait(ranks: list["subprocess.Popen[bytes]"], store: TCPStore | None) -> list[int | None]:
    """Until all have ended, or one has failed. GPUs would wait long for a failed node, so its word is looked for."""
    while None in (statuses := [process.poll() for process in ranks]) and set(statuses) <= {0, None, STOPPED}:
        if store is not None and store.check([FAILURE]):
            raise OagError(store.get(FAILURE).decode())
        time.sleep(0.1)
    return statuses


def _cause(log: str) -> str | None:
    """The first failure, since the other ranks then fail for want of that one."""
    if "OutOfMemoryError" in log:
        return "out of memory: lower pretrain.micro_batch_size"
    if re.search(r"^torch\._(?:inductor|dynamo)\.exc\.", log, re.MULTILINE):
        return "the model could not be compiled: set pretrain.compile=never"
    found = re.search(r"^(?:graph\.errors\.\w+: (.*)|[\w.]*(?:Error|Exception): .*)", log, re.MULTILINE)
    return (found[1] or found[0]) if found else None
