"""Finding a source's files, and reading them as text."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from graph.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".xz")
HEAD_BYTES = 256 * 1024
LONGEST_RECORD = 64 * 2**20


class UnreadableFile(Exception):
    """The rest of a file cannot be read, so that what came before cannot be trusted to be all of it."""


@dataclass(frozen=True)
class DumpFile:
    path: Path
    name: str
    """Relative to the path that the user gave."""
    role: str = ""
    """Which of its source's formats or tables it is."""
    whole: "DumpFile | None" = None
    """The file that this is a piece of."""
    first_line: int = 1
    is_last: bool = True

    @property
    def size(self) -> int:
        """Roughly the bytes of text, taking compression to be fourfold."""
        return self.path.stat().st_size * (4 if self.compression else 1)

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(self.path.suffix.lower())

    @property
    def plain_name(self) -> str:
        """The file's own name, in lower case and without its compression suffix."""
        return (self.path.stem if self.compression else self.path.name).lower()

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(pa.input_stream(self.path, self.compression), 2**20)

    def text(self, encoding: str = "utf-8-sig", newline: str | None = None) -> io.TextIOWrapper:
        """Bytes that do not decode come as lone surrogates, so that they cost their own record alone."""
        return io.TextIOWrapper(self.open(), encoding, "surrogateescape", newline)

    def lines(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        with self.text(newline=newline) as stream:
            for number, line in enumerate(stream, self.first_line):
                yield number, line.rstrip("\r\n").removeprefix("\ufeff")

    def head(self, newline: str | None = None) -> str:
        """How the whole file begins, which tells its format."""
        try:
            with (self.whole or self).text(newline=newline) as stream:
                return stream.read(HEAD_BYTES)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror or error}") from None


def find_files(
    paths: Sequence[Path], role_of: Callable[[DumpFile], str | None]
) -> tuple[list[DumpFile], list[DumpFile]]:
    """The files under `paths` that have a role, and the others. A file that is reached twice counts once."""
    found: dict[Path, DumpFile] = {}
    for path in sorted(paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        for file in sorted(_walk(path)) if path.is_dir() else [path]:
            name = file.relative_to(path).as_posix() if path.is_dir() else file.name
            found.setdefault(file.resolve(), DumpFile(file, name))
    read, ignored = [], []
    for one in sorted(found.values(), key=lambda one: (one.name, one.path)):
        if not one.path.name.lower().endswith(ARCHIVES) and (role := role_of(one)):
            read.append(DumpFile(one.path, one.name, role))
        else:
            ignored.append(one)
    return read, ignored


def _walk(folder: Path) -> Iterator[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif not folder.resolve().is_relative_to(entry.resolve()):  # A link back up would never end.
            yield from _walk(entry)


def refuse_wide_text(file: DumpFile, head: str) -> None:
    if head[:100].count("\0") > 2:  # A stray one costs its own record at most.
        raise InputError(f"{file.path}: not UTF-8 text; if it is UTF-16, save it as UTF-8, and if packed, unpack it")
