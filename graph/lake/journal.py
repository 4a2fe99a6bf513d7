"""An append-only log in a lake, for what people enter by hand: curators' decisions and labels.

Each entry is a file of its own, under a name that no other writer can choose. So writers need no lock, none can
overwrite another's entry, and the log works in an object store too.
"""

import os
import time
from pathlib import Path
from uuid import uuid4

from oag.graph.lake.layout import Json, now, read_manifest, write_manifest
from oag.graph.lake.locations import Location, sorted_glob


class Journal:
    """The entries in one folder. An entry's id sorts by the time at which it was added."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self._read: dict[str, tuple[int, Json]] = {}
        """Each entry that has been read, with its file's modification time."""

    def append(self, content: Json) -> Json:
        """Store an entry, and return it with its `id` and the time, `at`. It is on disk when this returns."""
        entry = {"id": f"{time.time_ns():016x}{uuid4().hex[:8]}", "at": now(), **content}
        self.replace(entry)
        return entry

    def replace(self, entry: Json) -> None:
        """Write an entry under its id. Only a purge may do this to an entry that exists."""
        write_manifest(self.folder / f"{entry['id']}.json", entry)
        if isinstance(self.folder, Path):  # The file's name must reach the disk too.
            descriptor = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def entries(self) -> list[Json]:
        """Return all the entries, oldest first, including those of other processes. Do not change them."""
        current = {}
        for file in sorted_glob(self.folder, "[!.]*.json"):
            modified, known = file.stat().st_mtime_ns, self._read.get(file.name)
            if known and known[0] == modified:
                current[file.name] = known
            elif entry := read_manifest(file):
                current[file.name] = modified, entry
        self._read = current
        return [entry for _, entry in current.values()]
