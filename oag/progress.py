"""Progress lines, on standard error."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

HEARTBEAT_SECONDS = 30
T = TypeVar("T")


def note(text: str) -> None:
    print(f"{text}\n", end="", file=sys.stderr, flush=True)  # In one write, since steps may run side by side.


def duration(seconds: float) -> str:
    if seconds >= 7_200:
        return f"{seconds / 3_600:,.1f} h"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def size(count: float) -> str:
    return f"{count / 2**20:,.1f} MiB" if count < 2**30 else f"{count / 2**30:,.1f} GiB"


def counted(items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    """Say how far the work has come, if it lasts."""
    started = said = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - said > max(HEARTBEAT_SECONDS / 3, (now - started) / 10):
            left = f" of {total:,}, about {duration((now - started) * (total / done - 1))} left" if total else ""
            note(f"  {what}: {done:,}{left}")
            said = now


@contextmanager
def step(text: str) -> Iterator[None]:
    """Announce one step of a stage, and keep saying so while it lasts."""
    note(f"  {text}")
    started, finished = time.monotonic(), threading.Event()

    def heartbeat() -> None:
        while not finished.wait(max(HEARTBEAT_SECONDS, (time.monotonic() - started) / 4)):
            note(f"  {text} ({duration(time.monotonic() - started)} so far)")

    threading.Thread(target=heartbeat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
