"""One writer at a time in a local or mounted lake. The lock ends with its process, so a dead writer blocks nobody."""

import fcntl
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from oag.errors import OagError
from oag.graph.lake.locations import remove_if_empty


def this_writer(run: str | None) -> str:
    return f"process {os.getpid()} on {socket.gethostname()}" + (f", for snapshot {run}" if run else "")


def try_lock(file: IO[Any] | int, shared: bool = False) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lock_holder(lake: Path, scope: str) -> str | None:
    with suppress(FileNotFoundError), (lake / "locks" / scope).open(encoding="utf-8") as file:
        if not try_lock(file, shared=True):
            return file.read() or "another process"
    return None


class Lock:
    def __init__(self, lake: Path, scope: str) -> None:
        self._lake, self._path = lake, lake / "locks" / scope

    def __enter__(self) -> Self:
        self._made = [folder for folder in self._path.parents if not folder.exists()]
        while True:  # The last holder removes the file, perhaps after we have opened it.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("a+", encoding="utf-8")
            if not try_lock(self._file):
                with self._file:
                    self._file.seek(0)
                    raise OagError(f"{self._lake} is being written by {self._file.read() or 'another process'}")
            if self._is_held():
                self.sign(None)
                return self
            self._file.close()

    def __exit__(self, *_: object) -> None:
        with self._file:
            if self._is_held():
                self._path.unlink()
        for folder in self._made:
            remove_if_empty(folder)

    def sign(self, run: str | None) -> None:
        """Tell other writers which run this is."""
        self._file.truncate(0)
        with suppress(OSError):  # `oag gc` must be able to work on a full disk.
            os.write(self._file.fileno(), this_writer(run).encode())

    def confirm(self) -> None:
        if not self._is_held():
            raise OagError(f"the lock on {self._lake} was removed, so another writer may have it: run this again")

    def _is_held(self) -> bool:
        """Once its file is deleted, the lock keeps nobody out."""
        try:
            return os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:
            return False
