"""Detect whether a file has changed.

A *fingerprint* is cheap to get, and changes whenever the file is rewritten. Size and modification time alone would not
do, because copying tools set the time. A *digest* changes only when the content does, but the file must be read.
"""

import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path

from oag.errors import InputError
from oag.graph.lake.inventory import HASHING_THREADS, file_sha256
from oag.graph.lake.layout import read_manifest, write_manifest
from oag.graph.lake.locations import Location, open_input
from oag.progress import format_size, step

DIGEST_CACHE = "digests.json"
REQUEST_THREADS = 32
CLOCK_TICK_NS = 2 * 10**9
"""The coarsest clock of any file system. A file that changed this recently may change again with no new fingerprint."""
MAX_SILENT_BYTES = 2**30
"""Hashing more than this gets a progress line."""

FileFingerprint = tuple[int, int, str]
"""A file's fingerprint: its size, its modification time in nanoseconds, and a version tag."""


def file_fingerprint(file: Location) -> FileFingerprint:
    """Return (size, modification time in ns, version tag), which changes whenever the file is rewritten.

    The version tag is something that no rewrite preserves: a local file's change time and inode, or an object's ETag.
    So a `chmod` or a copy also gives a local file a new fingerprint.
    """
    if isinstance(file, Path):
        stat = file.stat()
        return stat.st_size, stat.st_mtime_ns, f"{stat.st_ctime_ns}:{stat.st_ino}"
    with open_input(file) as stream:
        etag = stream.metadata().get("ETag", b"").decode().strip('"')
    return *file.stat(), "" if etag.startswith("0" * 32) else etag  # Some servers send zeros if they have no ETag.


def file_fingerprints(files: Collection[Location]) -> dict[str, FileFingerprint]:
    """Return (size, modification time in ns, version tag) for each file, keyed by its path."""
    with ThreadPoolExecutor(REQUEST_THREADS) as pool:
        return dict(zip(map(str, files), pool.map(file_fingerprint, files), strict=True))


def content_digests(files: Collection[Location], cache: Location | None = None) -> dict[Location, str]:
    """Return a string for each file that identifies its content: the SHA-256 of a local file, or an object's ETag.

    `cache` is a JSON file of `{path: [*fingerprint, digest]}`. A local file is not read again if the cache has its
    present fingerprint.
    """
    started, fingerprints, cached = time.time_ns(), file_fingerprints(files), _read_cache(cache)
    local = {str(file): file for file in files if isinstance(file, Path)}
    digests = {path: cached[path][-1] for path in local if cached.get(path, [])[:-1] == list(fingerprints[path])}
    unread = [path for path in local if path not in digests]
    total = sum(fingerprints[path][0] for path in unread)
    message = f"hashing {format_size(total)} of new or changed files"
    progress = step(message) if total > MAX_SILENT_BYTES else nullcontext()
    with progress, ThreadPoolExecutor(HASHING_THREADS) as pool:
        digests |= zip(unread, pool.map(file_sha256, (local[path] for path in unread)), strict=True)
    cacheable = (path for path, file in local.items() if file.stat().st_ctime_ns < started - CLOCK_TICK_NS)
    if cache and (entries := {path: [*fingerprints[path], digests[path]] for path in cacheable}) != cached:
        write_manifest(cache, {"files": entries})
    # A remote file without an ETag, as in HDFS, is identified by its path and modification time.
    tags = {path: tag or f"{path} {modified}" for path, (_, modified, tag) in fingerprints.items()}
    return {file: digests.get(str(file)) or tags[str(file)] for file in files}


def _read_cache(cache: Location | None) -> dict[str, list]:
    """Return the cached `{path: [size, time, version tag, digest]}`, or nothing if the file is missing or damaged."""
    with suppress(InputError):  # If the cache is damaged, the files are simply hashed again.
        return dict(((cache and read_manifest(cache)) or {}).get("files", {}))
    return {}
