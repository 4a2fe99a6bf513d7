"""Create and delete the deliveries in one source's subfolder of the landing folder.

    LANDING/dblp/2026-11-01/dblp.xml.gz
    LANDING/dblp/2026-11-01/.fetch.json     the inventory: versions, digests, and where the next harvest starts
    LANDING/dblp/2026-11-01/READY
    LANDING/dblp/.fetch/                    the lock and unfinished work. A build ignores names that start with a dot

A delivery is assembled under `.fetch`, and then renamed. It never changes afterwards.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from oag.errors import InputError
from oag.graph.lake.file_fingerprints import content_digests
from oag.graph.lake.inventory import READY_MARKER, file_sha256
from oag.graph.lake.layout import Json, read_manifest, write_manifest
from oag.graph.lake.locations import free_disk, remove_tree
from oag.graph.lake.locks import FileLock
from oag.progress import format_size, info

INVENTORY, MARKER = ".fetch.json", "READY"
SPARE_BYTES = 100 * 2**20
"""How much of the disk a fetch leaves free."""
_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:\.(\d+))?")
"""The name of a fetched delivery: the day, and a number from the day's second delivery on."""


class StoredFile(NamedTuple):
    """A complete local file, in the last delivery or among the downloads."""

    path: Path
    version: str


@dataclass(frozen=True)
class Release:
    """The files of the next delivery by name, and any `state` that the source needs for the fetch after it."""

    files: dict[str, StoredFile]
    state: Json = field(default_factory=dict)


