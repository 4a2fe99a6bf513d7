"""Run independent Spark jobs at the same time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

CONCURRENT_JOBS = 3
T = TypeVar("T")


def run_concurrently(*jobs: Callable[[], T]) -> list[T]:
    """Run independent Spark jobs in threads, and return their results in order.

    This keeps the cores busy while one job is being planned, or is waiting for its slowest task.
    """
    pool = ThreadPoolExecutor(CONCURRENT_JOBS)
    try:
        return list(pool.map(lambda job: job(), jobs))
    finally:
        pool.shutdown(cancel_futures=True)
