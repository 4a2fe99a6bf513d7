"""SeaweedFS as an S3 server, with every port on loopback and its telemetry off."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from pyarrow.fs import S3FileSystem

HOST, BUCKET, KEY, SECRET, REGION = "127.0.0.1", "bucket", "dummy", "dummy-secret", "us-east-1"
SERVICES = ("master", "volume", "filer", "s3")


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
        variables = stack.enter_context(pytest.MonkeyPatch.context())
        for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
            variables.delenv(name, raising=False)
        for name, value in {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
            "no_proxy": HOST,
        }.items():
            variables.setenv(name, value)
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
