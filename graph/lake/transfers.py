"""Local copies of remote folders, for libraries that work only on a local disk. A local folder is used directly."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from oag.graph.lake.locations import Location, open_input, open_output, relative_name

COPY_BUFFER_BYTES = 16 * 2**20


@cache
def _process_temp_folder() -> TemporaryDirectory[str]:
    """Return this process's temporary folder. The cache keeps it alive until the process ends."""
    return TemporaryDirectory(prefix="oag-", ignore_cleanup_errors=True)


def process_temp_folder() -> Path:
    """Return a folder under TMPDIR, which lasts until the process ends."""
    return Path(_process_temp_folder().name)


def local_scratch(scratch: Location) -> Path:
    """Return a local folder for temporary files that no other machine needs.

    That is `scratch` itself if it is local. Otherwise it is a folder under TMPDIR, which lasts until the process ends.
    """
    return scratch if isinstance(scratch, Path) else process_temp_folder() / scratch.name


@contextmanager
def staging_folder(folder: Location) -> Iterator[Path]:
    """Yield a local folder to write in. If `folder` is remote, upload the files to it when the block succeeds."""
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    with TemporaryDirectory(prefix="oag-") as local:
        yield Path(local)
        _copy_tree(Path(local), folder)


@contextmanager
def download_folder(folder: Location) -> Iterator[Path]:
    """Yield a local folder with the files of `folder`. A downloaded copy is deleted after the block."""
    if isinstance(folder, Path):
        yield folder
        return
    with TemporaryDirectory(prefix="oag-") as local:
        _copy_tree(folder, Path(local))
        yield Path(local)


def _copy_tree(source: Location, target: Location) -> None:
    """Copy every file under `source` to the same relative path under `target`."""
    for file in source.rglob("*"):
        if not file.is_dir():
            with open_input(file) as original, open_output(target / relative_name(source, file)) as copy:
                shutil.copyfileobj(original, copy, COPY_BUFFER_BYTES)
