"""The newest complete delivery of each source, in a folder laid out as `SOURCE/DELIVERY`."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass

from oag.errors import InputError
from oag.graph.lake.inventory import MARKER
from oag.graph.lake.locations import Location, matching
from oag.progress import note

BESIDE = re.compile(r"(.+)\.ready", re.IGNORECASE)
UNFINISHED = re.compile(r".+\.(part|partial|filepart|tmp|crdownload|aria2|_copying_)|\..+\.\w+\.\w{6}", re.IGNORECASE)
"""What copying tools call a file until it is whole. The last is rsync's."""
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(1[0-2]|0[1-9]|(?<=\D)[1-9])(?:[-_.]?(\d\d?))?(?!\d)")


@dataclass(frozen=True)
class DeliverySettings:
    quiet_minutes: float = 0
    """A delivery with no marker is complete once no file in it has changed for this long. 0 always needs a marker."""

    def __post_init__(self) -> None:
        if not 0 <= self.quiet_minutes <= 1e6:
            raise ValueError("quiet_minutes must be between 0 and 1,000,000")


@dataclass(frozen=True)
class Delivery:
    place: Location
    arrived_ns: int
    lack: str | None
    """Why it is not complete."""

    @property
    def date(self) -> tuple[int, ...] | None:
        found = DATE.search(self.place.name)
        return tuple(int(part or 0) for part in found.groups()) if found else None


def newest_deliveries(
    landing: Location, sources: Collection[str], settings: DeliverySettings, in_use: Collection[str] = ()
) -> dict[str, list[Location]]:
    """`in_use` has the paths that the current snapshot was built from."""
    if not landing.is_dir():
        raise InputError(f"the landing folder {landing} does not exist")
    chosen: dict[str, list[Location]] = {}
    for folder in _entries(landing):
        if (source := folder.name.lower()) not in sources or not folder.is_dir():
            note(f"  {folder} is ignored: a source's folder is called {', '.join(sources)}")
        elif source in chosen:
            raise InputError(f"{landing} has two folders for {source}: keep one")
        elif place := _newest(_deliveries(folder, settings), in_use):
            chosen[source] = [place]
    return chosen


def _newest(deliveries: list[Delivery], in_use: Collection[str]) -> Location | None:
    """By the dates in their names where all have one, so that a late copy of an old dump is not taken for news."""
    are_dated = all(one.date for one in deliveries if not one.lack)
    ranked = sorted(deliveries, key=lambda one: ((are_dated and one.date) or (), one.arrived_ns, one.place.name))
    for one in reversed(ranked):
        if one.lack is None:
            return one.place
        if str(one.place) in in_use:
            raise InputError(f"the current snapshot was built from {one.place}, which is now incomplete: {one.lack}")
        note(f"  {one.place} is passed over: {one.lack}")
    return None


def _deliveries(folder: Location, settings: DeliverySettings) -> list[Delivery]:
    entries = _entries(folder)
    if any(MARKER.fullmatch(entry.name) for entry in entries):
        return [_delivery(folder, None, settings)]
    beside = {found[1]: entry for entry in entries if (found := BESIDE.fullmatch(entry.name))}
    return [_delivery(entry, beside.get(entry.name), settings) for entry in entries if entry not in beside.values()]


def _delivery(place: Location, beside: Location | None, settings: DeliverySettings) -> Delivery:
    try:
        files = [file for file in place.rglob("*") if not file.is_dir()] if place.is_dir() else [place]
        markers = [file for file in files if MARKER.fullmatch(file.name) and file.parent == place]
        stats = {file: file.stat() for file in files if file not in markers}
        marked = max((one.stat().st_mtime_ns for one in filter(None, [*markers, beside])), default=None)
    except FileNotFoundError:
        return Delivery(place, time.time_ns(), "its files are still moving")
    if unfinished := next((file for file in stats if UNFINISHED.fullmatch(file.name)), None):
        return Delivery(place, time.time_ns(), f"{unfinished.name} is still being copied")
    if not (stats := {file: stat for file, stat in stats.items() if not file.name.startswith(".")}):
        return Delivery(place, 0, "it is empty")
    last = max(stats, key=lambda file: stats[file].st_mtime_ns)
    if marked is not None:
        is_late = stats[last].st_mtime_ns > marked
        return Delivery(place, marked, f"{last.name} is newer than the marker: touch that again" if is_late else None)
    # A copy may keep its original's modification time, but not its time of change.
    changed = max(max(one.st_mtime_ns, getattr(one, "st_ctime_ns", 0)) for one in stats.values())
    if settings.quiet_minutes:
        is_quiet = time.time_ns() - changed > settings.quiet_minutes * 60e9
        return Delivery(place, changed, None if is_quiet else "it has no marker, and has not been quiet long enough")
    marker = "READY in it" if place.is_dir() else f"{place.name}.READY beside it"
    return Delivery(place, changed, f"it has no marker: once it is whole, create {marker}")


def _entries(folder: Location) -> list[Location]:
    return matching(folder, "[!.]*")
