"""Write and check a folder's *inventory*: the list of its files, with the size and SHA-256 of each."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import Any

from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST, SHARD_MANIFEST, Json, read_manifest, write_manifest
from oag.graph.lake.locations import Location, is_uncommitted, open_input, relative_name

INVENTORY = "_files.json"
UNFINISHED = "_unfinished"
"""The subfolder for work in progress in an output folder outside a lake. It is removed when the output is complete."""
READY_MARKER = re.compile(r"(ready|_success)(\.txt)?", re.IGNORECASE)
"""The name of the file that marks a delivery as complete. That file is not part of the dump."""
BLOCK_BYTES = 4 * 2**20
HASHING_THREADS = 8
FILES_PER_TASK = 16

TaskRunner = Callable[[Sequence[Any], Callable[[Any], Any]], list[Any]]
"""Given items and a function, it calls the function for each item on a cluster, and returns the results in order."""


def write_inventory(folder: Location, only: Collection[str] | None = None, run_tasks: TaskRunner | None = None) -> None:
    """Write `_files.json`, with the size and SHA-256 of each file in the folder, or of those that `only` names.

    Local files are also flushed to disk, so that a power cut cannot leave a later manifest without its data.
    """
    files = {name: file for name, file in _data_files(folder).items() if only is None or name in only}
    write_manifest(folder / INVENTORY, {"files": _describe_files(files, _flush_and_describe, run_tasks)})


def check_inventory(folder: Location, run_tasks: TaskRunner | None = None) -> list[str]:
    """Compare the folder with the checksums in its `_files.json`. Return a message for each difference."""
    try:
        inventory = read_manifest(folder / INVENTORY)
    except InputError as error:
        return [str(error)]
    if inventory is None:
        return [f"{INVENTORY} is missing"]
    listed, files = inventory["files"], _data_files(folder)
    found = _describe_files({name: files[name] for name in files if name in listed}, _size_and_checksum, run_tasks)

    def check_file(name: str) -> str | None:
        """Describe how a file differs from the inventory, or return None if it does not."""
        if name not in files:
            return f"{name} is missing"
        if name not in listed:  # Only a stray Parquet file does harm, since it would be read as part of a table.
            return f"{name} does not belong here" if name.endswith(".parquet") else None
        return None if found[name] == listed[name] else f"{name} has changed"

    return list(filter(None, map(check_file, sorted({*listed, *files}))))


def _describe_files(
    files: Mapping[str, Location], describe: Callable[[Location], Json], run_tasks: TaskRunner | None
) -> Json:
    """Return `describe(file)` under each file's name, computed on a cluster or else in threads on this machine."""
    paths = list(files.values())
    if run_tasks:
        chunks = [paths[start : start + FILES_PER_TASK] for start in range(0, len(paths), FILES_PER_TASK)]
        entries = [entry for part in run_tasks(chunks, lambda chunk: list(map(describe, chunk))) for entry in part]
    else:
        with ThreadPoolExecutor(HASHING_THREADS) as pool:
            entries = list(pool.map(describe, paths))
    return dict(zip(files, entries, strict=True))


def _data_files(folder: Location) -> dict[str, Location]:
    """Return the folder's files by relative path, without its manifests, hidden files and work in progress."""
    committed = (file for file in folder.rglob("*") if not file.is_dir() and not is_uncommitted(folder, file))
    files = {relative_name(folder, file): file for file in committed}
    manifests = (INVENTORY, MANIFEST, SHARD_MANIFEST)
    names = (name for name in sorted(files) if name not in manifests and not name.startswith(f"{UNFINISHED}/"))
    return {name: files[name] for name in names if not files[name].name.startswith(".")}


def _size_and_checksum(file: Location) -> Json:
    return {"bytes": file.stat().st_size, "sha256": file_sha256(file)}


def file_sha256(file: Location) -> str:
    digest = sha256()
    with open_input(file) as stream:
        while block := stream.read(BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def _flush_and_describe(file: Location) -> Json:
    """Return a file's size and checksum. If it is local, first force its content to disk with `fsync`."""
    if isinstance(file, Path):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
    return _size_and_checksum(file)
