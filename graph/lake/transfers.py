"""Local stand-ins, for the libraries that work on a local disk alone. A local place stands for itself."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from oag.graph.lake.locations import Location, name_in, reader, writer

BYTES_AT_ONCE = 16 * 2**20


@cache
def _own_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="oag-", ignore_cleanup_errors=True)


def on_disk(scratch: Location) -> Path:
    """For temporary files that no other machine needs: under TMPDIR until the process ends, if not `scratch` itself."""
    return scratch if isinstance(scratch, Path) else Path(_own_folder().name, scratch.name)


@contextmanager
def staged(folder: Location) -> Iterator[Path]:
    """A local folder to write in. If the block succeeds, its files are then in `folder`."""
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    with TemporaryDirectory(prefix="oag-") as local:
        yield Path(local)
        _copy_tree(Path(local), folder)


@contextmanager
def fetched(folder: Location) -> Iterator[Path]:
    """A local folder with the files of `folder`, while the block lasts."""
    if isinstance(folder, Path):
        yield folder
        return
    with TemporaryDirectory(prefix="oag-") as local:
        _copy_tree(folder, Path(local))
        yield Path(local)


def _copy_tree(source: Location, target: Location) -> None:
    for file in source.rglob("*"):
        if not file.is_dir():
            with reader(file) as original, writer(target / name_in(source, file)) as copy:
                shutil.copyfileobj(original, copy, BYTES_AT_ONCE)
