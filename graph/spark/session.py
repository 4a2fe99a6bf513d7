"""Start and stop Spark: embedded, on a cluster, or through a Spark Connect server."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession, is_remote

from oag.errors import InputError, OagError
from oag.graph.lake.locations import Location, Remote, remove_tree
from oag.graph.lake.transfers import local_scratch
from oag.graph.settings import SparkSettings
from oag.graph.spark.configuration import (
    REQUIRED,
    SESSION_DEFAULTS,
    choose_master,
    cluster_conf,
    embedded_conf,
    is_embedded,
    site_conf,
    unless_set,
)
from oag.graph.spark.sizing import CORES_KEY, SINGLE_TASK_EDGES_KEY
from oag.graph.spark.stores import check_store_access, s3_conf

BYTES_PER_PARTITION = 64 * 2**20
PARTITIONS_KEY = "spark.sql.shuffle.partitions"
SITE_PARTITIONS_KEY = "spark.oag.sitePartitions"
"""The site's own value of `PARTITIONS_KEY`, or an empty text. It is set once oag has prepared the session."""
ASSUMED_CORES = 8
"""A Spark Connect server does not say how many cores it has."""
CONNECT_TIMEOUT_SECONDS = 20


def start_spark(settings: SparkSettings, scratch: Location, input_bytes: int) -> SparkSession:
    """Start the process's Spark session, or return the running one, with partitions to suit `input_bytes`."""
    local = local_scratch(scratch)
    local.mkdir(parents=True, exist_ok=True)
    spark = _running_session() or _create_session(settings, local, input_bytes)
    if spark.conf.get(SITE_PARTITIONS_KEY, None) is None:
        _prepare_session(spark, local)
    cores = ASSUMED_CORES if is_remote() else spark.sparkContext.defaultParallelism
    needed = max(settings.partitions or cores, input_bytes // BYTES_PER_PARTITION)
    site_partitions = None if settings.partitions else spark.conf.get(SITE_PARTITIONS_KEY)
    spark.conf.set(PARTITIONS_KEY, site_partitions or needed)
    spark.conf.set(CORES_KEY, cores)
    spark.conf.set(SINGLE_TASK_EDGES_KEY, settings.single_task_edges)
    if isinstance(scratch, Remote):
        check_store_access(spark, scratch)
    return spark


def _running_session() -> SparkSession | None:
    """Return the session that any thread of this process has started."""
    try:
        return SparkSession.active()
    except RuntimeError:
        return None


def _create_session(settings: SparkSettings, local: Path, input_bytes: int) -> SparkSession:
    site = site_conf()
    if (master := choose_master(settings, site)).startswith("sc://"):
        return _connect(master)
    if not shutil.which("java") and not Path(os.environ.get("JAVA_HOME", ""), "bin/java").is_file():
        install = "`apt install openjdk-17-jre-headless` or `conda install -c conda-forge openjdk=21`"
        raise InputError(f"Java 17 or 21 is needed: {install}")
    os.environ.pop("SPARK_REMOTE", None)  # PySpark would prefer it to the master that was asked for.
    if is_embedded(master):
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
        conf = embedded_conf(settings, site, local, input_bytes)
    else:
        conf = cluster_conf(settings, site)
    return SparkSession.builder.config(map={**unless_set(s3_conf(), site), **conf}).getOrCreate()


def _connect(url: str) -> SparkSession:
    """Open a session on a Spark Connect server. By itself, the client would retry a wrong address for ten minutes."""
    import grpc
    import grpc_status  # noqa: F401
    import zstandard  # noqa: F401
    from pyspark.sql.connect.client import DefaultChannelBuilder

    address = DefaultChannelBuilder(url)
    try:
        with address.toChannel() as channel:
            grpc.channel_ready_future(channel).result(CONNECT_TIMEOUT_SECONDS)
    except grpc.FutureTimeoutError:
        raise OagError(f"no Spark Connect server answers at {address.endpoint}") from None  # The URL may hold a token.
    return SparkSession.builder.remote(url).getOrCreate()


def _prepare_session(spark: SparkSession, local: Path) -> None:
    """Set what the results depend on, and send oag's code to the executors unless they are on this machine."""
    defaults = {key: value for key, value in SESSION_DEFAULTS.items() if spark.conf.get(key, None) is None}
    for key, value in (defaults | REQUIRED).items():
        if spark.conf.get(key) != value:  # Spark warns when a deprecated key is set, even to its default.
            spark.conf.set(key, value)
    if is_remote() or not is_embedded(str(spark.conf.get("spark.master"))):
        spark.addArtifacts(str(_zip_package(local)), pyfile=True)
    spark.conf.set(SITE_PARTITIONS_KEY, spark.conf.get(PARTITIONS_KEY, None) or "")


def stop_spark(scratch: Location) -> None:
    """Stop embedded Spark if it was started with this `scratch` folder, and delete its temporary files."""
    spark, local = _running_session(), local_scratch(scratch).resolve()
    if spark and not is_remote() and (folder := Path(SparkFiles.getRootDirectory()).parent).is_relative_to(local):
        spark.stop()
        remove_tree(folder)


def _zip_package(folder: Path) -> Path:
    """Zip oag's code and fitted models for the executors, so that they need only its dependencies installed."""
    package = Path(__file__).parents[2]
    with zipfile.ZipFile(zip_file := folder / f"oag-{os.getpid()}.zip", "w", strict_timestamps=False) as archive:
        for parent, _, names in os.walk(package, followlinks=True):  # In a checkout, subpackages are symbolic links.
            for file in (Path(parent, name) for name in names if name.endswith((".py", ".json"))):
                archive.write(file, file.relative_to(package.parent))
    return zip_file
