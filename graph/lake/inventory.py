"""The list of a finished folder's files, with their sizes and digests."""

import os
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, read_manifest, write_manifest
from oag.graph.lake.locations import Location, name_in, reader

INVENTORY = "_files.json"
UNFINISHED = "_unfinished"
"""Holds the work in progress of a folder outside a lake, and goes when that is whole."""
MARKER = re.compile(r"(ready|_success)(\.txt)?", re.IGNORECASE)
"""Says that a delivery is whole, and is no part of it."""
BYTES_AT_ONCE = 4 * 2**20
FILES_AT_ONCE = 8


def write_inventory(folder: Location, only: Collection[str] | None = None) -> None:
    """Local files are flushed too, so that no manifest written after this can outlast them in a power cut."""
    files = {name: file for name, file in _files(folder).items() if only is None or name in only}
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        list(pool.map(_flush, files.values()))
        write_manifest(folder / INVENTORY, {"files": dict(zip(files, pool.map(_entry, files.values()), strict=True))})


def differences(folder: Location) -> list[str] | None:
    """How the folder differs from its inventory, or None if it has none."""
    if (inventory := read_manifest(folder / INVENTORY)) is None:
        return None
    listed, files = inventory["files"], _files(folder)

    def fault(name: str) -> str | None:
        if name not in files:
            return f"{name} is missing"
        if name not in listed:
            return f"{name} does not belong here" if name.endswith(".parquet") else None
        return None if _entry(files[name]) == listed[name] else f"{name} has changed"

    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        return list(filter(None, pool.map(fault, sorted({*listed, *files}))))


def _files(folder: Location) -> dict[str, Location]:
    found = {name_in(folder, file): file for file in folder.rglob("*") if not file.is_dir()}
    own = (INVENTORY, MANIFEST, SHARD_MANIFEST)
    names = (name for name in sorted(found) if name not in own and not name.startswith(f"{UNFINISHED}/"))
    return {name: found[name] for name in names if not found[name].name.startswith(".")}


def _entry(file: Location) -> dict[str, object]:
    digest = sha256()
    with reader(file) as content:
        while block := content.read(BYTES_AT_ONCE):
            digest.update(block)
        return {"bytes": content.size(), "sha256": digest.hexdigest()}


def _flush(file: Location) -> None:
    if isinstance(file, Path):
        with file.open("rb") as content:
            os.fsync(content.fileno())
