"""Wall time, and the peaks of memory and disk, of whatever this process and its children do meanwhile."""

import threading
import time
from contextlib import contextmanager, suppress
from itertools import count

import psutil

INTERVAL = 2


def tree_memory():
    """Proportional set sizes, so that the pages which forked workers share count once."""
    me, total = psutil.Process(), 0
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.Error):
            info = process.memory_full_info()
            total += getattr(info, "pss", info.rss)
    return total


def folder_size(folder):
    total = 0
    with suppress(OSError):
        for file in folder.rglob("*"):
            with suppress(OSError):
                total += file.stat().st_size
    return total


@contextmanager
def metered(folder=None):
    figures, finished = {"memory": 0, "driver": 0, "disk": 0}, threading.Event()

    def sample():
        for turn in count():
            figures["memory"] = max(figures["memory"], tree_memory())
            figures["driver"] = max(figures["driver"], psutil.Process().memory_info().rss)
            if folder and turn % 5 == 0:
                figures["disk"] = max(figures["disk"], folder_size(folder))
            if finished.wait(INTERVAL):
                return

    sampler, started = threading.Thread(target=sample), time.monotonic()
    sampler.start()
    try:
        yield figures
    finally:
        figures["seconds"] = time.monotonic() - started
        finished.set()
        sampler.join()
