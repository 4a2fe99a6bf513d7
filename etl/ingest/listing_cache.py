"""Remember the members of compressed tar archives, which can be listed only by decompressing the whole archive.

Every stage of a run finds the dumps again, in its own process under Airflow. The cache has each member's name, position
and detected format. It has none of their text, so a takedown need not change it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from oag.errors import InputError
from oag.etl.io.archives import tar_codec
from oag.etl.io.files import DumpFile
from oag.etl.io.streams import TarMember
from oag.graph.lake.file_fingerprints import CLOCK_TICK_NS, file_fingerprint
from oag.graph.lake.layout import Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location


class DetectedFile(NamedTuple):
    """A file, with what its first bytes showed."""

    file: DumpFile
    """Has its `role`, and no preview."""
    owner: str | None = None
    """The source that it belongs to, if that is not the source that it was given for."""
    mag_role: str | None = None
    """Its role in MAG, if it was given for AMiner but belongs to OAG's MAG half."""


class ListingCache:
    """The listings of archives in a JSON file. Each is valid for one source, file fingerprint and version of oag."""

    def __init__(self, path: Location, code_version: str) -> None:
        self.path, self.code_version = path, code_version
        self.stored: Json = {}
        self.in_use: Json = {}
        with suppress(InputError):  # If the cache is damaged, the archives are simply listed again.
            self.stored = (read_manifest(path) or {}).get("archives", {})

    def list_files(self, source: str, file: DumpFile, detect: Callable[[], list[DetectedFile]]) -> list[DetectedFile]:
        """Return the result of `detect`, which lists `file` for `source`, or else the cached members of that file."""
        if not ((codec := tar_codec(file.path)) and file.path.is_file()):
            return detect()
        key = f"{source} {file.path.absolute()}"
        version = [self.code_version, file.name, *file_fingerprint(file.path)]  # Its folder's name can decide a role.
        if (listing := self.stored.get(key, {})).get("version") == version:
            self.in_use[key] = listing
            return [_from_row(file, codec, row) for row in listing["members"]]
        is_settled = getattr(file.path.stat(), "st_ctime_ns", 0) < time.time_ns() - CLOCK_TICK_NS
        members = detect()
        if is_settled:
            self.in_use[key] = {"version": version, "members": [_to_row(file, member) for member in members]}
        return members

    def save(self) -> None:
        """Store the listings that were used, and forget the others."""
        if self.in_use != self.stored:
            write_manifest(self.path, {"archives": self.in_use})


def _to_row(archive: DumpFile, member: DetectedFile) -> list[Any]:
    """Return the values that the cache stores for a member of the archive."""
    file, owner, mag_role = member
    assert isinstance(file.storage, TarMember)
    name = file.name.removeprefix(f"{archive.name}/")
    return [name, file.storage.start, file.storage.size, file.is_unsupported, file.role, owner, mag_role]


def _from_row(archive: DumpFile, codec: str, row: list[Any]) -> DetectedFile:
    """Return the member of the archive that `_to_row` described."""
    name, start, size, is_unsupported, role, owner, mag_role = row
    storage = TarMember(archive.path, codec, start, size)
    file = DumpFile(archive.path / name, f"{archive.name}/{name}", role, storage=storage)
    return DetectedFile(replace(file, is_unsupported=is_unsupported), owner, mag_role)
