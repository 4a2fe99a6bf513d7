"""A lake as the first release stored it.

`fixtures/format-1.tar.xz` holds `lake`, with the snapshot `may` and its shards, model and benchmark; the synthetic
dumps `may` and `june`; and `answers.json`, which is what that release read from the lake. The model is 32 wide, to
keep the file small. It is never made again: a later format gets a file of its own.
"""

import tarfile
from pathlib import Path

SMALL = ("--set=pretrain.steps=30", "--set=benchmarks.min_papers=3")
"""The settings that it was built with."""


def unpack_release(folder):
    with tarfile.open(Path(__file__).with_name("fixtures") / "format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
