"""A local path that does not mistake an I/O error for a missing file."""

import errno
import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PosixPath
from typing import Any, Self

NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""The error numbers that say that a path names nothing."""


class LocalPath(PosixPath):
    """A `Path` whose tests and globs raise errors such as EACCES, EIO and ESTALE. Paths derived from it do so too.

    pathlib's globs skip a folder that they cannot read, and from Python 3.14 its tests return False on any error. So
    a failing disk would look like an empty lake.
    """

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return self._file_mode(follow_symlinks) is not None

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._file_mode(follow_symlinks) or 0)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self._file_mode(follow_symlinks) or 0)

    def glob(self, pattern: str, **options: Any) -> Iterator[Self]:  # type: ignore[override]
        if options or "**" in pattern:  # oag uses neither, but a library that is given the path may.
            yield from super().glob(pattern, **options)
            return
        first, slash, rest = pattern.partition("/")
        for path in (self / entry.name for entry in self._entries() if fnmatchcase(entry.name, first)):
            if rest:
                yield from path.glob(rest)
            elif not slash or path.is_dir():
                yield path

    def rglob(self, pattern: str, **options: Any) -> Iterator[Self]:  # type: ignore[override]
        yield from self.glob(pattern, **options)
        for entry in self._entries():
            if entry.is_dir(follow_symlinks=False):
                yield from (self / entry.name).rglob(pattern, **options)

    def _file_mode(self, follow_symlinks: bool) -> int | None:
        """Return the file's type and permission bits, or None if there is no such file."""
        try:
            return self.stat(follow_symlinks=follow_symlinks).st_mode
        except ValueError:  # No file's name contains a null character.
            return None
        except OSError as error:
            if error.errno in NOT_THERE:
                return None
            raise

    def _entries(self) -> list[os.DirEntry[str]]:
        """List the folder. A path that is not a folder has no entries."""
        try:
            with os.scandir(self) as entries:
                return list(entries)
        except OSError as error:
            if error.errno in NOT_THERE:
                return []
            raise
