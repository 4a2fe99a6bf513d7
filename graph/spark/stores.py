"""Let Spark, which has its own clients and settings, reach a lake in an object store."""

import re
from uuid import uuid4

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from oag.errors import InputError, OagError
from oag.graph.lake.locations import Remote, replace_text
from oag.graph.lake.s3 import BUCKETS, s3_endpoint, s3_region
from oag.graph.spark.files import spark_glob

S3A = "spark.hadoop.fs.s3a"
_SDK = "software.amazon.awssdk.auth.credentials"
ALL_CREDENTIAL_SOURCES = f"{_SDK}.EnvironmentVariableCredentialsProvider={_SDK}.DefaultCredentialsProvider"
"""Makes Hadoop look at web identities and profiles, as pyarrow does, wherever it would look at environment variables.

Setting the list of providers instead would override the list in a cluster's `core-site.xml`.
"""
ANONYMOUS = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"


def s3_conf() -> dict[str, str]:
    """Return the settings that make Hadoop's S3 client, and pyarrow on the executors, reach S3 as the driver does.

    They include what the driver has learnt about each bucket so far: its region, and whether it is read anonymously.
    """
    conf = {f"{S3A}.aws.credentials.provider.mapping": ALL_CREDENTIAL_SOURCES}
    if endpoint := s3_endpoint():
        conf[f"{S3A}.endpoint"] = conf["spark.executorEnv.AWS_ENDPOINT_URL"] = endpoint
        conf[f"{S3A}.path.style.access"] = "true"
    if region := s3_region():
        conf[f"{S3A}.endpoint.region"] = conf["spark.executorEnv.AWS_REGION"] = region
    for name, bucket in BUCKETS.copy().items():
        if bucket.region and bucket.region != region:
            conf[f"{S3A}.bucket.{name}.endpoint.region"] = bucket.region
        if bucket.is_public:
            conf[f"{S3A}.bucket.{name}.aws.credentials.provider"] = ANONYMOUS
    return conf


def check_store_access(spark: SparkSession, scratch: Remote) -> None:
    """Check that Spark can read a file that we write to the store, since Spark has its own client and settings."""
    probe, store = scratch / f"probe-{uuid4().hex}", f"{scratch.scheme}://{scratch.host}"
    replace_text(probe, "probe")
    try:
        spark.read.text(spark_glob(probe)).collect()
    except (Py4JJavaError, PySparkException) as error:
        if "PATH_NOT_FOUND" in str(error):
            raise InputError(f"Spark does not see the files that are in {store}: check its Hadoop settings") from None
        if scratch.scheme == "s3" and re.search("ClassNotFound|NoClassDefFound|UnsupportedFileSystem", str(error)):
            [[version]] = spark.sql("SELECT reflect('org.apache.hadoop.util.VersionInfo', 'getVersion')").collect()
            advice = f"put `spark.jars.packages org.apache.hadoop:hadoop-aws:{version}` in spark-defaults.conf"
            raise InputError(f"Spark has no S3 client: {advice}") from None
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        raise OagError(f"Spark cannot reach {store}: {cause[:300]}") from None
    finally:
        probe.unlink(missing_ok=True)
