"""Spark's servers on loopback, with executors that cannot import oag by themselves."""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pyspark

SPARK_HOME = Path(pyspark.__file__).parent
SPARK_CLASS, SPARK_SUBMIT = SPARK_HOME / "bin" / "spark-class", SPARK_HOME / "bin" / "spark-submit"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
"""Without its optimising compiler, a JVM has only 48 MB for compiled code by default, which Spark can fill."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def process_tree(pid):
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def kill_tree(pid):
    for process in process_tree(pid):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wait_until(condition, what, seconds=600):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.3)
    return result


class Servers(ExitStack):
    """Starts processes that share a `spark-defaults.conf`, logs each to a file, and kills them all at the end."""

    def __init__(self, folder, defaults):
        super().__init__()
        self.folder, self.processes = folder, {}
        # Without `site`, Python finds the dependencies, but not the editable install of oag.
        python, libraries = folder / "python", sysconfig.get_path("purelib")
        python.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec "{sys.executable}" -S "$@"\n')
        python.chmod(0o755)
        (folder / "events").mkdir()
        defaults = {
            "spark.ui.enabled": "false",
            "spark.local.dir": folder / "local",
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.executor.extraJavaOptions": QUICK_JVM,
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": (folder / "events").as_uri(),
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            "spark.sql.maxPlanStringLength": "4096",
        } | defaults
        (folder / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in defaults.items()))
        self.environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "SPARK_HOME": str(SPARK_HOME),
            "SPARK_CONF_DIR": str(folder),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM,
            "PYSPARK_PYTHON": str(python),
            "PYSPARK_DRIVER_PYTHON": sys.executable,
        }
        imported = subprocess.run([python, "-c", "import oag"], env=self.environment, cwd=folder, capture_output=True)
        assert imported.returncode

    def launch(self, name, *command, **variables):
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(command, env=self.environment | variables, cwd=self.folder, stdout=log, stderr=log)
        self.processes[name] = self.enter_context(process)
        self.callback(kill_tree, process.pid)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait_for(self, name, words):
        wait_until(lambda: words in self.log(name) or self.processes[name].poll() is not None, words)
        assert words in self.log(name), self.log(name)[-3000:]

    def events(self, kind):
        """Return the events of one kind, such as `TaskEnd`, that Spark has logged so far."""
        lines = (line for file in (self.folder / "events").glob("[!.]*") for line in file.read_text().split("\n")[:-1])
        return [json.loads(line) for line in lines if f'SparkListener{kind}"' in line[:120]]

    def start_connect_server(self):
        """Start a Spark Connect server, and return its URL."""
        port = free_port()
        binding = (f"spark.connect.grpc.binding.{setting}" for setting in ("address=127.0.0.1", f"port={port}"))
        server = ("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--master", "local[2]")
        flags = [flag for setting in binding for flag in ("--conf", setting)]
        self.launch("server", SPARK_SUBMIT, *server, *flags, "--driver-memory", "2g", "spark-internal")
        self.wait_for("server", "Spark Connect server started")
        return f"sc://127.0.0.1:{port}"

    def start_standalone(self, *workers):
        """Start a master and these workers with one core each, and return the master's URL.

        Each worker gets its own loopback address, since Spark repeats a slow task only on another host.
        """
        port, no_ui = free_port(), ("--webui-port", "0")
        master, url = "org.apache.spark.deploy.master.Master", f"spark://127.0.0.1:{port}"
        self.launch("master", SPARK_CLASS, master, "--host", "127.0.0.1", *no_ui, "--port", str(port))
        self.wait_for("master", "ALIVE")
        for number, name in enumerate(workers, start=2):
            host, size = f"127.0.0.{number}", ("--cores", "1", "--memory", "2g")
            worker = ("org.apache.spark.deploy.worker.Worker", "--host", host, *no_ui, *size)
            self.launch(name, SPARK_CLASS, *worker, "--work-dir", self.folder / name, url, SPARK_LOCAL_IP=host)
        for name in workers:
            self.wait_for(name, "Successfully registered")
        return url

    def executor_of(self, worker):
        """Return the JVM of a worker's executor."""
        children = psutil.Process(self.processes[worker].pid).children()
        return next(child for child in children if "CoarseGrainedExecutorBackend" in " ".join(child.cmdline()))
