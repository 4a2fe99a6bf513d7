"""Manage the output folder of an export, so that it gets either all the files or none, and contains nothing else."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST
from oag.graph.lake.locations import remove_if_empty
from oag.graph.lake.locks import try_lock

DRAFT = ".unfinished-export"


@contextmanager
def export_folder(out: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a folder for the files and a scratch folder. If the block succeeds, move the files to `out`, manifest last.

    Both folders are inside `out`, because it may be on another file system than its parent.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, but an export needs a folder")
    new_folders = [folder for folder in (out, *out.parents) if not folder.exists()]
    out.mkdir(parents=True, exist_ok=True)
    with _lock_folder(out):
        _refuse_other_files(out)
        draft = out / DRAFT
        try:
            shutil.rmtree(draft, ignore_errors=True)  # Left by an export that was killed.
            (draft / "files").mkdir(parents=True)
            yield draft / "files", draft / "scratch"
            _refuse_other_files(out)
            for entry in sorted((draft / "files").iterdir(), key=lambda entry: entry.name == MANIFEST):
                entry.rename(out / entry.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            for folder in new_folders:
                remove_if_empty(folder)


@contextmanager
def _lock_folder(folder: Path) -> Iterator[None]:
    """Lock the folder during the block, if its file system can. Raise `InputError` if another export has locked it."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            if not try_lock(handle):
                raise InputError(f"another export is writing to {folder}")
        yield
    finally:
        os.close(handle)


def _refuse_other_files(out: Path) -> None:
    """Raise an error if the output folder contains anything but an unfinished export."""
    if other := next((entry.name for entry in out.iterdir() if entry.name != DRAFT), None):
        raise InputError(f"{out} already contains {other!r}: name a new or empty folder")
