"""`oag pretrain` on a folder of shards, in this process or in another that can be stopped."""

import json
import subprocess
import sys
import time

from safetensors.torch import load_file

from oag.training.pretrain.checkpoints import FILE, Checkpoint
from tests.lakes import cli

RECIPE = {"steps": 24, "text_share": 0.3, "similarity_steps": 4, "batch_size": 15, "learning_rate": 1e-3}
"""All four phases, and more than one epoch."""


def arguments(shards, out, **settings):
    """On the CPU unless the settings say otherwise, since only there can several ranks share one device."""
    flags = [f"--set=pretrain.{name}={value}" for name, value in ({"device": "cpu"} | RECIPE | settings).items()]
    return ["pretrain", f"--shards={shards}", f"--out={out}", *flags]


def trained(shards, out, **settings):
    outcome = cli(*arguments(shards, out, **settings))
    assert outcome.status == 0, outcome.err
    return out


def started(*command):
    return subprocess.Popen(
        [sys.executable, "-m", "oag", *command], stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def saved_step(out):
    return Checkpoint.read(out / "_unfinished").progress.step if (out / "_unfinished" / FILE).exists() else 0


def await_step(process, out, step):
    while saved_step(out) < step:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def distance(one, other):
    """The largest difference in any parameter."""
    ours, theirs = (load_file(folder / "model.safetensors") for folder in (one, other))
    assert (ours.keys(), manifest(one)["tokens"]) == (theirs.keys(), manifest(other)["tokens"])
    return max((ours[name] - theirs[name]).abs().max().item() for name in ours)
