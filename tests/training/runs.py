"""Helpers that run `oag pretrain` on a folder of shards, in this process or in a subprocess that can be stopped."""

import json
import subprocess
import sys
import time

from safetensors.torch import load_file

from oag.training.pretrain.checkpoints import CHECKPOINT_FILE, Checkpoint
from tests.lakes import cli

RECIPE = {
    "preset": "tiny",
    "steps": 24,
    "text_share": 0.3,
    "similarity_steps": 4,
    "batch_size": 15,
    "learning_rate": 1e-3,
}
"""A run that has all four phases, and more than one epoch."""
ADAPTER_RECIPE = {"steps": 28, "batch_size": 48}


def arguments(shards, out, **settings):
    """Return the command line. It uses the CPU by default, since only there can several ranks share one device."""
    recipe = ADAPTER_RECIPE if settings.get("preset") == "auto" else RECIPE
    flags = [f"--set=pretrain.{name}={value}" for name, value in ({"device": "cpu"} | recipe | settings).items()]
    return ["pretrain", f"--shards={shards}", f"--out={out}", *flags]


def trained(shards, out, **settings):
    """Train a model to the end, and return its folder."""
    outcome = cli(*arguments(shards, out, **settings))
    assert outcome.status == 0, outcome.err
    return out


def start_oag(*command):
    """Start an `oag` command in a subprocess."""
    program = [sys.executable, "-m", "oag"]
    return subprocess.Popen([*program, *command], stderr=subprocess.PIPE, text=True, start_new_session=True)


def saved_step(out):
    """Return the step of an unfinished run's checkpoint, or 0 if it has none yet."""
    return Checkpoint.read(out / "_unfinished").progress.step if (out / "_unfinished" / CHECKPOINT_FILE).exists() else 0


def await_step(process, out, step):
    """Wait until the run has saved a checkpoint at this step or a later one."""
    while saved_step(out) < step:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def distance(first, second):
    """Return the largest difference between two models' parameters."""
    left, right = (load_file(folder / "model.safetensors") for folder in (first, second))
    assert (left.keys(), manifest(first)["tokens"]) == (right.keys(), manifest(second)["tokens"])
    return max((left[name] - right[name]).abs().max().item() for name in left)
