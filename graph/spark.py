"""Start and stop Spark, and read and write DataFrames as Parquet."""

import os
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from oag.errors import InputError, OagError
from oag.graph.lake.locations import Location, Remote, open_input, remove_tree, replace_text
from oag.graph.lake.stores import s3_endpoint, s3_region
from oag.graph.lake.transfers import local_scratch
from oag.graph.schema.declaration import Table
from oag.graph.settings import SparkSettings

BYTES_PER_PARTITION = 64 * 2**20
PARTITIONS_KEY = "spark.oag.partitions"
"""The key under which the session's configuration stores the setting `spark.partitions`."""
SMALL_INPUT_BYTES = 2 * 2**30
"""With less input than this, a run is too short to gain from the JVM's optimising compiler."""
MALLOC_ENV = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
"""Makes a Python worker keep the memory that it frees. Otherwise it spends much of each batch in page faults."""
CONCURRENT_JOBS = 3
FOOTER_THREADS = 16
T = TypeVar("T")


def start_spark(settings: SparkSettings, scratch: Location, input_bytes: int) -> SparkSession:
    """Start the process's Spark session, or return the running one, with partitions to suit `input_bytes`.

    Embedded Spark, which runs on this machine alone, listens only on the loopback interface.
    """
    if not shutil.which("java") and not Path(os.environ.get("JAVA_HOME", ""), "bin/java").is_file():
        install = "`apt install openjdk-17-jre-headless` or `conda install -c conda-forge openjdk=21`"
        raise InputError(f"Java 17 or 21 is needed: {install}")
    conf = _base_conf(settings, input_bytes) | _s3_conf()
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
            "spark.python.daemon.module": "oag.graph.flows.worker",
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
        _check_store_access(spark, scratch)
    partitions = max(spark.sparkContext.defaultParallelism, input_bytes // BYTES_PER_PARTITION)
    spark.conf.set("spark.sql.shuffle.partitions", settings.partitions or partitions)
    spark.conf.set(PARTITIONS_KEY, settings.partitions)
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
        "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
        "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",  # Leaves no .crc files.
    }


def _warm_up_worker(_: int) -> None:
    """Make a Python worker import the libraries that its first task will need."""
    import_module("oag.graph.flows.files")


def stop_spark(scratch: Location) -> None:
    """Stop the session if it was started with this `scratch` folder, and delete its temporary files."""
    spark, local = SparkSession.getActiveSession(), local_scratch(scratch).resolve()
    if spark and (session_folder := Path(SparkFiles.getRootDirectory()).parent).is_relative_to(local):
        spark.stop()
        remove_tree(session_folder)


def _s3_conf() -> dict[str, str]:
    """Return the settings that make Hadoop's S3 client, and pyarrow on the executors, use the driver's S3 server."""
    conf = {}
    if endpoint := s3_endpoint():
        conf["spark.hadoop.fs.s3a.endpoint"] = conf["spark.executorEnv.AWS_ENDPOINT_URL"] = endpoint
        conf["spark.hadoop.fs.s3a.path.style.access"] = "true"
    if region := s3_region():
        conf["spark.hadoop.fs.s3a.endpoint.region"] = conf["spark.executorEnv.AWS_REGION"] = region
    return conf


def _check_store_access(spark: SparkSession, scratch: Remote) -> None:
    """Check that Spark can see a file that we write to the store, since Spark has its own client and settings."""
    jvm, context = spark._jvm, spark.sparkContext._jsc
    assert jvm is not None
    probe, store = scratch / f"probe-{uuid4().hex}", f"{scratch.scheme}://{scratch.host}"
    replace_text(probe, "")
    try:
        path = jvm.org.apache.hadoop.fs.Path(spark_uri(probe))
        if not path.getFileSystem(context.hadoopConfiguration()).exists(path):
            raise InputError(f"Spark does not see the files that are in {store}: check its Hadoop settings")
    except (Py4JJavaError, PySparkException) as error:
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        if scratch.scheme == "s3" and re.search("ClassNotFound|NoClassDefFound|UnsupportedFileSystem", cause):
            jar = f"org.apache.hadoop:hadoop-aws:{jvm.org.apache.hadoop.util.VersionInfo.getVersion()}"
            advice = f"put `spark.jars.packages {jar}` in spark-defaults.conf"
            raise InputError(f"Spark has no S3 client: {advice}") from None
        raise OagError(f"Spark cannot reach {store}: {cause[:300]}") from None
    finally:
        probe.unlink(missing_ok=True)


