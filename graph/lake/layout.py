"""Where things are in a lake, and which snapshot is current."""

import getpass
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from oag.errors import InputError, refuse_newer
from oag.graph.lake.leases import Lease, lease_holder
from oag.graph.lake.locations import Location, Remote, locate, matching, replace_text
from oag.graph.lake.locks import Lock, lock_holder

FORMAT = 1
"""Version of the lake's layout and of every manifest in it."""
MANIFEST = "manifest.json"
CORRECTIONS, CORRECTIONS_STATE = "corrections.csv", "corrections.json"
SHARD_MANIFEST = "_manifest.json"
"""Parquet readers that are given the folder pass over a name with an underscore."""
PASSAGES = "_text/passages"
"""Where a folder of shards has its full texts. Readers of the splits pass over a name that begins with `_`."""
WRITERS = ("build", "shards", "pretrain", "benchmarks")
"""The parts of a lake that each have one writer at a time."""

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
    refuse_newer(path, content.get("format", 0), FORMAT)
    return content


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def user() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return f"user {os.getuid()}"


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise InputError(f"{name!r} is not a valid name: use letters, digits, '.', '_' and '-'")
    return name


@dataclass(frozen=True)
class Snapshot:
    """One build of the graph. It is published once it has a manifest, and then only a takedown changes it."""

    path: Location

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def manifest(self) -> Json | None:
        return read_manifest(self.path / MANIFEST)

    @property
    def is_collected(self) -> bool:
        """Only enough of its manifest is left to keep its name and its ids from being used again."""
        return "collected" in (self.manifest or {})

    @property
    def database(self) -> Location:
        return self.path / "oag.duckdb"

    @property
    def report(self) -> Location:
        return self.path / "report.html"

    @property
    def registry(self) -> Location:
        """What the next build needs to keep this one's ids and splits."""
        return self.path / "registry"

    @property
    def evidence(self) -> Location:
        """What the linker saw and decided."""
        return self.path / "evidence"

    @property
    def pins(self) -> Location:
        """Whom the mentions in its corrections stand for."""
        return self.registry / "pins.json"

    @property
    def table_files(self) -> list[Location]:
        return matching(self.path / "tables", "*/*.parquet")

    @property
    def table_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.table_files)

    def table(self, name: str) -> Location:
        return self.path / "tables" / name


@dataclass(frozen=True)
class Lake:
    root: Location
    _holds: list[Lock | Lease] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def at(cls, path: str | os.PathLike[str] | Remote) -> "Lake":
        if not str(path).strip():
            raise InputError("the lake's path is empty")
        root = locate(path).resolve()
        if root.is_file():
            raise InputError(f"{path} is a file, and a lake is a folder")
        return cls(root)

    def snapshot(self, name: str) -> Snapshot:
        return Snapshot(self.root / "snapshots" / checked_name(name))

    def work(self, name: str) -> Location:
        """Stage manifests and intermediate files of the run that builds snapshot `name`."""
        return self.root / "work" / checked_name(name)

    @property
    def parsed(self) -> Location:
        """Parsed dumps, shared by all runs."""
        return self.root / "parsed"

    @property
    def scratch(self) -> Location:
        return self.root / "scratch"

    def shards(self, name: str) -> Location:
        return self.root / "shards" / checked_name(name)

    def benchmarks(self, name: str) -> Location:
        return self.root / "benchmarks" / checked_name(name)

    def model(self, run: str) -> Location:
        return self.root / "models" / checked_name(run)

    @property
    def model_pointer(self) -> Location:
        """Names the model that was last promoted."""
        return self.root / "models" / "CURRENT"

    def current(self) -> str | None:
        pointer = self.root / "CURRENT"
        return pointer.read_text(encoding="utf-8").strip() if pointer.is_file() else None

    def point_to(self, name: str) -> None:
        self.confirm()
        replace_text(self.root / "CURRENT", f"{name}\n")

    def history(self) -> list[Snapshot]:
        """Every published snapshot, by name."""
        return [Snapshot(path.parent) for path in matching(self.root / "snapshots", f"*/{MANIFEST}")]

    def lineage(self, name: str | None = None) -> list[str]:
        """The named or the current snapshot, then its parent, and so on."""
        names: list[str] = []
        name = name or self.current()
        while name and name not in names and (manifest := self.snapshot(name).manifest):
            names.append(name)
            name = manifest["parent"]
        return names

    def kept_lineage(self, name: str | None = None) -> list[Snapshot]:
        """Those of `lineage` that `oag gc` has not removed."""
        return [one for one in map(self.snapshot, self.lineage(name)) if not one.is_collected]

    def withdrawal(self, name: str) -> Location:
        """Says who rolled the snapshot back, and why."""
        return self.root / "withdrawn" / f"{checked_name(name)}.json"

    def is_withdrawn(self, name: str) -> bool:
        return self.withdrawal(name).is_file() and name not in self.lineage()

    def published(self, name: str | None = None) -> Snapshot:
        """The published snapshot of that name, or the current one."""
        name = name or self.current()
        if name is None:
            raise InputError(f"{self.root} holds no published snapshot: build one with `oag run` or `oag demo`")
        snapshot = self.snapshot(name)
        if snapshot.manifest is None:
            known = ", ".join(other.name for other in self.history() if not other.is_collected) or "none"
            raise InputError(f"{self.root} has no published snapshot {name!r} (published: {known})")
        if snapshot.is_collected:
            raise InputError(f"snapshot {name} was removed by `oag gc`")
        return snapshot

    @contextmanager
    def writing(self, scope: str) -> Iterator[Lock | Lease]:
        """Be the only writer of `scope`."""
        with Lock(self.root, scope) if isinstance(self.root, Path) else Lease(self.root, scope) as hold:
            self._holds.append(hold)
            try:
                yield hold
            finally:
                self._holds.remove(hold)

    def writer(self, scope: str) -> str | None:
        """Who is writing `scope` now."""
        return lock_holder(self.root, scope) if isinstance(self.root, Path) else lease_holder(self.root, scope)

    def confirm(self) -> None:
        """Fail unless this is still the only writer. It comes before a stage is marked as done, or published."""
        for hold in self._holds:
            hold.confirm()
