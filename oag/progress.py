"""Report progress on standard error: as progress bars on a terminal, and as plain log lines elsewhere.

The lines go through the logger `oag`, so a program that uses the Python API can silence or redirect them.
"""

import atexit
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

LOG_INTERVAL_SECONDS = 30
T = TypeVar("T")


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar replaces in order to print lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"{record.getMessage()}\n", end="", file=sys.stderr, flush=True)  # One write: threads share the stream.


_logger = logging.getLogger("oag")
_logger.addHandler(_StderrHandler())
_logger.setLevel(_logger.level or logging.INFO)
_logger.propagate = False
_bars_lock = threading.Lock()


def info(text: str) -> None:
    """Log one line for the user."""
    _logger.info(text)


def format_duration(seconds: float) -> str:
    """Format a duration as `45 s`, `12 min` or `2.5 h`."""
    if seconds >= 7_200:
        return f"{seconds / 3_600:,.1f} h"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, as in `1 file` or `2,500 files`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_size(size: float) -> str:
    """Format a number of bytes as MiB or GiB."""
    return f"{size / 2**20:,.1f} MiB" if size < 2**30 else f"{size / 2**30:,.1f} GiB"


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, and report how many are done. Without a terminal, a loop that ends quickly logs nothing."""
    if _shows_bars():
        with _bar(label, total) as update:
            for done, item in enumerate(items, 1):
                yield item
                update(completed=done, count=f"{done:,} of {total:,}" if total else f"{done:,}")
        return
    started = last_logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - last_logged > max(LOG_INTERVAL_SECONDS / 3, (now - started) / 10):
            left = f" of {total:,}, about {format_duration((now - started) * (total / done - 1))} left" if total else ""
            info(f"  {label}: {done:,}{left}")
            last_logged = now


@contextmanager
def track_bytes(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Report how many of `total` bytes are done. Yield the function that adds to them, which any thread may call."""
    done, lock = 0, threading.Lock()
    started = last_logged = time.monotonic()

    def advance(size: int) -> None:
        nonlocal done, last_logged
        with lock:
            done += size
            count = f"{format_size(max(done, 0))} of {format_size(total)}"
            if update:
                update(completed=done, count=count)
            elif (now := time.monotonic()) - last_logged > max(LOG_INTERVAL_SECONDS, (now - started) / 10):
                left = (
                    f", about {format_duration((now - started) * (total / done - 1))} left" if 0 < done < total else ""
                )
                info(f"  {label}: {count}{left}")
                last_logged = now

    with _bar(label, total) if _shows_bars() else nullcontext() as update:
        yield advance


@contextmanager
def step(text: str) -> Iterator[None]:
    """Log the start of a step whose length is unknown, and show that it is still running until it ends."""
    info(f"  {text}")
    if _shows_bars():
        with _bar(text, None):
            yield
        return
    started, finished = time.monotonic(), threading.Event()

    def log_periodically() -> None:
        """Log the step's elapsed time at growing intervals, until the step ends."""
        while not finished.wait(max(LOG_INTERVAL_SECONDS, (time.monotonic() - started) / 4)):
            info(f"  {text} ({format_duration(time.monotonic() - started)} so far)")

    threading.Thread(target=log_periodically, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _shows_bars() -> bool:
    """Return whether to draw progress bars: standard error is an interactive terminal, and logging is not silenced."""
    return _logger.isEnabledFor(logging.INFO) and sys.stderr.isatty() and _bars().console.is_interactive


@cache
def _bars() -> "Progress":
    """Return the process's one display of progress bars, which concurrent and nested steps share."""
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("  {task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # Output that goes to a file or a pipe must not be sent to the terminal.
    )
    atexit.register(bars.stop)  # Restores the cursor if an exception leaves a loop unfinished.
    return bars


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Show one progress bar, and yield the function that updates it."""
    with _bars_lock:
        bars = _bars()
        task = bars.add_task(description, total=total, count="")
        bars.start()
    try:
        yield partial(bars.update, task)
    finally:
        with _bars_lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
