"""Write locks, which allow one writer at a time in each part (*scope*) of a lake.

Other code takes a lock with `Lake.write_lock`, and need not know which `WriteLock` the lake's storage calls for:

- A local or mounted lake has a `FileLock`. It ends with its process, so a dead writer blocks nobody.
- A lake in S3 or HDFS has a `Lease` (in the module `leases`). It expires unless its process keeps renewing it.

A scheduled build runs each stage in a new process, so no process holds its lock between two stages. It covers that gap
with `Lake.reserve`, which leaves an expiry time in the lake. The next holder of the build lock finds this with
`Lake.check_reservation`.
"""

import fcntl
import os
import socket
from abc import abstractmethod
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Any, Self

from oag.errors import OagError
from oag.graph.lake.locations import remove_if_empty


class WriteLock(AbstractContextManager["WriteLock", None]):
    """The exclusive right to write one scope of a lake. Entering raises `OagError` if another process has it."""

    @abstractmethod
    def set_snapshot(self, snapshot: str) -> None:
        """Add the name of the snapshot being written to the description that other processes see."""

    @abstractmethod
    def confirm(self) -> None:
        """Raise `OagError` if this process has lost the lock."""

    @abstractmethod
    def holder(self) -> str | None:
        """Describe the process that has the lock, or return None if it is free. This does not take the lock."""


def describe_process(snapshot: str) -> str:
    """Return the text by which a lock names its holder to other processes."""
    return f"process {os.getpid()} on {socket.gethostname()}" + (f", for snapshot {snapshot}" if snapshot else "")


def try_lock(file: IO[Any] | int, shared: bool = False) -> bool:
    """Take an `flock` on the open file without waiting, and return whether that succeeded."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class FileLock(WriteLock):
    """An `flock` on the file `locks/SCOPE`, which contains a description of the holder."""

    def __init__(self, root: Path, scope: str) -> None:
        self._root, self._path = root, root / "locks" / scope

    def __enter__(self) -> Self:
        self._new_folders = [folder for folder in self._path.parents if not folder.exists()]
        while True:  # The previous holder deletes the file, perhaps after we have opened it. Then we try again.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("a+", encoding="utf-8")
            if not try_lock(self._file):
                with self._file:
                    self._file.seek(0)
                    raise OagError(f"{self._root} is being written by {self._file.read() or 'another process'}")
            if self._is_held():
                self.set_snapshot("")
                return self
            self._file.close()

    def __exit__(self, *_: object) -> None:
        with self._file:
            if self._is_held():
                self._path.unlink()
        for folder in self._new_folders:
            remove_if_empty(folder)

    def set_snapshot(self, snapshot: str) -> None:
        self._file.truncate(0)
        with suppress(OSError):  # `oag gc` must be able to work on a full disk.
            os.write(self._file.fileno(), describe_process(snapshot).encode())

    def confirm(self) -> None:
        if not self._is_held():
            raise OagError(f"the lock on {self._root} was removed, so another writer may have it: run this again")

    def holder(self) -> str | None:
        with suppress(FileNotFoundError), self._path.open(encoding="utf-8") as file:
            if not try_lock(file, shared=True):
                return file.read() or "another process"
        return None

    def _is_held(self) -> bool:
        """Return whether the file that we locked is still at its path. A lock on a deleted file excludes nobody."""
        try:
            return os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:
            return False
