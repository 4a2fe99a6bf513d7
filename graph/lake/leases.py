"""The write lock for S3 and HDFS, which have no file locks: a lease that expires unless it is renewed.

pyarrow has no conditional write, so writers never compete for one file. Each has a random id, and three files:

- Its *claim*, `leases/SCOPE/ID.claim`. A writer writes its claim and then lists the others' claims. If two try at once,
  at least one sees the other and backs off.
- Its *heartbeat*, `leases/SCOPE/ID.pulse`, which the winner keeps rewriting. A writer whose heartbeat has stopped is
  evicted by deleting its claim. It never writes the claim again, so it finds out at its next renewal.
- Its *liveness file*, in the local temporary folder, which it keeps locked. So other processes on the same host know at
  once if it has died.

Ages are differences between the store's own timestamps, so the writers' clocks do not matter.
"""

import os
import random
import socket
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self
from uuid import uuid4

from oag.errors import OagError
from oag.graph.lake.locations import Location, open_output
from oag.graph.lake.locks import WriteLock, describe_process, try_lock
from oag.progress import info

LEASE_SECONDS = 120
RENEWALS_PER_LEASE = 12
"""The lease is renewed this often within its duration, so that a few renewals may fail."""
CLAIM, HEARTBEAT = "claim", "pulse"


class Lease(WriteLock):
    """A write lock that a background thread renews, and that expires `seconds` after the last renewal."""

    def __init__(self, root: Location, scope: str, seconds: float = LEASE_SECONDS) -> None:
        self._root, self._folder, self._seconds = root, root / "leases" / scope, seconds
        self._id, self._snapshot = uuid4().hex, ""
        self._released, self._write_mutex = threading.Event(), threading.Lock()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        self._liveness_file = _liveness_path(self._id).open("x")
        try_lock(self._liveness_file)
        try:
            self._acquire()
        except BaseException:
            self.__exit__()
            raise
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        with self._liveness_file, suppress(OSError):  # If the files cannot be removed, the lease will still expire.
            self._remove_files(self._id)

    def set_snapshot(self, snapshot: str) -> None:
        self._snapshot = snapshot
        self.confirm()

    def confirm(self) -> None:
        """Renew the lease. If this returns, no other process can take the lease for its whole duration."""
        self._write(HEARTBEAT)
        if not self._file(self._id, CLAIM).is_file():
            raise OagError(f"the lease on {self._root} was lost, so another writer may have it: run this again")

    def holder(self) -> str | None:
        """Describe the process that has the lease, or return None. This uses the local clock, so is for display."""
        for file in self._folder.glob(f"*.{HEARTBEAT}"):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime_ns / 1e9 < self._seconds and _is_alive(file.stem) is not False:
                    return file.read_text(encoding="utf-8")
        return None

    def _keep_renewing(self) -> None:
        """Renew the lease until it is released.

        If the lease is lost, end the process (and Spark with it) at once, without any clean-up: whatever we went on
        to write or delete might belong to the new holder.
        """
        while not self._released.wait(self._seconds / RENEWALS_PER_LEASE):
            try:
                self.confirm()
            except OSError as error:
                info(f"  the lease could not be renewed: {error}")
            except OagError as error:
                info(f"oag: {error}")
                with suppress(OSError):
                    self._remove_files(self._id)
                os._exit(error.exit_status)

    def _acquire(self) -> None:
        """Take the lease. A holder on another host is watched until it renews (then we fail) or its lease expires."""
        first_heartbeats: dict[str, int] = {}
        while True:
            self._write(CLAIM)
            rivals = self._evict_dead_writers()
            if not rivals:
                self.confirm()
                return
            self._file(self._id, CLAIM).unlink(missing_ok=True)
            for rival, heartbeat in rivals.items():
                if heartbeat is None:  # It is trying to acquire the lease too. The random sleep breaks the tie.
                    continue
                if _is_alive(rival) or first_heartbeats.get(rival, heartbeat) != heartbeat:
                    raise OagError(f"{self._root} is being written by {self._describe(rival)}")
                if rival not in first_heartbeats:
                    info(f"Waiting up to {self._seconds:.0f} s to see if {self._describe(rival)} is still running")
                    first_heartbeats[rival] = heartbeat
            time.sleep(random.uniform(0.2, 1) * min(2, self._seconds / RENEWALS_PER_LEASE))

    def _evict_dead_writers(self) -> dict[str, int | None]:
        """Delete the lease files of writers that have died or timed out, and return the other writers that remain.

        The result maps each one's id to the time of its last renewal, or to None if it is still acquiring the lease.
        """
        if not (times := self._file_times()).get((self._id, CLAIM)):
            raise OSError(f"{self._folder} does not list a file that was just written, so it cannot be used for locks")
        cutoff = times[self._id, CLAIM] - self._seconds * 1e9

        def active_writers() -> set[str]:
            return {writer_id for (writer_id, _), modified in times.items() if modified > cutoff}

        writers = {writer_id for writer_id, _ in times}
        dead = {writer_id for writer_id in writers if _is_alive(writer_id) is False}
        if expired := writers - active_writers() - dead:
            for writer_id in expired:
                self._file(writer_id, CLAIM).unlink(missing_ok=True)
            times = self._file_times()  # A writer may have renewed just before its claim was deleted.
            dead |= expired - active_writers()
        for writer_id in dead:
            self._remove_files(writer_id)
        return {other: times.get((other, HEARTBEAT)) for other, _ in times if other != self._id and other not in dead}

    def _file_times(self) -> dict[tuple[str, str], int]:
        """Return the modification time of each claim and heartbeat, keyed by (writer id, kind of file)."""
        times = {}
        for file in self._folder.glob("*.*"):
            if (kind := file.suffix[1:]) in (CLAIM, HEARTBEAT):
                with suppress(FileNotFoundError):
                    times[file.stem, kind] = file.stat().st_mtime_ns
        return times

    def _describe(self, writer_id: str) -> str:
        """Return a writer's description of itself, from its heartbeat file."""
        with suppress(FileNotFoundError):
            if description := self._file(writer_id, HEARTBEAT).read_text(encoding="utf-8"):
                return description
        return "another process"

    def _file(self, writer_id: str, kind: str) -> Location:
        """Return the path of a writer's claim file or heartbeat file, as `kind` says."""
        return self._folder / f"{writer_id}.{kind}"

    def _write(self, kind: str) -> None:
        """Write or rewrite this writer's `CLAIM` or `HEARTBEAT` file."""
        with self._write_mutex, open_output(self._file(self._id, kind)) as stream:
            stream.write(describe_process(self._snapshot).encode())

    def _remove_files(self, writer_id: str) -> None:
        """Delete a writer's claim, heartbeat and liveness files, which ends its lease."""
        for kind in (CLAIM, HEARTBEAT):
            self._file(writer_id, kind).unlink(missing_ok=True)
        with suppress(OSError):
            _liveness_path(writer_id).unlink()


def _liveness_path(writer_id: str) -> Path:
    """Return the local file by which processes on this host can tell whether a writer is still running."""
    return Path(tempfile.gettempdir(), f"oag-lease-{socket.gethostname()}-{writer_id}")


def _is_alive(writer_id: str) -> bool | None:
    """Return whether the writer's process is running, or None if it is not on this host."""
    try:
        with _liveness_path(writer_id).open() as file:
            return not try_lock(file, shared=True)
    except OSError:
        return None
