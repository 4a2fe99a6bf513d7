"""A second month's run is killed, runs out of disk, or races another. Published data survives, and a rerun recovers."""

import os
import shutil
import signal
import subprocess
import sys
import time
from random import Random
from typing import NamedTuple

import pytest

from oag.cli.run import STAGE_NAMES
from oag.graph.lake.layout import Lake
from oag.graph.lake.models import current_model
from oag.graph.schema.tables import TABLES
from tests.graph.shards.shard_filter import written_rows
from tests.lakes import ONE_SET, cli, query, source_flags
from tests.releases import SMALL, unpack_release

pytestmark = pytest.mark.acceptance
KILLS = dict(zip(STAGE_NAMES, (2, 3, 3, 2, 4, 2, 2, 2), strict=True))
LATER_STEPS = {"link": "linking people", "merge": "writing the tables", "pretrain": "training with DeepSpeed"}
"""For each long stage, the progress line that the test waits for before it fills the disk."""


class Unbroken(NamedTuple):
    home: object
    """A folder with the `lake` of an uninterrupted run, and a copy of the lake from before each stage."""
    seconds: dict


def arguments(home, lake, until):
    return [
        "run",
        f"--lake={lake}",
        "--snapshot=june",
        f"--until={until}",
        *source_flags(home / "june"),
        *SMALL,
        *ONE_SET,
    ]


def started(home, lake, until):
    command = [sys.executable, "-m", "oag", *arguments(home, lake, until)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def reach(process, stage):
    assert any(line.endswith(f"] {stage}\n") for line in process.stderr)


def tables(lake, name):
    return {table: query(lake, f"FROM {table} ORDER BY ALL", name) for table in TABLES}


@pytest.fixture(scope="module")
def uninterrupted(spark, tmp_path_factory):
    home, seconds = unpack_release(tmp_path_factory.mktemp("uninterrupted")), {}
    for stage in STAGE_NAMES:
        # The last stage's JVM may still be removing its files.
        shutil.copytree(home / "lake", home / stage, ignore=shutil.ignore_patterns("spark"))
        with started(home, home / "lake", stage) as process:
            reach(process, stage)
            begun = time.monotonic()
            assert any("done in" in line for line in process.stderr)
            seconds[stage] = time.monotonic() - begun
            assert process.wait() == 0
    return Unbroken(home, seconds)


def assert_intact(lake, uninterrupted):
    outcome = cli("verify", "--all", "--lake", lake)
    assert outcome.status == 0, outcome.out
    name = Lake.at(lake).published().name
    assert tables(lake, name) == tables(uninterrupted.home / "lake", name)


def assert_recovers(lake, uninterrupted, until):
    outcome = cli(*arguments(uninterrupted.home, lake, until))
    assert outcome.status == 0, outcome.err
    assert_intact(lake, uninterrupted)
    assert (Lake.at(lake).current(), written_rows(lake)) == ("june", written_rows(uninterrupted.home / "lake"))
    if until in ("pretrain", "benchmarks"):
        ours, theirs = (current_model(Lake.at(one)) for one in (lake, uninterrupted.home / "lake"))
        assert (ours["model"], ours["validation_loss"]) == (theirs["model"], pytest.approx(theirs["validation_loss"]))


@pytest.mark.parametrize(("stage", "point"), [(stage, point) for stage in KILLS for point in range(KILLS[stage])])
def test_a_run_that_is_killed(uninterrupted, tmp_path, stage, point):
    """In every second case the child processes survive, as when the kernel kills one process for its memory."""
    delay = uninterrupted.seconds[stage] * (point + Random(f"{stage} {point}").random()) / KILLS[stage]
    lake, until = tmp_path / "lake", max(stage, "shards", key=STAGE_NAMES.index)
    while True:
        shutil.rmtree(lake, ignore_errors=True)
        shutil.copytree(uninterrupted.home / stage, lake)
        with started(uninterrupted.home, lake, until) as process:
            reach(process, stage)
            time.sleep(delay)
            (os.killpg if point % 2 else os.kill)(process.pid, signal.SIGKILL)
        if not (lake / "work/june" / f"{stage}.json").exists():
            break
        delay *= 0.7  # This time the stage was quicker.
    assert process.returncode == -signal.SIGKILL
    assert_intact(lake, uninterrupted)
    assert_recovers(lake, uninterrupted, until)


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted")
    yield tmp_path
    subprocess.run(["umount", "-l", tmp_path], check=True)


def test_a_disk_that_fills_in_each_stage(uninterrupted, small_disk):
    lake, ballast = shutil.copytree(uninterrupted.home / "ingest", small_disk / "lake"), small_disk / "ballast"
    for stage in STAGE_NAMES:
        with started(uninterrupted.home, lake, stage) as process, ballast.open("wb", buffering=0) as file:
            reach(process, stage)
            if stage in LATER_STEPS:
                assert any(LATER_STEPS[stage] in line for line in process.stderr)
            process.send_signal(signal.SIGSTOP)  # A short stage would be over before the disk is full.
            while process.poll() is None:  # Whatever the run frees is taken again.
                try:
                    file.write(bytes(2**24))
                except OSError:
                    process.send_signal(signal.SIGCONT)
                    time.sleep(0.005)
            said = process.stderr.read()
        assert (process.returncode in (1, 2), "Traceback" in said) == (True, False), said
        assert "disk is full" in said.splitlines()[-1] or "free, and these dumps need" in said, said
        assert_intact(lake, uninterrupted)
        if stage == "benchmarks":
            assert cli("gc", "--lake", lake).status == 0
        ballast.unlink()
        assert cli(*arguments(uninterrupted.home, lake, stage)).status == 0
    assert_recovers(lake, uninterrupted, "benchmarks")


def test_two_writers_at_once(uninterrupted, tmp_path):
    lake = shutil.copytree(uninterrupted.home / "merge", tmp_path / "lake")
    with started(uninterrupted.home, lake, "publish") as one, started(uninterrupted.home, lake, "publish") as other:
        while None in (one.poll(), other.poll()):
            assert_intact(lake, uninterrupted)
            time.sleep(3)
        winner, loser = sorted((one, other), key=lambda process: process.returncode)
        assert (winner.returncode, loser.returncode) == (0, 1)
        assert f"being written by process {winner.pid} " in loser.stderr.read()
    assert_recovers(lake, uninterrupted, "shards")
