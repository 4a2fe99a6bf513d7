"""Fresh virtual environments, filled by uv."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.manual import README

CHECKOUT = README.parent
UV = [sys.executable, "-m", "uv", "--no-python-downloads"]


class Environment:
    """Its programs run in `folder`, and see neither the checkout nor the tests' own packages."""

    def __init__(self, folder: Path):
        self.folder, self.programs = folder, folder / "env" / "bin"
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.variables["PATH"] = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        self.variables["AIRFLOW_HOME"] = str(folder / "airflow")

    def attempt(self, *command, **variables):
        return subprocess.run(command, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True)

    def run(self, *command, **variables):
        """Run a command that must succeed, and return its output."""
        done = self.attempt(*command, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *arguments):
        self.run(*UV, "pip", "install", f"--python={self.programs / 'python'}", *arguments)

    def install_oag(self):
        """Install oag alone, without its dependencies."""
        self.install("--no-deps", "--reinstall-package=oag", CHECKOUT)

    def install_floors(self, *extras):
        """Install oag with the lowest version that it allows of each dependency, and the newest of theirs."""
        flags = (f"--extra={extra}" for extra in extras)
        self.install("--resolution=lowest-direct", f"--requirements={CHECKOUT / 'pyproject.toml'}", *flags)
        self.install_oag()


@contextmanager
def fresh_environment(folder, python=sys.executable):
    subprocess.run([*UV, "venv", "--quiet", "--no-project", f"--python={python}", folder / "env"], check=True)
    try:
        yield Environment(folder)
    finally:
        shutil.rmtree(folder / "env")
