"""Starting Spark, and moving declared tables between it and Parquet."""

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
from oag.graph.lake.locations import Location, Remote, reader, remove_tree, replace_text
from oag.graph.lake.stores import s3_endpoint, s3_region
from oag.graph.lake.transfers import on_disk
from oag.graph.schema.declaration import Table
from oag.graph.settings import SparkSettings

BYTES_PER_PARTITION = 64 * 2**20
PARTITIONS = "spark.oag.partitions"
"""What the user set, or 0."""
SMALL_INPUT_BYTES = 2 * 2**30
"""Below this, a run is over before the JVM's optimising compiler has paid for itself."""
KEEP_MEMORY = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
"""A Python worker that hands its memory back after each piece spends much of the next one in page faults."""
CONCURRENT_JOBS = 3
FOOTERS_AT_ONCE = 16
T = TypeVar("T")


def start(settings: SparkSettings, scratch: Location, input_bytes: int) -> SparkSession:
    """The process's Spark session, sized for the input. Embedded Spark listens on loopback only."""
    if not shutil.which("java") and not Path(os.environ.get("JAVA_HOME", ""), "bin/java").is_file():
        raise InputError(
            "Java 17 or 21 is needed: `apt install openjdk-17-jre-headless` "
            "or `conda install -c conda-forge openjdk=21`"
        )
    jvm = [f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"]
    if input_bytes < SMALL_INPUT_BYTES:
        jvm += ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=256m"]
    else:
        jvm += ["-XX:+UseParallelGC", "-XX:ReservedCodeCacheSize=512m", "-XX:-DontCompileHugeMethods"]
    jvm += ["-XX:+UseTransparentHugePages"] * (sys.platform == "linux")
    conf = {
        "spark.driver.memory": settings.memory,
        "spark.executor.memory": settings.memory,
        "spark.driver.extraJavaOptions": " ".join(jvm),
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
        "spark.cleaner.periodicGC.interval": "20s",  # A shuffle's files are deleted only once it is collected.
        **{f"spark.executorEnv.{name}": value for name, value in KEEP_MEMORY.items()},
        "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
        "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",  # Leaves no .crc files.
    }
    local = on_disk(scratch)
    local.mkdir(parents=True, exist_ok=True)
    conf |= _store_settings()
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
        if is_new and is_embedded:  # The Python workers take as long to start as the session does.
            context = SparkContext.getOrCreate(SparkConf().setAll(list(conf.items())))
            pool.submit(context.parallelize(range(context.defaultParallelism)).foreach, _load_flows)
        spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
    if is_new and not is_embedded:
        spark.sparkContext.addPyFile(str(_packed_code(local)))
    if isinstance(scratch, Remote):
        _check_reach(spark, scratch)
    partitions = max(spark.sparkContext.defaultParallelism, input_bytes // BYTES_PER_PARTITION)
    spark.conf.set("spark.sql.shuffle.partitions", settings.partitions or partitions)
    spark.conf.set(PARTITIONS, settings.partitions)
    return spark


def _load_flows(_: int) -> None:
    import_module("oag.graph.flows.files")


def stop(scratch: Location) -> None:
    """End the session if it was started on `scratch`, and leave none of its files."""
    spark, local = SparkSession.getActiveSession(), on_disk(scratch).resolve()
    if spark and (own := Path(SparkFiles.getRootDirectory()).parent).is_relative_to(local):
        spark.stop()
        remove_tree(own)


def _store_settings() -> dict[str, str]:
    """Send Hadoop's S3 client, and the executors' pyarrow, to the server that our own pyarrow uses."""
    conf = {}
    if endpoint := s3_endpoint():
        conf["spark.hadoop.fs.s3a.endpoint"] = conf["spark.executorEnv.AWS_ENDPOINT_URL"] = endpoint
        conf["spark.hadoop.fs.s3a.path.style.access"] = "true"
    if region := s3_region():
        conf["spark.hadoop.fs.s3a.endpoint.region"] = conf["spark.executorEnv.AWS_REGION"] = region
    return conf


def _check_reach(spark: SparkSession, scratch: Remote) -> None:
    """Spark has a client and settings of its own, so it must show that it sees a file that we wrote."""
    jvm, context = spark._jvm, spark.sparkContext._jsc
    assert jvm is not None
    probe, store = scratch / f"probe-{uuid4().hex}", f"{scratch.scheme}://{scratch.host}"
    replace_text(probe, "")
    try:
        path = jvm.org.apache.hadoop.fs.Path(location(probe))
        if not path.getFileSystem(context.hadoopConfiguration()).exists(path):
            raise InputError(f"Spark does not see the files that are in {store}: check its Hadoop settings")
    except (Py4JJavaError, PySparkException) as error:
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        if scratch.scheme == "s3" and re.search("ClassNotFound|NoClassDefFound|UnsupportedFileSystem", cause):
            jar = f"org.apache.hadoop:hadoop-aws:{jvm.org.apache.hadoop.util.VersionInfo.getVersion()}"
            raise InputError(
                f"Spark has no S3 client: put `spark.jars.packages {jar}` in spark-defaults.conf"
            ) from None
        raise OagError(f"Spark cannot reach {store}: {cause[:300]}") from None
    finally:
        probe.unlink(missing_ok=True)


def _packed_code(folder: Path) -> Path:
    """Executors run the driver's own code, so they need only its dependencies installed."""
    package = Path(__file__).parents[1]
    with zipfile.ZipFile(packed := folder / f"oag-{os.getpid()}.zip", "w", strict_timestamps=False) as archive:
        for parent, _, names in os.walk(package, followlinks=True):  # In a checkout, subpackages are symbolic links.
            for file in (Path(parent, name) for name in names if name.endswith(".py")):
                archive.write(file, file.relative_to(package.parent))
    return packed


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema)


def no_rows(spark: SparkSession, columns: pa.Schema | Sequence[tuple[str, pa.DataType]]) -> DataFrame:
    """Empty in a way that the optimiser sees, so that a join with it costs nothing."""
    return spark.createDataFrame(pa.schema(columns).empty_table(), spark_schema(pa.schema(columns))).limit(0)


def conform(frame: DataFrame, table: Table) -> DataFrame:
    """Exactly the declared columns, in their order and types."""
    return frame.select([F.col(field.name).cast(field.dataType) for field in spark_schema(table.arrow)])


def location(folder: Location) -> str:
    """With its scheme, since a cluster's default file system may be HDFS. Hadoop's client for S3 is called s3a."""
    if isinstance(folder, Remote):
        return re.sub("^s3:", "s3a:", str(folder))
    return f"file:{folder.absolute()}"


def pattern(folder: Location) -> str:
    """Spark writes to a path, but reads from a glob."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", location(folder))


def read(spark: SparkSession, table: Table, *folders: Location) -> DataFrame:
    return spark.read.schema(spark_schema(table.arrow)).parquet(*map(pattern, folders))


def write(frame: DataFrame, table: Table, folder: Location, group_bytes: int = 128 * 2**20) -> int:
    """Replace the folder with the frame, as declared, and return its number of rows."""
    conform(frame, table).write.mode("overwrite").option("parquet.block.size", group_bytes).parquet(location(folder))
    return count_rows(folder)


def keep(frame: DataFrame, folder: Location) -> DataFrame:
    """Compute a frame once, into Parquet, and read it back with no lineage and a known size."""
    frame.write.mode("overwrite").option("parquet.enable.dictionary", False).parquet(location(folder))
    return frame.sparkSession.read.schema(frame.schema).parquet(pattern(folder))


def footer(file: Location) -> pq.FileMetaData:
    with reader(file) as content:
        return pq.read_metadata(content)


def count_rows(folder: Location) -> int:
    with ThreadPoolExecutor(FOOTERS_AT_ONCE) as pool:
        return sum(pool.map(lambda file: int(footer(file).num_rows), folder.rglob("*.parquet")))


def together(*jobs: Callable[[], T]) -> list[T]:
    """Run independent jobs side by side, so that no core idles while one is planned or waits for a straggler."""
    pool = ThreadPoolExecutor(CONCURRENT_JOBS)
    try:
        return list(pool.map(lambda job: job(), jobs))
    finally:
        pool.shutdown(cancel_futures=True)
