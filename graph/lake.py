"""Where things are in a lake, and which snapshot is current."""

import fcntl
import json
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from graph.errors import InputError, OagError
from graph.locations import Location, replace_text

FORMAT = 1
"""Version of the lake's layout and of every manifest in it."""
MANIFEST = "manifest.json"
SHARD_MANIFEST = "_manifest.json"
"""Parquet readers that are given the folder pass over a name with an underscore."""

Json = dict[str, Any]


def write_manifest(path: Location, content: Json) -> None:
    replace_text(path, json.dumps({"format": FORMAT, **content}, indent=2, ensure_ascii=False, default=str) + "\n")


def read_manifest(path: Location) -> Json | None:
    """The manifest, or None where the work that it would mark is unfinished."""
    if not path.is_file():
        return None
    try:
        content: Json = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if content.get("format", 0) > FORMAT:
        raise InputError(f"{path} has format {content['format']}, and this oag reads up to {FORMAT}: upgrade oag")
    return content


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path as typed, or a `file://` URI."""
    if local := re.fullmatch(r"file://(?:localhost)?(/.*)", str(path), re.IGNORECASE):
        return Path(unquote(local[1]))
    if "://" in str(path):
        raise InputError(f"{path}: only local paths and file:/// URIs can be used; mount it as a folder")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(f"{path}: no such user's home folder") from None


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise InputError(f"{name!r} is not a valid name: use letters, digits, '.', '_' and '-'")
    return name


@dataclass(frozen=True)
class Snapshot:
    """One build of the graph. It is published, and immutable, once it has a manifest."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def manifest(self) -> Json | None:
        return read_manifest(self.path / MANIFEST)

    @property
    def database(self) -> Path:
        return self.path / "oag.duckdb"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def registry(self) -> Path:
        """What the next build needs to keep this one's ids and splits."""
        return self.path / "registry"

    @property
    def evidence(self) -> Path:
        """What the linker saw and decided."""
        return self.path / "evidence"

    @property
    def corrections(self) -> Path:
        """The corrections that this snapshot obeys."""
        return self.path / "corrections.csv"

    @property
    def pins(self) -> Path:
        """Whom the mentions in those corrections stand for."""
        return self.registry / "pins.json"

    def table(self, name: str) -> Path:
        return self.path / "tables" / name


@dataclass(frozen=True)
class Lake:
    root: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Lake":
        if not str(path).strip():
            raise InputError("the lake's path is empty")
        root = user_path(path).resolve()
        if root.exists() and not root.is_dir():
            raise InputError(f"{path} is a file, and a lake is a folder")
        return cls(root)

    def snapshot(self, name: str) -> Snapshot:
        return Snapshot(self.root / "snapshots" / checked_name(name))

    def work(self, name: str) -> Path:
        """Stage manifests and intermediate files of the run that builds snapshot `name`."""
        return self.root / "work" / checked_name(name)

    @property
    def parsed(self) -> Path:
        """Parsed dumps, shared by all runs."""
        return self.root / "parsed"

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    def shards(self, name: str) -> Path:
        return self.root / "shards" / checked_name(name)

    def benchmarks(self, name: str) -> Path:
        return self.root / "benchmarks" / checked_name(name)

    def model(self, run: str) -> Path:
        return self.root / "models" / checked_name(run)

    @property
    def model_pointer(self) -> Path:
        """Names the model of the current snapshot."""
        return self.root / "models" / "CURRENT"

    def current(self) -> str | None:
        pointer = self.root / "CURRENT"
        return pointer.read_text(encoding="utf-8").strip() if pointer.is_file() else None

    def point_to(self, name: str) -> None:
        replace_text(self.root / "CURRENT", f"{name}\n")

    def history(self) -> list[Snapshot]:
        """Every published snapshot, by name."""
        return [Snapshot(path.parent) for path in sorted(self.root.glob(f"snapshots/*/{MANIFEST}"))]

    def published(self, name: str | None = None) -> Snapshot:
        """The published snapshot of that name, or the current one."""
        name = name or self.current()
        if name is None:
            raise InputError(f"{self.root} holds no published snapshot: build one with `oag run` or `oag demo`")
        snapshot = self.snapshot(name)
        if snapshot.manifest is None:
            known = ", ".join(other.name for other in self.history()) or "none"
            raise InputError(f"{self.root} has no published snapshot {name!r} (published: {known})")
        return snapshot

    @contextmanager
    def writing(self, scope: str) -> Iterator[None]:
        """Be the only writer of `scope`. The lock ends with the process, so a dead writer blocks nobody."""
        locks = self.root / "locks"
        locks.mkdir(parents=True, exist_ok=True)
        with (locks / scope).open("a+", encoding="utf-8") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                raise OagError(f"{self.root} is being written by {lock.read() or 'another process'}") from None
            lock.truncate(0)
            lock.write(f"process {os.getpid()} on {socket.gethostname()}")
            lock.flush()
            yield
