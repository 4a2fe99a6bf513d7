"""The `Lake` and `Snapshot` classes, which know where each thing is stored, and the reading and writing of manifests.

A *manifest* is a JSON file that describes some output. It is written last, so it also marks that output as complete.
"""

import getpass
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from oag.errors import InputError, OagError, check_format_version
from oag.graph.lake.leases import Lease
from oag.graph.lake.locations import Location, Remote, locate, read_if_present, replace_text, sorted_glob
from oag.graph.lake.locks import FileLock, WriteLock
from oag.progress import format_duration

FORMAT = 1
"""The version of the lake's layout and of every manifest in it."""
MANIFEST = "manifest.json"
CORRECTIONS, CORRECTIONS_STATE = "corrections.csv", "corrections.json"
SHARD_MANIFEST = "_manifest.json"
"""The manifest of a folder of shards. Parquet readers that are given the folder skip names that begin with `_`."""
PASSAGES = "_text/passages"
"""The subfolder of a folder of shards that contains passages of full texts. Its `_` hides it in the same way."""
LOCK_SCOPES = ("build", "shards", "pretrain", "benchmarks")
"""The lock scopes: the parts of a lake that each allow one writer at a time."""
RESERVATION = "work/reserved.json"
RESERVATION_SECONDS = 600

Json = dict[str, Any]


def write_manifest(path: Location, content: Json) -> None:
    """Write `content` as JSON, atomically, and add the format version."""
    replace_text(path, json.dumps({"format": FORMAT, **content}, indent=2, ensure_ascii=False, default=str) + "\n")


def read_manifest(path: Location) -> Json | None:
    """Return the manifest, or None if it does not exist. A damaged manifest, or one in a later format, is refused."""
    try:
        if (text := read_if_present(path)) is None:
            return None
        content: Json = json.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path} is damaged: it is not a JSON object with some content")
    check_format_version(path, content.get("format", 0), FORMAT)
    return content


def now() -> str:
    """Return the current time in UTC, as manifests store it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def current_user() -> str:
    """Return the user's login name, or the numeric id of a user who has no name, as in some containers."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"user {os.getuid()}"


def _valid_name(name: str) -> str:
    """Return the name of a snapshot or model, after checking that it is safe to use as a folder name."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise InputError(f"{name!r} is not a valid name: use letters, digits, '.', '_' and '-'")
    return name


def _read_pointer(file: Location) -> str | None:
    """Return the name in a `CURRENT` file, or None if there is no such file. An empty file is refused."""
    if (text := read_if_present(file)) is None:
        return None
    if not text.strip():
        raise InputError(f"{file} is empty: restore it, or write the current name in it")
    return text.strip()


@dataclass(frozen=True)
class Snapshot:
    """One version of the graph. It is published once it has a manifest, and then only a takedown changes it."""

    path: Location

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def manifest(self) -> Json | None:
        """The manifest, read afresh each time. None if the snapshot is not published."""
        return read_manifest(self.path / MANIFEST)

    @property
    def is_collected(self) -> bool:
        """Whether `oag gc` has removed the snapshot. A short manifest remains, so its name and ids are not reused."""
        return "collected" in (self.manifest or {})

    @property
    def database(self) -> Location:
        return self.path / "oag.duckdb"

    @property
    def report(self) -> Location:
        """The HTML report that the check stage writes."""
        return self.path / "report.html"

    @property
    def registry(self) -> Location:
        """The folder of the id registry, which the next build needs to keep this snapshot's ids and splits."""
        return self.path / "registry"

    @property
    def evidence(self) -> Location:
        """The folder of the linker's intermediate results."""
        return self.path / "evidence"

    @property
    def purged_ids(self) -> Location:
        """The folder that lists, by id, the rows that purges have removed or changed. It exists only after one has."""
        return self.path / "purged"

    @property
    def resolved_mentions_file(self) -> Location:
        """The file that records which author each mention in the snapshot's corrections was resolved to."""
        return self.registry / "pins.json"

    @property
    def set_values_file(self) -> Location:
        """The file that lists the values which corrections set. Older snapshots have none."""
        return self.evidence / "set_values.json"

    @property
    def set_values(self) -> Json:
        """For each entity's id, the columns that corrections set, each with its line's `since` and `decision`."""
        return dict((read_manifest(self.set_values_file) or {}).get("entities", {}))

    @property
    def table_files(self) -> list[Location]:
        """The Parquet files of all the tables."""
        return sorted_glob(self.path / "tables", "*/*.parquet")

    @property
    def table_bytes(self) -> int:
        """The total size of the tables' Parquet files, in bytes."""
        return sum(file.stat().st_size for file in self.table_files)

    def table(self, name: str) -> Location:
        """Return the folder of one table's Parquet files."""
        return self.path / "tables" / name


