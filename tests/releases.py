"""A lake as the first release, commit 8b17508, stored it.

`fixtures/format-1.tar.xz` holds:

- `lake`, with the snapshot `may`, one correction, and the snapshot's shards, model and benchmark set;
- `classifier` and `vectors`, which that release made with the model;
- the synthetic dumps `may` and `june`;
- `answers.json`, the results that the release itself read from all these.

The model has a hidden size of 32, to keep the file small. Do not regenerate the file with later code: a new format gets
a fixture of its own.
"""

import tarfile
from pathlib import Path

TINY = ("--set=pretrain.preset=tiny", "--set=retrain.promote=always")
"""A model that needs no download, and becomes current although it loses to its baselines."""
SMALL = (*TINY, "--set=pretrain.steps=30", "--set=benchmarks.min_papers=3")
"""The settings that it was built with."""


def unpack_release(folder):
    with tarfile.open(Path(__file__).with_name("fixtures") / "format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
