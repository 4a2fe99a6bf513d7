"""The stores that a URI may name, as pyarrow's file systems. S3 is set up by the AWS tools' own variables and files."""

import os
import re
from functools import cache
from typing import TYPE_CHECKING

from oag.errors import InputError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


@cache
def file_system(scheme: str, host: str) -> "FileSystem":
    """`host` is a bucket, or a name node. A store that cannot be used is refused here, at its first use."""
    try:
        return _s3(host) if scheme == "s3" else _hdfs(host)
    except OSError as error:
        raise _refusal(f"{scheme}://{host}", str(error)) from None


def _s3(bucket: str) -> "FileSystem":
    from pyarrow import fs

    endpoint = s3_endpoint()
    region = s3_region() or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    store = fs.S3FileSystem(
        region=region, endpoint_override=endpoint, allow_delayed_open=True, connect_timeout=10, request_timeout=60
    )
    if store.get_file_info(bucket).type == fs.FileType.NotFound:
        raise InputError(f"s3://{bucket}: there is no such bucket{f' at {endpoint}' if endpoint else ''}")
    return store


def _hdfs(name_node: str) -> "FileSystem":
    from pyarrow import fs

    host, _, port = name_node.partition(":")
    return fs.HadoopFileSystem(f"hdfs://{host}" if host else "default", int(port or 0))


def _refusal(store: str, cause: str) -> Exception:
    if re.search("libhdfs|libjvm", cause):
        return InputError(f"{store} needs Hadoop's libhdfs: set HADOOP_HOME, JAVA_HOME and CLASSPATH for it")
    if re.search("ACCESS_DENIED|ACCESS_KEY|SIGNATURE|HTTP status 40[013]", cause):
        return InputError(f"{store} refuses access: check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role")
    return OSError(f"{store} cannot be reached: {' '.join(cause.split())}")