@dataclass(frozen=True)
class Lake:
    """The folder or URI that contains all snapshots, shards, models and benchmark sets.

    It is also the one interface to write locks, which the module `locks` explains.
    """

    root: Location
    _held_locks: list[WriteLock] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def at(cls, path: str | os.PathLike[str] | Remote) -> "Lake":
        """Return the lake at a path or URI that a user gave. It need not exist yet."""
        if not str(path).strip():
            raise InputError("the lake's path is empty")
        root = locate(path).resolve()
        if root.is_file():
            raise InputError(f"{path} is a file, but a lake must be a folder")
        return cls(root)

    def snapshot(self, name: str) -> Snapshot:
        """Return the snapshot of that name, whether or not it exists."""
        return Snapshot(self.root / "snapshots" / _valid_name(name))

    def work(self, name: str) -> Location:
        """Return the folder for the stage manifests and intermediate files of the run that builds snapshot `name`."""
        return self.root / "work" / _valid_name(name)

    @property
    def parsed(self) -> Location:
        """The folder of parsed dumps, which all runs share."""
        return self.root / "parsed"

    @property
    def scratch(self) -> Location:
        """The folder for temporary files."""
        return self.root / "scratch"

    def shards(self, name: str) -> Location:
        """Return the folder of the shards of snapshot `name`."""
        return self.root / "shards" / _valid_name(name)

    def benchmarks(self, name: str) -> Location:
        """Return the folder of the benchmark sets of snapshot `name`."""
        return self.root / "benchmarks" / _valid_name(name)

    def vectors(self, name: str) -> Location:
        """Return the folder of the vectors that searches have computed for the papers of snapshot `name`."""
        return self.root / "vectors" / _valid_name(name)

    def web_index(self, name: str) -> Location:
        """Return the folder of the index that `oag serve` builds for snapshot `name`."""
        return self.root / "web" / _valid_name(name)

    def derived_folders(self, name: str) -> list[Location]:
        """Return the folders that are computed from snapshot `name`, and so may quote its titles and names."""
        return [self.shards(name), self.benchmarks(name), self.vectors(name), self.web_index(name)]

    @property
    def decisions(self) -> Location:
        """The folder of the journal of curators' decisions."""
        return self.root / "curation" / "decisions"

    @property
    def labels(self) -> Location:
        """The folder of the items that were drawn for labelling, and of people's answers."""
        return self.root / "curation" / "labels"

    @property
    def label_batches(self) -> Location:
        """The folder of the batches of items to label, each with its answers."""
        return self.labels / "batches"

    @property
    def labelled_sets(self) -> Location:
        """The folder of the benchmark sets that were exported from people's labels. They outlive their snapshots."""
        return self.labels / "sets"

    def model(self, name: str) -> Location:
        """Return the folder of the model of that name."""
        return self.root / "models" / _valid_name(name)

    @property
    def model_pointer(self) -> Location:
        """The file that contains the name of the current model."""
        return self.root / "models" / "CURRENT"

    def current_model_name(self) -> str | None:
        return _read_pointer(self.model_pointer)

    def current(self) -> str | None:
        """Return the name of the current snapshot, or None if nothing has been published.

        A lake that has lost its `CURRENT` file is refused, since treating it as new would give every entity a new id.
        """
        if name := _read_pointer(self.root / "CURRENT"):
            return name
        if any((snapshot.manifest or {}).get("parent") for snapshot in self.history()):
            raise self.missing_pointer_error()
        return None

    def missing_pointer_error(self) -> InputError:
        """Return the error for a lost `CURRENT` file, which suggests the newest snapshot that was not rolled back."""

        def preference(snapshot: Snapshot) -> tuple[bool, str, bool]:
            manifest, was_withdrawn = snapshot.manifest or {}, self.withdrawal_file(snapshot.name).is_file()
            return not was_withdrawn, manifest.get("published", ""), bool(manifest.get("parent"))

        newest = max(self.history(), key=preference)
        pointer = self.root / "CURRENT"
        return InputError(f"{pointer} is missing: write the current snapshot's name in it, such as {newest.name}")

    def set_current(self, name: str) -> None:
        """Make the named snapshot current."""
        self.confirm_locks()
        replace_text(self.root / "CURRENT", f"{name}\n")

    def history(self) -> list[Snapshot]:
        """Return every snapshot that was ever published, sorted by name. Some may be withdrawn or removed."""
        return [Snapshot(path.parent) for path in sorted_glob(self.root / "snapshots", f"*/{MANIFEST}")]

    def lineage(self, name: str | None = None) -> list[str]:
        """Return the names of a snapshot (by default the current one), its parent, its parent's parent, and so on."""
        names: list[str] = []
        name = name or self.current()
        while name and name not in names and (manifest := self.snapshot(name).manifest):
            names.append(name)
            name = manifest["parent"]
        return names

    def kept_lineage(self, name: str | None = None) -> list[Snapshot]:
        """Return a snapshot (by default the current one) and its ancestors, except those that `oag gc` removed."""
        return [snapshot for snapshot in map(self.snapshot, self.lineage(name)) if not snapshot.is_collected]

    def withdrawal_file(self, name: str) -> Location:
        """Return the file that records who rolled the snapshot back, and why."""
        return self.root / "withdrawn" / f"{_valid_name(name)}.json"

    def is_withdrawn(self, name: str) -> bool:
        """Return whether the snapshot was rolled back, and has not been restored since."""
        return self.withdrawal_file(name).is_file() and name not in self.lineage()

    def published(self, name: str | None = None) -> Snapshot:
        """Return the named snapshot, or the current one. Raise `InputError` unless it is published and still kept."""
        name = name or self.current()
        if name is None:
            raise InputError(f"{self.root} has no published snapshot: build one with `oag run` or `oag demo`")
        snapshot = self.snapshot(name)
        if snapshot.manifest is None:
            names = ", ".join(other.name for other in self.history() if not other.is_collected) or "none"
            raise InputError(f"{self.root} has no published snapshot {name!r} (published: {names})")
        if snapshot.is_collected:
            raise InputError(f"snapshot {name} was removed by `oag gc`")
        return snapshot

    def _new_lock(self, scope: str) -> WriteLock:
        """Return a lock that is not yet taken: a file lock for a local lake, or an expiring lease for a remote one."""
        return FileLock(self.root, scope) if isinstance(self.root, Path) else Lease(self.root, scope)

    @contextmanager
    def write_lock(self, scope: str) -> Iterator[WriteLock]:
        """Hold the write lock of `scope` during the block. Raise `OagError` if another process has it."""
        with self._new_lock(scope) as lock:
            self._held_locks.append(lock)
            try:
                yield lock
            finally:
                self._held_locks.remove(lock)

    def lock_holder(self, scope: str) -> str | None:
        """Describe the process that holds the write lock of `scope`, or return None if the lock is free."""
        return self._new_lock(scope).holder()

    def confirm_locks(self) -> None:
        """Fail if this process has lost a write lock. Call it before publishing, deleting, or marking work as done."""
        for lock in self._held_locks:
            lock.confirm()

    def reserve(self, snapshot: str, inputs: str) -> None:
        """Keep other builds out for a while after the build lock is released. `inputs` is the build's input digest."""
        until = time.time() + RESERVATION_SECONDS
        write_manifest(self.root / RESERVATION, {"snapshot": snapshot, "inputs": inputs, "until": until})

    def cancel_reservation(self) -> None:
        """Let other builds start at once, by undoing `reserve`."""
        (self.root / RESERVATION).unlink(missing_ok=True)

    def check_reservation(self, inputs: str | None = None) -> None:
        """Fail if the lake is reserved. A build with the same `inputs` does the same work, so it may proceed."""
        reserved = read_manifest(self.root / RESERVATION)
        if reserved and reserved["inputs"] != inputs and (seconds_left := reserved["until"] - time.time()) > 0:
            raise OagError(
                f"{self.root} is being written by the scheduled build of snapshot {reserved['snapshot']}, which is "
                f"between two tasks: if that build has died, its reservation ends in {format_duration(seconds_left)}"
            )
