"""Tests of leases for any store. The importing module gives the fixtures `root` (a lake) and `lease_seconds`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from signal import SIGCONT, SIGSTOP
from threading import Barrier

import pytest

from oag.errors import OagError
from oag.graph.lake.leases import Lease

HOLDER = """
import sys
from oag.graph.lake.layout import Lake
from oag.graph.lake.leases import Lease

with Lease(Lake.at(sys.argv[1]).root, "build", float(sys.argv[2])) as lease:
    lease.set_snapshot("may")
    print(flush=True)
    input()
"""


@contextmanager
def holder(root, lease_seconds, temporary=None):
    """Start a process that holds the lease. Given its own `temporary` folder, it seems to be on another host."""
    variables = os.environ | ({"TMPDIR": str(temporary)} if temporary else {})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, str(root), str(lease_seconds)], env=variables, **pipes
    ) as process:
        try:
            assert process.stdout.readline(), process.stderr.read()
            yield process
        finally:
            process.kill()


def test_a_second_writer_is_told_who_holds_the_lake_until_that_one_dies(root, capsys):
    with holder(root, 600) as first:
        message = rf"being written by process {first.pid} on .*, for snapshot may"
        with pytest.raises(OagError, match=message), Lease(root, "build", 600):
            pass
        with Lease(root, "pretrain", 600):
            pass
    with Lease(root, "build", 600):
        assert len(list(root.glob("leases/build/*.claim"))) == 1
    assert "Waiting" not in capsys.readouterr().err
    assert not list(root.glob("leases/*/*"))


def test_a_writer_on_another_host_holds_the_lake_by_renewing(root, tmp_path):
    with holder(root, 1, tmp_path), pytest.raises(OagError, match="for snapshot may"), Lease(root, "build", 600):
        pass


def test_a_silent_writer_is_evicted_and_exits_when_it_wakes(root, lease_seconds, tmp_path):
    with holder(root, lease_seconds, tmp_path) as first:
        first.send_signal(SIGSTOP)
        with Lease(root, "build", lease_seconds) as second:
            first.send_signal(SIGCONT)
            assert first.wait(60) == 1
            assert b"was lost" in first.stderr.read()
            second.confirm()


def test_of_writers_that_start_together_one_wins(root):
    start = Barrier(4)

    def contend(_):
        start.wait()
        try:
            return leases.enter_context(Lease(root, "build", 600))
        except OagError:
            return None

    with ExitStack() as leases, ThreadPoolExecutor(start.parties) as pool:
        assert len(list(filter(None, pool.map(contend, range(start.parties))))) == 1
