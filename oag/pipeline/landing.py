"""Find the newest complete delivery of each source in the landing folder, which is laid out as `SOURCE/DELIVERY`.

A *delivery* is one whole dump, as a folder or a file. A *marker* is a file that says that copying it has finished.
"""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass

from oag.errors import InputError
from oag.graph.lake.inventory import READY_MARKER
from oag.graph.lake.locations import Location, sorted_glob
from oag.progress import info

SIBLING_MARKER = re.compile(r"(.+)\.ready", re.IGNORECASE)
"""The name of a marker that lies beside its delivery, such as `v14.tar.gz.READY`."""
PARTIAL_FILE = re.compile(r".+\.(part|partial|filepart|tmp|crdownload|aria2|_copying_)|\..+\.\w+\.\w{6}", re.IGNORECASE)
"""The temporary names that copying tools give to a file until it is complete. The last form is rsync's."""
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(1[0-2]|0[1-9]|(?<=\D)[1-9])(?:[-_.]?(\d\d?))?(?!\d)")
"""A year, a month and an optional day, as in `2026-11`, `2026_3` or `20261105`."""


@dataclass(frozen=True)
class DeliverySettings:
    """When a delivery counts as complete."""

    quiet_minutes: float = 0
    """A delivery with no marker is complete once none of its files has changed for this long. 0 requires a marker."""

    def __post_init__(self) -> None:
        if not 0 <= self.quiet_minutes <= 1e6:
            raise ValueError("quiet_minutes must be between 0 and 1,000,000")


@dataclass(frozen=True)
class Delivery:
    """One dump in the landing folder, which may still be arriving."""

    path: Location
    arrived_ns: int
    """The time of its marker or else of its last change, in nanoseconds since the epoch."""
    problem: str | None
    """Why it is not complete, or None if it is."""

    @property
    def date(self) -> tuple[int, ...] | None:
        """The year, month and day (or 0) in its name."""
        match = DATE.search(self.path.name)
        return tuple(int(part or 0) for part in match.groups()) if match else None


def newest_deliveries(
    landing: Location, sources: Collection[str], settings: DeliverySettings, in_use: Collection[str] = ()
) -> dict[str, list[Location]]:
    """Return the path of each source's newest complete delivery, in a list of one.

    `in_use` has the paths that the current snapshot was built from. If one of those has become incomplete, the build
    is refused, since falling back to an older delivery would lose data.
    """
    if not landing.is_dir():
        raise InputError(f"the landing folder {landing} does not exist")
    newest: dict[str, list[Location]] = {}
    for folder in _visible_entries(landing):
        if (source := folder.name.lower()) not in sources or not folder.is_dir():
            info(f"  {folder} is ignored: a source's folder must be called one of {', '.join(sources)}")
        elif source in newest:
            raise InputError(f"{landing} has two folders for {source}: keep one")
        elif path := _newest_complete(_list_deliveries(folder, settings), in_use):
            newest[source] = [path]
    return newest


def _newest_complete(deliveries: list[Delivery], in_use: Collection[str]) -> Location | None:
    """Return the path of the newest complete delivery.

    If all complete ones have a date in their name, that decides, so that a late copy of an old dump is not taken for
    a new one. Otherwise the time of arrival does.
    """
    all_dated = all(delivery.date for delivery in deliveries if not delivery.problem)
    ranked = sorted(deliveries, key=lambda item: ((all_dated and item.date) or (), item.arrived_ns, item.path.name))
    for delivery in reversed(ranked):
        path, problem = delivery.path, delivery.problem
        if problem is None:
            return path
        if str(path) in in_use:
            raise InputError(f"the current snapshot was built from {path}, which is now incomplete: {problem}")
        info(f"  {path} is skipped: {problem}")
    return None


def _list_deliveries(folder: Location, settings: DeliverySettings) -> list[Delivery]:
    """Return the deliveries in one source's folder. If that folder has a `READY` file, it is the only delivery."""
    entries = _visible_entries(folder)
    if any(READY_MARKER.fullmatch(entry.name) for entry in entries):
        return [_inspect(folder, None, settings)]
    markers = {match[1]: entry for entry in entries if (match := SIBLING_MARKER.fullmatch(entry.name))}
    return [_inspect(entry, markers.get(entry.name), settings) for entry in entries if entry not in markers.values()]


def _inspect(path: Location, sibling_marker: Location | None, settings: DeliverySettings) -> Delivery:
    """Work out when the delivery at `path` arrived, and whether it is complete.

    `sibling_marker` is the file `NAME.READY` beside it, if there is one.
    """
    try:
        files = [file for file in path.rglob("*") if not file.is_dir()] if path.is_dir() else [path]
        markers = [file for file in files if READY_MARKER.fullmatch(file.name) and file.parent == path]
        stats = {file: file.stat() for file in files if file not in markers}
        marked_ns = max((file.stat().st_mtime_ns for file in filter(None, [*markers, sibling_marker])), default=None)
    except FileNotFoundError:
        return Delivery(path, time.time_ns(), "its files are still being moved")
    if partial := next((file for file in stats if PARTIAL_FILE.fullmatch(file.name)), None):
        return Delivery(path, time.time_ns(), f"{partial.name} is still being copied")
    if not (stats := {file: stat for file, stat in stats.items() if not file.name.startswith(".")}):
        return Delivery(path, 0, "it is empty")
    if marked_ns is not None:
        last = max(stats, key=lambda file: stats[file].st_mtime_ns)
        problem = f"{last.name} is newer than the marker: touch the marker again"
        return Delivery(path, marked_ns, problem if stats[last].st_mtime_ns > marked_ns else None)
    # A copy may keep the modification time of its original, but not the change time.
    changed_ns = max(max(stat.st_mtime_ns, getattr(stat, "st_ctime_ns", 0)) for stat in stats.values())
    if settings.quiet_minutes:
        is_quiet = time.time_ns() - changed_ns > settings.quiet_minutes * 60e9
        return Delivery(path, changed_ns, None if is_quiet else "it has no marker file, and changed too recently")
    marker = "READY in it" if path.is_dir() else f"{path.name}.READY beside it"
    return Delivery(path, changed_ns, f"it has no marker file. Once the copy has finished, create {marker}")


def _visible_entries(folder: Location) -> list[Location]:
    """Return the files and subfolders whose names do not start with a dot, sorted."""
    return sorted_glob(folder, "[!.]*")
