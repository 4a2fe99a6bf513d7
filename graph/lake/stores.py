"""Connect to S3 and HDFS through pyarrow. S3 is configured by the usual AWS environment variables and files."""

import os
import re
from functools import cache
from typing import TYPE_CHECKING

from oag.errors import InputError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


def s3_endpoint() -> str | None:
    """Return the address of the S3-compatible server that the environment names, or None for AWS itself."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_region() -> str | None:
    """Return the AWS region that the environment names, if any."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


@cache
def file_system(scheme: str, host: str) -> "FileSystem":
    """Return the file system of an S3 bucket or an HDFS name node (`host`), or explain why it cannot be used."""
    try:
        return _connect_s3(host) if scheme == "s3" else _connect_hdfs(host)
    except OSError as error:
        raise _connection_error(f"{scheme}://{host}", str(error)) from None


def _connect_s3(bucket: str) -> "FileSystem":
    from pyarrow import fs

    endpoint = s3_endpoint()
    region = s3_region() or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    store = fs.S3FileSystem(
        region=region, endpoint_override=endpoint, allow_delayed_open=True, connect_timeout=10, request_timeout=60
    )
    if store.get_file_info(bucket).type == fs.FileType.NotFound:
        raise InputError(f"s3://{bucket}: there is no such bucket{f' at {endpoint}' if endpoint else ''}")
    return store


def _connect_hdfs(name_node: str) -> "FileSystem":
    from pyarrow import fs

    host, _, port = name_node.partition(":")
    return fs.HadoopFileSystem(f"hdfs://{host}" if host else "default", int(port or 0))


def _connection_error(store: str, cause: str) -> Exception:
    """Turn pyarrow's message into an error that says what to do."""
    if re.search("libhdfs|libjvm", cause):
        return InputError(f"{store} needs Hadoop's libhdfs: set HADOOP_HOME, JAVA_HOME and CLASSPATH for it")
    if re.search("ACCESS_DENIED|ACCESS_KEY|SIGNATURE|HTTP status 40[013]", cause):
        return InputError(f"{store} refuses access: check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role")
    return OSError(f"{store} cannot be reached: {' '.join(cause.split())}")
