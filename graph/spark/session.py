"""Start and stop Spark, and read and write DataFrames as Parquet."""

import os
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.sql import SparkSession

from oag.errors import InputError
from oag.graph.lake.locations import Location, Remote, remove_tree
from oag.graph.lake.transfers import local_scratch
from oag.graph.settings import SparkSettings
from oag.graph.spark.sizing import CORES_KEY, SINGLE_TASK_EDGES_KEY
from oag.graph.spark.stores import check_store_access, s3_conf

BYTES_PER_PARTITION = 64 * 2**20
PARTITIONS_KEY = "spark.oag.partitions"
"""The key under which the session's configuration stores the setting `spark.partitions`."""
SMALL_INPUT_BYTES = 2 * 2**30
"""With less input than this, a run is too short to gain from the JVM's optimising compiler."""
MALLOC_ENV = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
"""Makes a Python worker keep the memory that it frees. Otherwise it spends much of each batch in page faults."""


def start_spark(settings: SparkSettings, scratch: Location, input_bytes: int) -> SparkSession:
    """Start the process's Spark session, or return the running one, with partitions to suit `input_bytes`.

    Embedded Spark, which runs on this machine alone, listens only on the loopback interface.
    """
    if not shutil.which("java") and not Path(os.environ.get("JAVA_HOME", ""), "bin/java").is_file():
        install = "`apt install openjdk-17-jre-headless` or `conda install -c conda-forge openjdk=21`"
        raise InputError(f"Java 17 or 21 is needed: {install}")
    conf = _base_conf(settings, input_bytes) | s3_conf()
    local = local_scratch(scratch)
    local.mkdir(parents=True, exist_ok=True)
    is_embedded, is_new = settings.master.startswith("local"), SparkSession.getActiveSession() is None
    if is_embedded:
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
        conf |= {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.local.dir": str(local),
            "spark.python.unix.domain.socket.enabled": "true",  # Over TCP, each task waits for a delayed ACK.
            "spark.python.daemon.module": "oag.graph.spark.worker",
        }
    conf |= {"spark.master": settings.master, "spark.app.name": "oag"}
    with ThreadPoolExecutor(1) as pool:
        if is_new and is_embedded:  # Python workers take as long to start as the session, so start both together.
            context = SparkContext.getOrCreate(SparkConf().setAll(list(conf.items())))
            pool.submit(context.parallelize(range(context.defaultParallelism)).foreach, _warm_up_worker)
        spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
    if is_new and not is_embedded:
        spark.sparkContext.addPyFile(str(_zip_package(local)))
    if isinstance(scratch, Remote):
        check_store_access(spark, scratch)
    partitions = max(spark.sparkContext.defaultParallelism, input_bytes // BYTES_PER_PARTITION)
    spark.conf.set("spark.sql.shuffle.partitions", settings.partitions or partitions)
    spark.conf.set(PARTITIONS_KEY, settings.partitions)
    spark.conf.set(CORES_KEY, spark.sparkContext.defaultParallelism)
    spark.conf.set(SINGLE_TASK_EDGES_KEY, settings.single_task_edges)
    return spark


def _base_conf(settings: SparkSettings, input_bytes: int) -> dict[str, str]:
    """Return the Spark configuration that applies both to embedded Spark and to a cluster."""
    jvm_options = [f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"]
    if input_bytes < SMALL_INPUT_BYTES:
        jvm_options += ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=256m"]
    else:
        jvm_options += ["-XX:+UseParallelGC", "-XX:ReservedCodeCacheSize=512m", "-XX:-DontCompileHugeMethods"]
    jvm_options += ["-XX:+UseTransparentHugePages"] * (sys.platform == "linux")
    return {
        "spark.driver.memory": settings.memory,
        "spark.executor.memory": settings.memory,
        "spark.driver.extraJavaOptions": " ".join(jvm_options),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.compression.codec": "zstd",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
        "spark.sql.maxPlanStringLength": "1024",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "64m",
        "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
        # With Kryo, a shuffle sorts its records as bytes and writes them once.
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryoserializer.buffer.max": "2047m",
        "spark.shuffle.sort.bypassMergeThreshold": "0",
        "spark.io.compression.lz4.blockSize": "128k",
        "spark.shuffle.checksum.enabled": "false",
        "spark.shuffle.file.buffer": "128k",
        "spark.buffer.size": str(2**20),
        "spark.cleaner.periodicGC.interval": "20s",  # Shuffle files are deleted only by a garbage collection.
        **{f"spark.executorEnv.{name}": value for name, value in MALLOC_ENV.items()},
    }


def _warm_up_worker(_: int) -> None:
    """Make a Python worker import the libraries that its first task will need."""
    import_module("oag.graph.spark.kernels")


def stop_spark(scratch: Location) -> None:
    """Stop the session if it was started with this `scratch` folder, and delete its temporary files."""
    spark, local = SparkSession.getActiveSession(), local_scratch(scratch).resolve()
    if spark and (session_folder := Path(SparkFiles.getRootDirectory()).parent).is_relative_to(local):
        spark.stop()
        remove_tree(session_folder)


def _zip_package(folder: Path) -> Path:
    """Zip oag's code and fitted models for the executors, so that they need only its dependencies installed."""
    package = Path(__file__).parents[2]
    with zipfile.ZipFile(zip_file := folder / f"oag-{os.getpid()}.zip", "w", strict_timestamps=False) as archive:
        for parent, _, names in os.walk(package, followlinks=True):  # In a checkout, subpackages are symbolic links.
            for file in (Path(parent, name) for name in names if name.endswith((".py", ".json"))):
                archive.write(file, file.relative_to(package.parent))
    return zip_file
