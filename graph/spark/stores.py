"""Let Spark, which has its own clients and settings, reach a lake in an object store."""

import re
from uuid import uuid4

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from oag.errors import InputError, OagError
from oag.graph.lake.locations import Remote, replace_text
from oag.graph.lake.stores import s3_endpoint, s3_region
from oag.graph.spark.files import spark_uri


def s3_conf() -> dict[str, str]:
    """Return the settings that make Hadoop's S3 client, and pyarrow on the executors, use the driver's S3 server."""
    conf = {}
    if endpoint := s3_endpoint():
        conf["spark.hadoop.fs.s3a.endpoint"] = conf["spark.executorEnv.AWS_ENDPOINT_URL"] = endpoint
        conf["spark.hadoop.fs.s3a.path.style.access"] = "true"
    if region := s3_region():
        conf["spark.hadoop.fs.s3a.endpoint.region"] = conf["spark.executorEnv.AWS_REGION"] = region
    return conf


def check_store_access(spark: SparkSession, scratch: Remote) -> None:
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
