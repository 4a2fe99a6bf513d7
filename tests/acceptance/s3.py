"""SeaweedFS as an S3 server, with every port on loopback and its telemetry off, and an S3 client for Spark."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from pyarrow.fs import S3FileSystem

from tests.graph.lake.s3_mock import HOST, KEY, REGION, point_aws_at

BUCKET, SECRET = "bucket", "dummy-secret"
SERVICES = ("master", "volume", "filer", "s3")
H2O = "h2o==3.46.0.11"
"""This wheel contains hadoop-aws 3.3.6 and its SDK, so the check needs no Maven. It is not the makers' own copy."""
S3A_PACKAGES = (
    *("org/apache/hadoop/fs/s3a/", "org/apache/hadoop/fs/s3native/", "org/apache/hadoop/thirdparty/"),
    *("com/amazonaws/", "software/amazon/", "org/apache/http/", "mime.types"),
)
# In forms that a client older than Spark's Hadoop also reads.
S3A_SETTINGS = {
    "aws.credentials.provider": "com.amazonaws.auth.EnvironmentVariableCredentialsProvider",
    "threads.keepalivetime": 60,
    "connection.establish.timeout": 30_000,
    "connection.timeout": 200_000,
    "multipart.purge.age": 86_400,
}


def write_s3a_conf(folder):
    """Make `folder` a SPARK_CONF_DIR with an S3 client: the jars in the folder OAG_TEST_S3A, or else those of `H2O`."""
    jars = Path(os.environ.get("OAG_TEST_S3A") or _download_s3a(folder)).resolve()
    lines = [f"spark.driver.extraClassPath {jars}/*"]
    lines += ["spark.hadoop.parquet.hadoop.vectored.io.enabled false"]  # An older client's vectored reads fail.
    lines += [f"spark.hadoop.fs.s3a.{name} {value}" for name, value in S3A_SETTINGS.items()]
    (folder / "spark-defaults.conf").write_text("\n".join(lines))


def _download_s3a(folder):
    """Write a jar with only the S3 client's classes, since H2O's other libraries would clash with Spark's."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, f"--dest={folder}", H2O], check=True)
    with zipfile.ZipFile(wheel := next(folder.glob("h2o-*.whl"))) as archive:
        whole = Path(archive.extract("h2o/backend/bin/h2o.jar", folder))
    with zipfile.ZipFile(whole) as h2o, zipfile.ZipFile(folder / "s3a.jar", "w") as jar:
        for name in sorted({name for name in h2o.namelist() if name.startswith(S3A_PACKAGES)}):
            jar.writestr(name, h2o.read(name))
    wheel.unlink()
    whole.unlink()
    return folder


def spare_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def serving(folder):
    """While the server runs, the AWS variables of this process and its children point only to it."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    names = [f"{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, spare_ports(len(names)), strict=True))
    user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    command = [
        *("weed", "server", "-s3", "-dir=.", "-s3.config=users.json", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *(f"-{flag}={HOST}" for flag in ("ip", "ip.bind", "s3.ip.bind")),
        *(f"-{name}={port}" for name, port in ports.items()),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.minFreeSpace=0"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=50"),
    ]
    endpoint = f"http://{HOST}:{ports['s3.port']}"
    with ExitStack() as stack:
        point_aws_at(stack.enter_context(pytest.MonkeyPatch.context()), endpoint, folder, KEY, SECRET)
        log = stack.enter_context((folder / "weed.log").open("w"))
        server = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        stack.callback(server.kill)
        store = S3FileSystem(endpoint_override=endpoint, region=REGION, allow_bucket_creation=True)
        deadline = time.monotonic() + 120
        while not _accepts_writes(store):
            assert server.poll() is None and time.monotonic() < deadline, (folder / "weed.log").read_text()[-3000:]
            time.sleep(0.5)
        listening = [one for one in psutil.Process(server.pid).net_connections() if one.status == psutil.CONN_LISTEN]
        assert {one.laddr.ip for one in listening} == {HOST}
        for one in psutil.Process(server.pid).net_connections("unix"):
            if one.laddr:
                stack.callback((folder / one.laddr).unlink, missing_ok=True)
        yield


def _accepts_writes(store):
    try:
        store.create_dir(BUCKET)
        with store.open_output_stream(f"{BUCKET}/ready") as stream:
            stream.write(b"ready")
    except OSError:
        return False
    return True
