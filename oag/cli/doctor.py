"""`oag doctor`: check that this machine can run oag."""

import argparse
import os
import platform
import re
import subprocess
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from oag.cli.options import Commands, add_command, add_settings_flags, settings_from_args
from oag.doctor import Check
from oag.errors import OagError
from oag.graph.lake.layout import FORMAT, Lake
from oag.graph.lake.locations import free_disk
from oag.graph.spark.machine import PYTHON_MEMORY_PER_CORE, parse_memory, this_machine
from oag.progress import format_count, format_size

JAVA_VERSIONS = (17, 21)
MIN_FREE_DISK = 2**30


def register(commands: Commands) -> None:
    parser = add_command(commands, "doctor", run, "check versions, Java, memory, disk, GPU and Airflow's time-outs")
    parser.add_argument("--lake", default=".", metavar="DIR", help="the lake to check (default: this folder)")
    add_settings_flags(parser)


def run(args: argparse.Namespace) -> None:
    """Check the packages, Java, memory, disk, GPU and Airflow. Print a line for each check, and fail if any did."""
    from oag.doctor.packages import check_packages
    from oag.doctor.timeouts import check_timeouts

    memory, lake = settings_from_args(args).spark.memory, Lake.at(args.lake)
    checks = [_check_oag(), *check_packages(), _check_java(), _check_memory(memory)]
    checks += [*_check_lake(lake), _check_gpu(), *check_timeouts()]
    for name, passed, detail in checks:
        print(f"{'-' if passed is None else 'ok' if passed else 'PROBLEM':<9}{name:<10}{detail}")
    if failed := dict.fromkeys(name for name, passed, _ in checks if passed is False):
        raise OagError(f"these checks failed: {', '.join(failed)}")


def _check_oag() -> Check:
    """Report the versions of oag, its lake format and Python, as a check that always passes."""
    return "oag", True, f"{version('oag')}, for lakes up to format {FORMAT}, on Python {platform.python_version()}"


def _check_java() -> Check:
    """Check that Java 17 or 21 starts. A problem counts as a failure only if PySpark is installed."""
    program = Path(home, "bin", "java") if (home := os.environ.get("JAVA_HOME")) else "java"
    failure = False if find_spec("pyspark") else None  # Without the extra `build`, Java is optional.
    try:
        output = subprocess.run([program, "-version"], capture_output=True, text=True, timeout=60).stderr
    except (OSError, subprocess.TimeoutExpired):
        return "Java", failure, f"{program} does not start: install Java 17 or 21"
    match = re.search(r'version "((\d+)[^"]*)"', output)
    if match and int(match[2]) in JAVA_VERSIONS:
        return "Java", True, match[1]
    return "Java", failure, f"{match[1] if match else 'an unknown version'}, and Spark needs 17 or 21"


def _check_memory(heap: str) -> Check:
    """Check that the machine has room for Python and for a JVM whose `heap` is a size such as `8g`, or the default."""
    machine = this_machine()
    cores = machine.spark_cores("local[*]", heap)
    heap = heap or machine.spark_heap(cores)
    needed = parse_memory(heap) + cores * PYTHON_MEMORY_PER_CORE
    has = f"{format_size(machine.memory)} and {format_count(machine.cores, 'core')}"
    needs = f"spark.memory={heap} on {format_count(cores, 'core')} needs {format_size(needed)}"
    return "memory", machine.memory >= needed, f"{has}; {needs}"


def _check_lake(lake: Lake) -> Iterator[Check]:
    """Yield checks that a local lake's disk has 1 GiB free, and that any current snapshot is still published."""
    if (free := free_disk(lake.root)) is not None:
        detail = f"{format_size(free)} free at {lake.root}; `oag plan` estimates what a run needs"
        yield "disk", free >= MIN_FREE_DISK, detail
    if lake.current():
        try:
            yield "lake", True, f"snapshot {lake.published().name} is current"
        except OagError as error:
            yield "lake", False, str(error)


def _check_gpu() -> Check:
    """Report the GPUs that torch can use. Having none is not a failure."""
    if find_spec("torch") is None:
        return "GPU", None, "not checked, since torch is not installed"
    import torch

    cards = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    if cards:
        return "GPU", True, ", ".join(f"{card.name} with {format_size(card.total_memory)}" for card in cards)
    return "GPU", None, f"none that torch {torch.__version__} can use, so training runs on the CPU"
