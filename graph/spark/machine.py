"""Fit embedded Spark's cores and heap to the machine or container that it runs in. Nothing here needs Spark."""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

GIB = 2**30
PYTHON_MEMORY_PER_CORE = GIB
"""What the Python workers of one running task need, outside the JVM's heap."""
MIN_HEAP, USUAL_HEAP, MIN_HEAP_PER_CORE = GIB, 4 * GIB, GIB // 2
CLUSTER_HEAP = "4g"
USABLE_SHARE = 0.8
"""The rest of the memory is left for the driver's Python, the JVM's own needs and the system."""
CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Machine:
    """The bytes of memory and the cores that this process may use."""

    memory: int
    cores: int

    def spark_cores(self, master: str, heap: str = "") -> int:
        """Return the number of tasks to run at once: those of `local[N]`, or else as many as the memory allows."""
        if stated := re.fullmatch(r"local(?:\[([1-9]\d*)(?:, *\d+)?\])?", master):
            return int(stated[1] or 1)
        free = USABLE_SHARE * self.memory - (parse_memory(heap) if heap else 0)
        per_core = PYTHON_MEMORY_PER_CORE + (0 if heap else MIN_HEAP_PER_CORE)
        return max(1, min(self.cores, int(free // per_core)))

    def spark_heap(self, cores: int) -> str:
        """Return the heap for embedded Spark on this many cores, as a size such as `4g`."""
        free = USABLE_SHARE * self.memory - cores * PYTHON_MEMORY_PER_CORE
        return f"{int(max(MIN_HEAP, min(free, max(USUAL_HEAP, cores * GIB))) // GIB)}g"


def this_machine() -> Machine:
    """Measure the machine, within a container's limits. Where there is none, its file is absent or has no number."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            memory = min(memory, int((CGROUP / name).read_text()))
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (CGROUP / name).read_text().split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return Machine(memory, cores)


def parse_memory(size: str) -> int:
    """Return the bytes in a JVM size such as `8g`. As in Spark, a bare number is in MiB."""
    number, unit = re.findall(r"(\d+)([kmgt]?)", size.lower())[0]
    return int(number) * 1024 ** (1 + "kmgt".index(unit or "m"))
