"""One writer at a time in a store that has no locks: an expiring lease.

pyarrow has no conditional write, so writers never contend for one file. Each writes a claim of its own and then lists
the others' claims: of two that try at once, at least one sees the other and steps back. The winner renews a second
file, its pulse. A silent writer is ousted by deleting its claim, which it never writes again. Ages are differences
between the store's own times, so the writers' clocks do not matter.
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
from oag.graph.lake.locations import Location, writer
from oag.graph.lake.locks import this_writer, try_lock
from oag.progress import note

SECONDS = 120
RENEWALS = 12
"""In each term, so that a few may fail."""


class Lease:
    def __init__(self, lake: Location, scope: str, seconds: float = SECONDS) -> None:
        self._lake, self._folder, self._seconds = lake, lake / "leases" / scope, seconds
        self._id, self._run = uuid4().hex, ""
        self._ended, self._writing = threading.Event(), threading.Lock()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        self._witness = _witness(self._id).open("x")
        try_lock(self._witness)
        try:
            self._acquire()
        except BaseException:
            self.__exit__()
            raise
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._renewer.is_alive():
            self._renewer.join()
        with self._witness, suppress(OSError):  # What cannot be removed now is seen to be dead, or expires.
            self._remove(self._id)

    def sign(self, run: str) -> None:
        """Tell other writers which run this is."""
        self._run = run
        self.confirm()

    def confirm(self) -> None:
        """Renew the lease. If this returns, nobody else can have it for a whole term."""
        self._write("pulse")
        if not self._file(self._id, "claim").is_file():
            raise OagError(f"the lease on {self._lake} was lost, so another writer may have it: run this again")

    def abandon(self, loss: OagError) -> None:
        """End at once, and Spark with us: whatever we went on to write or tidy away may be the new holder's."""
        note(f"oag: {loss}")
        with suppress(OSError):
            self._remove(self._id)
        os._exit(loss.exit_status)

    def _keep_renewing(self) -> None:
        while not self._ended.wait(self._seconds / RENEWALS):
            try:
                self.confirm()
            except OSError as error:
                note(f"  the lease could not be renewed: {error}")
            except OagError as loss:
                self.abandon(loss)
                return

    def _acquire(self) -> None:
        """A holder on another host is watched until it renews, and so is alive, or until its lease runs out."""
        first_seen: dict[str, int] = {}
        while True:
            self._write("claim")
            rivals = self._rivals()
            if not rivals:
                self.confirm()
                return
            self._file(self._id, "claim").unlink(missing_ok=True)
            for rival, pulse in rivals.items():
                if pulse is None:
                    continue
                if _is_alive_here(rival) or first_seen.get(rival, pulse) != pulse:
                    raise OagError(f"{self._lake} is being written by {self._holder(rival)}")
                if rival not in first_seen:
                    note(f"Waiting up to {self._seconds:.0f} s to see if {self._holder(rival)} is still at work")
                    first_seen[rival] = pulse
            time.sleep(random.uniform(0.2, 1) * min(2, self._seconds / RENEWALS))

    def _rivals(self) -> dict[str, int | None]:
        """Oust the dead. For each of the others, the time of its pulse, or None if it has only a claim."""
        if not (times := self._times()).get((self._id, "claim")):
            raise OSError(f"{self._folder} does not list a file just written, so writers cannot be kept apart there")
        oldest = times[self._id, "claim"] - self._seconds * 1e9
        dead = {one for one, _ in times if _is_alive_here(one) is False}
        if silent := {one for one, _ in times} - {one for (one, _), at in times.items() if at > oldest} - dead:
            for one in silent:
                self._file(one, "claim").unlink(missing_ok=True)
            times = self._times()  # One of them may have renewed just before its claim went.
            dead |= silent - {one for (one, _), at in times.items() if at > oldest}
        for one in dead:
            self._remove(one)
        return {one: times.get((one, "pulse")) for one, _ in times if one != self._id and one not in dead}

    def _times(self) -> dict[tuple[str, str], int]:
        times = {}
        for file in self._folder.glob("*.*"):
            if file.suffix in (".claim", ".pulse"):
                with suppress(FileNotFoundError):
                    times[file.stem, file.suffix[1:]] = file.stat().st_mtime_ns
        return times

    def _holder(self, one: str) -> str:
        with suppress(FileNotFoundError):
            if described := self._file(one, "pulse").read_text(encoding="utf-8"):
                return described
        return "another process"

    def _file(self, one: str, kind: str) -> Location:
        return self._folder / f"{one}.{kind}"

    def _write(self, kind: str) -> None:
        with self._writing, writer(self._file(self._id, kind)) as stream:
            stream.write(this_writer(self._run).encode())

    def _remove(self, one: str) -> None:
        for kind in ("claim", "pulse"):
            self._file(one, kind).unlink(missing_ok=True)
        with suppress(OSError):
            _witness(one).unlink()


def lease_holder(lake: Location, scope: str) -> str | None:
    """For showing only, since it goes by this machine's clock."""
    for pulse in (lake / "leases" / scope).glob("*.pulse"):
        with suppress(FileNotFoundError):
            if time.time() - pulse.stat().st_mtime_ns / 1e9 < SECONDS and _is_alive_here(pulse.stem) is not False:
                return pulse.read_text(encoding="utf-8")
    return None


def _witness(one: str) -> Path:
    """A local file that the writer keeps locked, by which others on its host know at once if it has died."""
    return Path(tempfile.gettempdir(), f"oag-lease-{socket.gethostname()}-{one}")


def _is_alive_here(one: str) -> bool | None:
    """None for a writer that is not on this host."""
    try:
        with _witness(one).open() as file:
            return not try_lock(file, shared=True)
    except OSError:
        return None