def _zip_package(folder: Path) -> Path:
    """Zip oag's code and fitted models for the executors, so that they need only its dependencies installed."""
    package = Path(__file__).parents[1]
    with zipfile.ZipFile(zip_file := folder / f"oag-{os.getpid()}.zip", "w", strict_timestamps=False) as archive:
        for parent, _, names in os.walk(package, followlinks=True):  # In a checkout, subpackages are symbolic links.
            for file in (Path(parent, name) for name in names if name.endswith((".py", ".json"))):
                archive.write(file, file.relative_to(package.parent))
    return zip_file


def spark_schema(schema: pa.Schema) -> StructType:
    """Convert an Arrow schema to a Spark schema."""
    return from_arrow_schema(schema)


def empty_frame(spark: SparkSession, columns: pa.Schema | Sequence[tuple[str, pa.DataType]]) -> DataFrame:
    """Return an empty DataFrame. `limit(0)` tells the optimiser that it is empty, so a join with it costs nothing."""
    return spark.createDataFrame(pa.schema(columns).empty_table(), spark_schema(pa.schema(columns))).limit(0)


def spark_uri(folder: Location) -> str:
    """Return the URI by which Spark writes to the folder.

    A local path gets `file:`, since a cluster's default file system may be HDFS. Hadoop's scheme for S3 is `s3a`.
    """
    if isinstance(folder, Remote):
        return re.sub("^s3:", "s3a:", str(folder))
    return f"file:{folder.absolute()}"


def spark_glob(folder: Location) -> str:
    """Return the URI by which Spark reads the folder. Spark treats it as a glob, so glob characters are escaped."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", spark_uri(folder))


def read_frame(spark: SparkSession, table: Table, *folders: Location) -> DataFrame:
    """Read folders of Parquet files with the table's declared schema."""
    return spark.read.schema(spark_schema(table.arrow)).parquet(*map(spark_glob, folders))


def write_frame(frame: DataFrame, table: Table, folder: Location, group_bytes: int = 128 * 2**20) -> int:
    """Overwrite the folder with the table's declared columns, in their order and types. Return the row count."""
    frame = frame.select([F.col(field.name).cast(field.dataType) for field in spark_schema(table.arrow)])
    frame.write.mode("overwrite").option("parquet.block.size", group_bytes).parquet(spark_uri(folder))
    return count_rows(folder)


def checkpoint_frame(frame: DataFrame, folder: Location) -> DataFrame:
    """Write the frame to Parquet and read it back, so that it is computed once, has no lineage and a known size."""
    frame.write.mode("overwrite").option("parquet.enable.dictionary", False).parquet(spark_uri(folder))
    return frame.sparkSession.read.schema(frame.schema).parquet(spark_glob(folder))


def read_footer(file: Location) -> pq.FileMetaData:
    """Read the metadata of a Parquet file."""
    with open_input(file) as stream:
        return pq.read_metadata(stream)


def count_rows(folder: Location) -> int:
    """Count the rows of all Parquet files under the folder, from their footers and without Spark."""
    with ThreadPoolExecutor(FOOTER_THREADS) as pool:
        return sum(pool.map(lambda file: int(read_footer(file).num_rows), folder.rglob("*.parquet")))


def run_concurrently(*jobs: Callable[[], T]) -> list[T]:
    """Run independent Spark jobs in threads, and return their results in order.

    This keeps the cores busy while one job is being planned, or is waiting for its slowest task.
    """
    pool = ThreadPoolExecutor(CONCURRENT_JOBS)
    try:
        return list(pool.map(lambda job: job(), jobs))
    finally:
        pool.shutdown(cancel_futures=True)
