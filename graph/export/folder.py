"""The folder of an export: it gets every file or none, and holds nothing else."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oag.errors import InputError
from oag.graph.lake.layout import MANIFEST
from oag.graph.lake.locks import try_lock

DRAFT = ".unfinished-export"


@contextmanager
def filling(out: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a folder for the files and one for scratch. Both are inside `out`, which may be a mount of its own."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and an export is a folder")
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    out.mkdir(parents=True, exist_ok=True)
    with _locked(out):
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
            for folder in made:
                with suppress(OSError):  # It is not empty.
                    folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            if not try_lock(handle):
                raise InputError(f"another export is writing to {folder}")
        yield
    finally:
        os.close(handle)


def _refuse_other_files(out: Path) -> None:
    if other := next((entry.name for entry in out.iterdir() if entry.name != DRAFT), None):
        raise InputError(f"{out} already holds {other!r}, and an export replaces nothing: name a new or empty folder")
