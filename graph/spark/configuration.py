"""Choose Spark's configuration.

oag's own settings come first, then the *site's* (those of `spark-submit`, `spark-defaults.conf` or a Spark Connect
server), and last the defaults here. Only `REQUIRED` and `_LOOPBACK` override the site's.
"""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from pyspark import SparkConf, SparkContext

from oag.graph.settings import SparkSettings
from oag.graph.spark.machine import CLUSTER_HEAP, GIB, PYTHON_MEMORY_PER_CORE, parse_memory, this_machine

Conf = dict[str, str]

REQUIRED = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.enforceReservedKeywords": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.parquet.writeLegacyFormat": "false",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.execution.replaceHashWithSortAgg": "false",  # In Spark 4.1, it loses the FILTER of an aggregate.
}
"""The settings that the results depend on. They apply to oag's session alone."""
SESSION_DEFAULTS = {
    # Under any lower limit in bytes, Spark measures the batch after each row, which takes longer than filling it.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "2000",
}
"""The defaults that can also be set in a session that is already running."""
MALLOC_ENV = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**28)}
"""Makes a Python worker keep the memory that it frees. Otherwise it spends much of each batch in page faults."""
SMALL_INPUT_BYTES = 2**29
"""With less input than this, a run is too short to gain from the JVM's optimising compiler."""
_QUIET_LOG = f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"
_UNCHECKED_ARROW = ("-Darrow.enable_unsafe_memory_access=true", "-Darrow.enable_null_check_for_get=false")
_OPTIMISE_ONLY_HOT_CODE = (
    "-XX:Tier4InvocationThreshold=250000",
    "-XX:Tier4MinInvocationThreshold=30000",
    "-XX:Tier4CompileThreshold=750000",
    "-XX:Tier4BackEdgeThreshold=400000",
)
"""Far above the JVM's defaults, so that it spends its optimising compiler on rows and not on Spark's planner."""
_COMMON_DEFAULTS = {
    "spark.app.name": "oag",
    "spark.ui.showConsoleProgress": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    **{f"spark.executorEnv.{name}": value for name, value in MALLOC_ENV.items()},
}
_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
"""A site's addresses are for its cluster. Nothing outside this machine needs to reach embedded Spark."""
_EMBEDDED_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.python.unix.domain.socket.enabled": "true",  # Over TCP, each task waits for a delayed ACK.
    "spark.python.daemon.module": "oag.graph.spark.worker",
    "spark.cleaner.periodicGC.interval": "60s",  # Shuffle files are deleted only by a garbage collection.
    # Planning and compiling compete with the tasks for the cores.
    "spark.sql.maxPlanStringLength": "1024",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
    "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "64m",
    # Shuffle files stay on this machine, and are written once.
    "spark.shuffle.sort.bypassMergeThreshold": "0",
    "spark.shuffle.checksum.enabled": "false",
    "spark.shuffle.file.buffer": "128k",
    "spark.io.compression.lz4.blockSize": "128k",
    "spark.buffer.size": str(2**20),
}


def site_conf() -> Conf:
    """Return what `spark-submit` was given if it started this process, and otherwise `spark-defaults.conf`."""
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        SparkContext._ensure_initialized()
        return dict(SparkConf().getAll())
    folder = os.environ.get("SPARK_CONF_DIR") or ("SPARK_HOME" in os.environ and Path(os.environ["SPARK_HOME"], "conf"))
    if not folder or not (file := Path(folder, "spark-defaults.conf")).exists():
        return {}
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*?)[ \t]*$", file.read_text("utf-8", "replace"), re.M))


def choose_master(settings: SparkSettings, site: Mapping[str, str]) -> str:
    """Return where Spark runs: where oag's setting says, or else the site's, or else on this machine."""
    remote = os.environ.get("SPARK_REMOTE") or site.get("spark.remote")
    return settings.master or remote or site.get("spark.master") or "local[*]"


def is_embedded(master: str) -> bool:
    """Return whether Spark runs in one JVM on this machine."""
    return master == "local" or master.startswith("local[")


def embedded_conf(settings: SparkSettings, site: Mapping[str, str], scratch: Path, input_bytes: int) -> Conf:
    """Return what to add to the site's configuration for embedded Spark. It listens only on loopback."""
    machine, heap = this_machine(), settings.memory or site.get("spark.driver.memory", "")
    master = choose_master(settings, site)
    cores = machine.spark_cores(master, heap)
    jvm_options = [_QUIET_LOG, *_UNCHECKED_ARROW, *["-XX:+UseTransparentHugePages"] * (sys.platform == "linux")]
    if input_bytes < SMALL_INPUT_BYTES:
        jvm_options += ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=256m"]
    else:
        jvm_options += ["-XX:+UseParallelGC", "-XX:ReservedCodeCacheSize=512m", "-XX:-DontCompileHugeMethods"]
        jvm_options += _OPTIMISE_ONLY_HOT_CODE
    defaults = {"spark.local.dir": str(scratch), "spark.driver.extraJavaOptions": " ".join(jvm_options)}
    chosen = {"spark.master": master.replace("*", str(cores)), "spark.driver.memory": heap or machine.spark_heap(cores)}
    return unless_set(_COMMON_DEFAULTS | _EMBEDDED_DEFAULTS | defaults, site) | chosen | _LOOPBACK


def cluster_conf(settings: SparkSettings, site: Mapping[str, str]) -> Conf:
    """Return what to add to the site's configuration for a cluster. Containers get room for their Python workers."""
    cores = int(site.get("spark.executor.cores", 1))
    defaults = _COMMON_DEFAULTS | {
        "spark.driver.memory": CLUSTER_HEAP,
        "spark.driver.extraJavaOptions": _QUIET_LOG,
        "spark.executor.memory": f"{max(parse_memory(CLUSTER_HEAP) // GIB, cores)}g",
        "spark.executor.minMemoryOverhead": f"{cores * PYTHON_MEMORY_PER_CORE // GIB + 1}g",  # The JVM needs some too.
    }
    chosen = dict.fromkeys(("spark.driver.memory", "spark.executor.memory") if settings.memory else (), settings.memory)
    return unless_set(defaults, site) | chosen | {"spark.master": choose_master(settings, site)}


def unless_set(defaults: Mapping[str, str], site: Mapping[str, str]) -> Conf:
    """Return the defaults for which the site has no value of its own."""
    return {key: value for key, value in defaults.items() if key not in site}
