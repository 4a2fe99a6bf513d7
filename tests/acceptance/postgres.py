"""Start a temporary PostgreSQL server on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.acceptance.s3 import HOST, spare_ports


@contextmanager
def postgres():
    """Yield the server's address. PostgreSQL refuses to run as root, so root starts it as the user nobody."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL's `initdb` is not on PATH")
    user, (port,), password = "nobody" if os.geteuid() == 0 else None, spare_ports(1), secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(found).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=airflow", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--log=log", f"--options=-h {HOST} -p {port} -k ''")
        try:
            yield f"postgresql://airflow:{password}@{HOST}:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
