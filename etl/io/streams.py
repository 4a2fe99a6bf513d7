"""Streams of bytes from files and from parts of files. Whatever goes wrong in one is an `UnreadableFile`."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import IO, Any

import pyarrow as pa

from oag.etl.io.limits import UnreadableFile, check_expansion
from oag.graph.lake.file_fingerprints import Stamp
from oag.graph.lake.locations import Location, reader

BUFFER = 2**20
CUT_SHORT = "it is cut short: download it again"
_FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, pa.ArrowInvalid)


@contextmanager
def as_unreadable() -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        said = getattr(error, "strerror", None) or str(error)
        if isinstance(error, EOFError | tarfile.TarError) or said.startswith("Truncated"):
            raise UnreadableFile(CUT_SHORT) from None
        is_damage = not isinstance(error, OSError) or any(word in said for word in ("inflate", "decompress"))
        raise UnreadableFile(f"it is damaged, or not packed as its name says ({said})" if is_damage else said) from None


class Metered(io.RawIOBase):
    """A stream, or exactly its next `length` bytes, with a count of what was read."""

    def __init__(self, stream: IO[bytes], length: int | None = None, packed: "Metered | None" = None) -> None:
        self.stream, self.length, self.packed, self.count = stream, length, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = len(buffer) if self.length is None else min(len(buffer), self.length - self.count)
        with as_unreadable():
            data = self.stream.read(wanted)
        if wanted and not data and self.length is not None:
            raise UnreadableFile(CUT_SHORT)
        buffer[: len(data)] = data
        self.count += len(data)
        if self.packed:
            check_expansion(self.count, self.packed.count)
        return len(data)

    def close(self) -> None:
        self.stream.close()
        if self.packed:
            self.packed.close()
        super().close()


def stored(path: Location) -> IO[bytes]:
    with as_unreadable():
        return io.BufferedReader(reader(path), BUFFER)


def unpacked(stream: IO[bytes], codec: str | None) -> "io.BufferedReader[Metered]":
    packed = Metered(stream)
    if codec is None:
        return io.BufferedReader(packed, BUFFER)
    decoder: Any = lzma.LZMAFile if codec == "xz" else partial(pa.CompressedInputStream, compression=codec)
    return io.BufferedReader(Metered(decoder(packed), packed=packed), BUFFER)


def chunks(stream: IO[bytes], count: int) -> Iterator[bytes]:
    """The stream's next `count` bytes."""
    while count:
        if not (chunk := stream.read(min(count, BUFFER))):
            raise UnreadableFile(CUT_SHORT)
        count -= len(chunk)
        yield chunk


def skip(stream: IO[bytes], count: int) -> None:
    deque(chunks(stream, count), maxlen=0)


@dataclass(frozen=True)
class Span:
    """`size` bytes of a file as it is stored."""

    path: Location
    start: int
    size: int

    def open(self) -> IO[bytes]:
        stream = stored(self.path)
        stream.seek(self.start)
        return io.BufferedReader(Metered(stream, self.size))


@dataclass(frozen=True)
class Copy:
    """`size` bytes that we have copied, as zstd frames, to a span of a scratch file."""

    path: Location
    start: int
    end: int
    size: int

    def open(self) -> IO[bytes]:
        frames = pa.CompressedInputStream(Span(self.path, self.start, self.end - self.start).open(), "zstd")
        return io.BufferedReader(Metered(frames, self.size))


@dataclass(frozen=True)
class Tarred:
    """A member of a compressed tar. To reach it, all that comes before has to be unpacked."""

    path: Location
    codec: str
    start: int
    size: int

    def open(self) -> IO[bytes]:
        stream = unpacked(stored(self.path), self.codec)
        skip(stream, self.start)
        return io.BufferedReader(Metered(stream, self.size))


@dataclass(frozen=True)
class Zipped:
    path: Location
    stamp: Stamp
    """The archive's, since its directory is cached."""
    index: int
    size: int

    def open(self) -> IO[bytes]:
        with as_unreadable():
            archive = open_zip(self.path, self.stamp)
            return archive.open(archive.infolist()[self.index])


@lru_cache(maxsize=2)
def open_zip(path: Location, stamp: Stamp) -> zipfile.ZipFile:
    """Kept open, or its directory would be read again for every member."""
    return zipfile.ZipFile(stored(path))


Holder = Span | Copy | Tarred | Zipped


def copy(parts: Iterable[bytes], sink: IO[bytes], path: Location) -> Copy:
    """Append to `sink`, which writes to `path`."""
    start, size = sink.tell(), 0
    for chunk in parts:
        sink.write(pa.compress(chunk, "zstd"))
        size += len(chunk)
    return Copy(path, start, sink.tell(), size)
