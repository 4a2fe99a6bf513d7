"""`DumpFile`, one input file, which reads the same whether it is plain, compressed or inside an archive."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from oag.errors import InputError
from oag.etl.io.limits import MAX_RECORD_BYTES, UnreadableFile, record_too_long
from oag.etl.io.streams import ByteRange, CountingReader, Storage, decompress, open_raw
from oag.graph.lake.locations import Location, is_under

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
HEAD_BYTES = 256 * 1024
PREVIEW_BYTES = 4 * HEAD_BYTES
"""Enough bytes to decode `HEAD_BYTES` characters in any encoding."""
HIDDEN_PREFIXES = (".", "__MACOSX")


@dataclass(frozen=True)
class DumpFile:
    """An input file, a file inside an archive, or a *split*: a run of whole records cut from a large file."""

    path: Location
    """The path shown in messages. It may lead into an archive, as in `dump.zip/tables/a.txt`."""
    name: str
    """The path relative to the one that the user gave."""
    role: str = ""
    """Which of its source's formats or tables the file contains. Empty if it was not recognised."""
    parent_file: "DumpFile | None" = None
    """For a split, the file that it is part of."""
    first_line: int = 1
    """For a split, the number that its first line has in the whole file."""
    is_last: bool = True
    """False for every split except the last of its file."""
    storage: Storage | None = None
    """Where the bytes are stored, if they are not simply the file at `path`."""
    is_unsupported: bool = False
    """Whether the file is a nested archive, or is compressed in a way that is not supported."""
    preview: bytes | None = field(default=None, compare=False, repr=False)
    """The first decompressed bytes, kept in memory while the file's format is being detected."""

    @property
    def stored_size(self) -> int:
        """The size in bytes, before the file's own compression is undone."""
        return self.storage.size if self.storage else self.path.stat().st_size

    @property
    def size(self) -> int:
        """The estimated size of the text in bytes, assuming that compression saves a factor of four."""
        return self.stored_size * (4 if self.compression and not self.parent_file else 1)

    @property
    def compression(self) -> str | None:
        """The codec that the file's suffix names, or None."""
        return COMPRESSIONS.get(self.path.suffix.lower())

    @property
    def byte_range(self) -> ByteRange:
        """Where the text is stored. The file must be seekable."""
        return self.storage if isinstance(self.storage, ByteRange) else ByteRange(self.path, 0, self.stored_size)

    @property
    def is_seekable(self) -> bool:
        """Whether the text is stored uncompressed, so that a reader can jump to any offset."""
        return not self.compression and isinstance(self.storage, ByteRange | None)

    @property
    def plain_name(self) -> str:
        """The last part of the path, in lower case and without its compression suffix."""
        return (self.path.stem if self.compression else self.path.name).lower()

    def open(self) -> "io.BufferedReader[CountingReader]":
        """Open the decompressed bytes. A split (a chunk of a large file) was already decompressed when it was made."""
        stream = self.storage.open() if self.storage else open_raw(self.path)
        return decompress(stream, None if self.parent_file else self.compression)

    def text(self, encoding: str = "utf-8-sig", newline: str | None = None) -> io.TextIOWrapper:
        """Open the file as text. Invalid bytes become lone surrogates, so that only their own record is rejected."""
        return io.TextIOWrapper(self.open(), encoding, "surrogateescape", newline)

    def lines(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        """Yield `(line number, text)` for each line, without its line ending or a byte order mark."""
        with self.text(newline=newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_RECORD_BYTES + 1), ""), self.first_line):
                if len(line) > MAX_RECORD_BYTES:
                    raise record_too_long(number)
                yield number, line.rstrip("\r\n").removeprefix("\ufeff")

    def head(self, newline: str | None = None) -> str:
        """Return the beginning of the text, for detecting the format. A chunk gives the beginning of its whole file."""
        with report_unreadable(self.path), self._from_start() as raw:
            return io.TextIOWrapper(raw, "utf-8-sig", "surrogateescape", newline).read(HEAD_BYTES)

    def first_bytes(self) -> bytes:
        """Return the first `PREVIEW_BYTES` of the whole file, decompressed but not decoded."""
        with report_unreadable(self.path), self._from_start() as raw:
            return raw.read(PREVIEW_BYTES)

    def last_bytes(self, count: int) -> bytes:
        """Return the last `count` decompressed bytes. A file that cannot seek is read from its start."""
        if self.is_seekable:
            extent = self.storage if isinstance(self.storage, ByteRange) else ByteRange(self.path, 0, self.stored_size)
            size = min(extent.size, count)
            with ByteRange(extent.path, extent.start + extent.size - size, size).open() as stream:
                return stream.read()
        with self.open() as text:
            return b"".join(deque(iter(partial(text.read, count), b""), maxlen=2))[-count:]

    def _from_start(self) -> IO[bytes]:
        """Open the whole file at its start, even if this is a later chunk. Cached first bytes are used if present."""
        return (self.parent_file or self).open() if self.preview is None else io.BytesIO(self.preview)


def walk_files(folder: Location) -> Iterator[Location]:
    """Yield everything under a folder that is not itself a folder, skipping hidden names."""
    try:
        children = [child for child in folder.iterdir() if not child.name.startswith(HIDDEN_PREFIXES)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror or error}") from None
    for child in children:
        if not child.is_dir():
            yield child
        elif not is_under(folder.resolve(), child.resolve()):  # A link to an ancestor would loop for ever.
            yield from walk_files(child)


def unreadable_error(path: Location, reason: object) -> InputError:
    """Return the error that tells the user which file could not be read, and why."""
    return InputError(f"{path}: cannot be read to its end: {reason}")


@contextmanager
def report_unreadable(path: Location) -> Iterator[None]:
    """Turn an `UnreadableFile` into an `InputError` that names the file."""
    try:
        yield
    except UnreadableFile as error:
        raise unreadable_error(path, error) from None


def require_utf8(file: DumpFile, head: str) -> None:
    """Raise `InputError` if the head of a file has the NUL bytes of UTF-16 or of binary data."""
    if head[:100].count("\0") > 2:  # A stray NUL spoils at most one record.
        raise InputError(f"{file.path}: not UTF-8 text: if it is UTF-16, save it as UTF-8; if compressed, extract it")
