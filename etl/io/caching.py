"""Spending a bounded amount of memory to save time."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Value = TypeVar("Value")

LONGEST_REMEMBERED = 500
OBJECTS_BETWEEN_COLLECTIONS = 200_000


class Remembered(dict[str, Value]):
    """`remembered[text]` is `read(text)`, for text that repeats. Long text is not kept; when full, it empties."""

    def __init__(self, read: Callable[[Any], Value], size: int) -> None:
        self.read, self.size = read, size

    def __missing__(self, written: str) -> Value:
        value = self.read(written)
        if len(written) <= LONGEST_REMEMBERED:
            if len(self) >= self.size:
                self.clear()
            self[written] = value
        return value


@contextmanager
def seldom_collected() -> Iterator[None]:
    """For making many objects without cycles, which the garbage collector would walk again and again for nothing."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
