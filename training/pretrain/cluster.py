"""Read a node's place in a run from the environment that torchrun or SLURM's srun provides.

oag starts the ranks of each node itself, so it needs one process of the launcher on each node.
"""

import os
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Placement:
    """Where a launcher has put this process."""

    node: int
    nodes: int
    process: int
    """The number of this process on its node. Only process 0 has work to do."""
    address: str
    """The HOST:PORT at which the first node listens. Empty if there is only one node."""


def find_placement() -> Placement | None:
    """Return this process's placement, or None if neither torchrun nor srun started it."""
    env = os.environ
    if "TORCHELASTIC_RUN_ID" in env:
        nodes = int(env["GROUP_WORLD_SIZE"])
        address = f"{env['MASTER_ADDR']}:{int(env['MASTER_PORT']) + 1}"  # torchrun itself listens on MASTER_PORT.
        return Placement(int(env["GROUP_RANK"]), nodes, int(env["LOCAL_RANK"]), address if nodes > 1 else "")
    # The script of `sbatch` also has SLURM's variables, but no step. A shell of `srun --pty` is not a launcher.
    if "SLURM_STEP_NODELIST" in env and "SLURM_PTY_PORT" not in env:
        nodes, port = int(env["SLURM_STEP_NUM_NODES"]), 20_000 + int(env["SLURM_JOB_ID"]) % 10_000
        address = f"{_first_host(env['SLURM_STEP_NODELIST'])}:{port}" if nodes > 1 else ""
        return Placement(int(env["SLURM_NODEID"]), nodes, int(env["SLURM_LOCALID"]), address)
    return None


def _first_host(node_list: str) -> str:
    """Return the first name in a SLURM node list, such as `gpu[03-06],big1`."""
    return re.sub(r"\[(\w+)[^\]]*\]", r"\1", node_list).split(",")[0]