class SourceFolder:
    """One source's folder. `selection` is the filter that chose its records, or empty for the whole source."""

    def __init__(self, landing: Path, source: str, selection: str = "") -> None:
        existing = (path for path in sorted(landing.glob("*")) if path.name.lower() == source)
        self.path, self.selection = next(existing, landing / source), selection
        self._work = self.path / ".fetch"
        self.downloads, self.pages = self._work / "downloads", self._work / "pages"
        self._draft = self._work / "draft"
        self._digest = cache(file_sha256)

    def lock(self) -> FileLock:
        """Return the lock that allows one fetch at a time in this folder."""
        return FileLock(self._work, "fetch")

    def check_accepts_delivery(self) -> None:
        """Refuse a folder in which a new delivery would be mixed with other files, or replace other records."""
        entries = sorted(self.path.glob("[!.]*"))
        if any(READY_MARKER.fullmatch(entry.name) for entry in entries):
            raise InputError(f"{self.path} is itself a delivery: move its files and its marker into a subfolder")
        if any(self.downloads.glob("*")):
            entries.append(self.downloads)
        for entry in entries:
            if (other := (read_manifest(entry / INVENTORY) or {}).get("filter", "")) != self.selection:
                found, wanted = (f"the filter {text}" if text else "no filter" for text in (other, self.selection))
                raise InputError(
                    f"{entry} was obtained with {found}, and this fetch has {wanted}: "
                    "use another landing folder, or delete that first"
                )

    def fetched_deliveries(self) -> list[Path]:
        """Return the deliveries that a fetch made, oldest first. One that was copied or renamed is the user's."""
        named = (path for path in self.path.glob("*") if _NAME.fullmatch(path.name) and not path.is_symlink())
        ours = (path for path in named if (read_manifest(path / INVENTORY) or {}).get("name") == path.name)
        return sorted(ours, key=_day_and_number)

    @cached_property
    def latest(self) -> Path | None:
        """The newest fetched delivery that has its marker."""
        return next((path for path in reversed(self.fetched_deliveries()) if (path / MARKER).exists()), None)

    @cached_property
    def _inventory(self) -> Json:
        return (self.latest and read_manifest(self.latest / INVENTORY)) or {"files": {}, "state": {}}

    def reusable(self, name: str, version: str) -> StoredFile | None:
        """Return the latest delivery's file of this name, if it has this version and nobody has changed it."""
        entry = self._inventory["files"].get(name)
        if not (self.latest and entry and entry["version"] == version and (path := self.latest / name).is_file()):
            return None
        # If the modification time differs, as after the landing folder was copied, the content decides.
        is_intact = _size_and_time(path).items() <= entry.items() or self._digest(path) == entry["sha256"]
        return StoredFile(path, version) if is_intact else None

    def latest_release(self) -> Release | None:
        """Return the content of the latest delivery, or None if there is none or any of its files has changed."""
        files = {name: self.reusable(name, entry["version"]) for name, entry in self._inventory["files"].items()}
        intact = {name: file for name, file in files.items() if file}
        return Release(intact, self._inventory["state"]) if intact and intact == files else None

    def is_unchanged(self, release: Release) -> bool:
        """Return whether the release consists of exactly the latest delivery's files."""
        latest = self.latest_release()
        return latest is not None and latest.files == release.files

    def check_free_disk(self, new_bytes: int, files: Iterable[StoredFile] = ()) -> None:
        """Raise unless there is room for `new_bytes`, and for copies of any reused `files` that cannot be linked."""
        reused = [file.path for file in files if not file.path.is_relative_to(self._work)]
        if reused and not self._can_link(reused[0]):
            new_bytes += sum(path.stat().st_size for path in reused)
        if (free := free_disk(self.path) or 0) < (needed := new_bytes + SPARE_BYTES):
            raise InputError(f"{self.path} has {format_size(free)} free, and the fetch needs {format_size(needed)}")

    def deliver(self, release: Release) -> Path:
        """Make a delivery of the release, and return its folder. A reused file is a hard link if possible."""
        new_files = [file.path for file in release.files.values() if file.path.is_relative_to(self._work)]
        digests = content_digests(new_files)
        remove_tree(self._draft)
        # Reused files come first. Copying may take long, and an interruption must find the downloads in place.
        for name, file in sorted(release.files.items(), key=lambda item: item[1].path.is_relative_to(self._work)):
            (target := self._draft / name).parent.mkdir(parents=True, exist_ok=True)
            if file.path.is_relative_to(self._work):
                file.path.rename(target)
            elif not _try_link(file.path, target):
                shutil.copy2(file.path, target)
        delivery = self.path / self._new_name()
        files = {
            name: {
                "version": file.version,
                "sha256": digests.get(file.path) or self._inventory["files"][name]["sha256"],
                **_size_and_time(self._draft / name),
            }
            for name, file in release.files.items()
        }
        inventory = {"name": delivery.name, "filter": self.selection, "state": release.state, "files": files}
        write_manifest(self._draft / INVENTORY, inventory)
        (self._draft / MARKER).touch()
        self._draft.rename(delivery)
        return delivery

    def clear_work(self) -> None:
        """Delete the downloads and pages, once they have been delivered or have proved to be nothing new."""
        for folder in (self.downloads, self.pages, self._draft):
            remove_tree(folder)

    def remove_old_deliveries(self, keep: int, needed: Collection[str]) -> None:
        """Delete fetched deliveries, except the `keep` newest, those named in `needed` and those with other files."""
        complete = [path for path in self.fetched_deliveries() if (path / MARKER).exists()]
        for delivery in (path for path in complete[:-keep] if path.name not in needed):
            ours = {INVENTORY, MARKER, *(read_manifest(delivery / INVENTORY) or {})["files"]}
            found = (path for path in delivery.rglob("*") if path.is_symlink() or not path.is_dir())
            if added := next((path for path in found if path.relative_to(delivery).as_posix() not in ours), None):
                info(f"  {delivery} is kept, because {added.name} was added to it")
                continue
            remove_tree(self._draft)
            delivery.rename(self._draft)  # A build never sees a half-deleted delivery.
            remove_tree(self._draft)
            info(f"  removed the old delivery {delivery}")

    def _new_name(self) -> str:
        """Return today's date in UTC, with a number if that is needed to come after every fetched delivery."""
        today = datetime.now(UTC).date().isoformat()
        taken = [
            *self.fetched_deliveries(),
            *(path for path in self.path.glob(f"{today}*") if _NAME.fullmatch(path.name)),
        ]
        day, number = max([(today, 0), *map(_day_and_number, taken)])
        return f"{day}.{number + 1}" if number else day

    def _can_link(self, file: Path) -> bool:
        """Return whether the file system allows a hard link to the file."""
        probe = self._work / "link"
        probe.unlink(missing_ok=True)
        if is_linked := _try_link(file, probe):
            probe.unlink()
        return is_linked


def _day_and_number(delivery: Path) -> tuple[str, int]:
    day, _, number = delivery.name.partition(".")
    return day, int(number or 1)


def _size_and_time(path: Path) -> Json:
    stat = path.stat()
    return {"size": stat.st_size, "modified_ns": stat.st_mtime_ns}


def _try_link(file: Path, link: Path) -> bool:
    """Create a hard link, and return whether that succeeded."""
    try:
        os.link(file, link)
    except OSError:
        return False
    return True
