"""Telling whether a file has changed. Its size and modification time do not, since copying tools set the time."""

import hashlib
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path

from oag.errors import InputError
from oag.graph.lake.layout import read_manifest, write_manifest
from oag.graph.lake.locations import Location, reader
from oag.progress import size, step

DIGESTS = "digests.json"
FILES_AT_ONCE = 8
REQUESTS_AT_ONCE = 32
CLOCK_TICK_NS = 2 * 10**9
"""The coarsest clock of a file system. A file changed within the last tick may change again and keep its stamp."""
ANNOUNCED_BYTES = 2**30

Stamp = tuple[int, int, str]


def stamp_of(file: Location) -> Stamp:
    """Its size, its modification time, and what no rewrite keeps: the change time and inode, or the store's ETag.

    A `chmod` or a copy also gives a local file a new stamp.
    """
    if isinstance(file, Path):
        stat = file.stat()
        return stat.st_size, stat.st_mtime_ns, f"{stat.st_ctime_ns}:{stat.st_ino}"
    with reader(file) as content:
        etag = content.metadata().get("ETag", b"").decode().strip('"')
    return *file.stat(), "" if etag.startswith("0" * 32) else etag  # Some servers give zeros for want of one.


def stamps_of(files: Collection[Location]) -> dict[str, Stamp]:
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return dict(zip(map(str, files), pool.map(stamp_of, files), strict=True))


def content_digests(files: Collection[Location], cache: Location | None = None) -> dict[Location, str]:
    """A text for each file that changes only with its content: the SHA-256, or in a store the ETag.

    A local file is read, unless the `cache` has its digest under its present stamp.
    """
    started, stamps, cached = time.time_ns(), stamps_of(files), _cached(cache)
    local = {str(file): file for file in files if isinstance(file, Path)}
    digests = {name: cached[name][-1] for name in local if cached.get(name, [])[:-1] == list(stamps[name])}
    unread = [name for name in local if name not in digests]
    total = sum(stamps[name][0] for name in unread)
    announced = step(f"hashing {size(total)} of new or changed files") if total > ANNOUNCED_BYTES else nullcontext()
    with announced, ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        digests |= zip(unread, pool.map(_sha256, (local[name] for name in unread)), strict=True)
    settled = (name for name, file in local.items() if file.stat().st_ctime_ns < started - CLOCK_TICK_NS)
    if cache and (entries := {name: [*stamps[name], digests[name]] for name in settled}) != cached:
        write_manifest(cache, {"files": entries})
    # Without an ETag, as in HDFS, there are only the path and the time.
    return {file: digests.get(str(file)) or stamps[str(file)][2] or f"{file} {stamps[str(file)][1]}" for file in files}


def _cached(cache: Location | None) -> dict[str, list]:
    with suppress(InputError):  # A damaged cache costs a second reading.
        return dict(((cache and read_manifest(cache)) or {}).get("files", {}))
    return {}


def _sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
