"""Byte streams over files, byte ranges and archive members. Every read error is raised as `UnreadableFile`."""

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
from typing import IO, Any, Self

import pyarrow as pa

from oag.etl.io.limits import UnreadableFile, check_expansion
from oag.graph.lake.file_fingerprints import FileFingerprint
from oag.graph.lake.locations import Location, open_input

BUFFER_BYTES = 2**20
TRUNCATED = "it is cut short: download it again"
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, pa.ArrowInvalid)


@contextmanager
def wrap_read_errors() -> Iterator[None]:
    """Turn the errors of the file system and of the decompressors into `UnreadableFile`, with a plain reason."""
    try:
        yield
    except _READ_ERRORS as error:
        message = getattr(error, "strerror", None) or str(error)
        if isinstance(error, EOFError | tarfile.TarError) or message.startswith("Truncated"):
            raise UnreadableFile(TRUNCATED) from None
        if not isinstance(error, OSError) or "inflate" in message or "decompress" in message:
            message = f"it is damaged, or not compressed as its name says ({message})"
        raise UnreadableFile(message) from None


class CountingReader(io.RawIOBase):
    """A stream that counts the bytes read from it.

    With `length`, it gives exactly that many bytes, and fails if the stream ends early. With `compressed`, the counter
    on a decompressor's input, it enforces the limit on expansion.
    """

    def __init__(self, stream: IO[bytes], length: int | None = None, compressed: Self | None = None) -> None:
        self.stream, self.length, self.compressed, self.count = stream, length, compressed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = len(buffer) if self.length is None else min(len(buffer), self.length - self.count)
        with wrap_read_errors():
            data = self.stream.read(wanted)
        if wanted and not data and self.length is not None:
            raise UnreadableFile(TRUNCATED)
        buffer[: len(data)] = data
        self.count += len(data)
        if self.compressed:
            check_expansion(self.count, self.compressed.count)
        return len(data)

    def close(self) -> None:
        self.stream.close()
        if self.compressed:
            self.compressed.close()
        super().close()


def open_raw(path: Location) -> IO[bytes]:
    """Open a local or remote file without decompressing it."""
    with wrap_read_errors():
        return io.BufferedReader(open_input(path), BUFFER_BYTES)


def decompress(stream: IO[bytes], codec: str | None) -> "io.BufferedReader[CountingReader]":
    """Return a stream of the decompressed bytes. If `codec` is None, the bytes pass through unchanged."""
    counted = CountingReader(stream)
    if codec is None:
        return io.BufferedReader(counted, BUFFER_BYTES)
    decoder: Any = lzma.LZMAFile if codec == "xz" else partial(pa.CompressedInputStream, compression=codec)
    return io.BufferedReader(CountingReader(decoder(counted), compressed=counted), BUFFER_BYTES)


def read_chunks(stream: IO[bytes], count: int) -> Iterator[bytes]:
    """Yield exactly the next `count` bytes of a stream, in chunks."""
    while count:
        if not (chunk := stream.read(min(count, BUFFER_BYTES))):
            raise UnreadableFile(TRUNCATED)
        count -= len(chunk)
        yield chunk


def skip_bytes(stream: IO[bytes], count: int) -> None:
    """Read and discard `count` bytes, which also works on a stream that cannot seek."""
    deque(read_chunks(stream, count), maxlen=0)


@dataclass(frozen=True)
class ByteRange:
    """A range of `size` raw bytes in a file, such as a member of an uncompressed tar archive."""

    path: Location
    start: int
    size: int

    def open(self) -> IO[bytes]:
        stream = open_raw(self.path)
        stream.seek(self.start)
        return io.BufferedReader(CountingReader(stream, self.size))


@dataclass(frozen=True)
class ScratchCopy:
    """Data that was copied to a scratch file, as zstd frames between `start` and `end`. `size` is its original size."""

    path: Location
    start: int
    end: int
    size: int

    def open(self) -> IO[bytes]:
        frames = pa.CompressedInputStream(ByteRange(self.path, self.start, self.end - self.start).open(), "zstd")
        return io.BufferedReader(CountingReader(frames, self.size))


@dataclass(frozen=True)
class TarMember:
    """A member of a compressed tar archive. Opening it decompresses everything that comes before it."""

    path: Location
    codec: str
    start: int
    size: int

    def open(self) -> IO[bytes]:
        stream = decompress(open_raw(self.path), self.codec)
        skip_bytes(stream, self.start)
        return io.BufferedReader(CountingReader(stream, self.size))


@dataclass(frozen=True)
class ZipMember:
    """A member of a zip archive, identified by its index in the archive's directory."""

    path: Location
    fingerprint: FileFingerprint
    """The archive's file fingerprint, so that a changed archive is not read through a cached directory."""
    index: int
    size: int

    def open(self) -> IO[bytes]:
        with wrap_read_errors():
            archive = open_zip(self.path, self.fingerprint)
            return archive.open(archive.infolist()[self.index])


@lru_cache(maxsize=2)
def open_zip(path: Location, fingerprint: FileFingerprint) -> zipfile.ZipFile:
    """Open a zip archive and cache it, so that its directory is read once. `fingerprint` is only a cache key."""
    return zipfile.ZipFile(open_raw(path))


Storage = ByteRange | ScratchCopy | TarMember | ZipMember
"""Where the bytes of an archive member, or of a split of a large file, are stored."""


def write_copy(blocks: Iterable[bytes], sink: IO[bytes], path: Location) -> ScratchCopy:
    """Compress the blocks, append them to `sink`, which writes to `path`, and return where they are."""
    start, size = sink.tell(), 0
    for block in blocks:
        sink.write(pa.compress(block, "zstd"))
        size += len(block)
    return ScratchCopy(path, start, sink.tell(), size)
