"""Two ways to speed up parsing by spending a bounded amount of memory."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Value = TypeVar("Value")

MAX_CACHED_LENGTH = 500
GC_THRESHOLD = 200_000


class TextCache(dict[str, Value]):
    """A cache in which `cache[text]` is `parse(text)`. It skips long texts, and empties itself when it is full."""

    def __init__(self, parse: Callable[[Any], Value], max_size: int) -> None:
        self.parse, self.max_size = parse, max_size

    def __missing__(self, text: str) -> Value:
        """Parse a text that is not cached yet, and cache the result unless the text is long."""
        value = self.parse(text)
        if len(text) <= MAX_CACHED_LENGTH:
            if len(self) >= self.max_size:
                self.clear()
            self[text] = value
        return value


@contextmanager
def infrequent_gc() -> Iterator[None]:
    """Run the garbage collector less often, while creating many objects that have no reference cycles.

    Otherwise the collector scans those objects again and again, and frees nothing.
    """
    previous = gc.get_threshold()
    # Collection is off, or an overlapping caller has raised the threshold and will restore it.
    if not 0 < previous[0] < GC_THRESHOLD:
        yield
        return
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*previous)
