"""A file of a dump, wherever it is stored, as text."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from oag.errors import InputError
from oag.etl.io.limits import LONGEST_RECORD, UnreadableFile, too_long
from oag.etl.io.streams import Holder, Metered, Span, stored, unpacked
from oag.graph.lake.locations import Location

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
HEAD_BYTES = 256 * 1024
OPENING_BYTES = 4 * HEAD_BYTES
"""Enough for a head of any characters."""


@dataclass(frozen=True)
class DumpFile:
    path: Location
    """Names it, and may lead into an archive: `dump.zip/mag/Papers.txt`."""
    name: str
    """Relative to the path that the user gave."""
    role: str = ""
    """Which of its source's formats or tables it is."""
    whole: "DumpFile | None" = None
    """The file that this is a piece of."""
    first_line: int = 1
    is_last: bool = True
    holder: Holder | None = None
    """Where its bytes are, unless at `path`."""
    is_unopened: bool = False
    """Whether it is packed in a way that is not read."""
    opening: bytes | None = field(default=None, compare=False, repr=False)
    """Its first text, while it is being recognised."""

    @property
    def stored_size(self) -> int:
        return self.holder.size if self.holder else self.path.stat().st_size

    @property
    def size(self) -> int:
        """Roughly the bytes of text, taking compression to be fourfold."""
        return self.stored_size * (4 if self.compression and not self.whole else 1)

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(self.path.suffix.lower())

    @property
    def is_seekable(self) -> bool:
        """Whether its text is stored as it is."""
        return not self.compression and isinstance(self.holder, Span | None)

    @property
    def plain_name(self) -> str:
        """The file's own name, in lower case and without its compression suffix."""
        return (self.path.stem if self.compression else self.path.name).lower()

    def open(self) -> "io.BufferedReader[Metered]":
        stream = self.holder.open() if self.holder else stored(self.path)
        return unpacked(stream, None if self.whole else self.compression)

    def text(self, encoding: str = "utf-8-sig", newline: str | None = None) -> io.TextIOWrapper:
        """Bytes that do not decode come as lone surrogates, so that they cost their own record alone."""
        return io.TextIOWrapper(self.open(), encoding, "surrogateescape", newline)

    def lines(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        with self.text(newline=newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, LONGEST_RECORD + 1), ""), self.first_line):
                if len(line) > LONGEST_RECORD:
                    raise too_long(number)
                yield number, line.rstrip("\r\n").removeprefix("\ufeff")

    def head(self, newline: str | None = None) -> str:
        """How the whole file begins, which tells its format."""
        with naming(self.path), self._from_start() as raw:
            return io.TextIOWrapper(raw, "utf-8-sig", "surrogateescape", newline).read(HEAD_BYTES)

    def first_bytes(self) -> bytes:
        with naming(self.path), self._from_start() as raw:
            return raw.read(OPENING_BYTES)

    def last_bytes(self, count: int) -> bytes:
        if self.is_seekable:
            span = self.holder if isinstance(self.holder, Span) else Span(self.path, 0, self.stored_size)
            with Span(span.path, span.start + max(0, span.size - count), min(span.size, count)).open() as stream:
                return stream.read()
        with self.open() as text:
            return b"".join(deque(iter(partial(text.read, count), b""), maxlen=2))[-count:]

    def _from_start(self) -> IO[bytes]:
        return (self.whole or self).open() if self.opening is None else io.BytesIO(self.opening)


def unreadable(path: Location, reason: object) -> InputError:
    return InputError(f"{path}: cannot be read to its end: {reason}")


@contextmanager
def naming(path: Location) -> Iterator[None]:
    """Report a fault in reading as the user's error that it is."""
    try:
        yield
    except UnreadableFile as error:
        raise unreadable(path, error) from None


def refuse_wide_text(file: DumpFile, head: str) -> None:
    if head[:100].count("\0") > 2:  # A stray one costs its own record at most.
        raise InputError(f"{file.path}: not UTF-8 text; if it is UTF-16, save it as UTF-8, and if packed, unpack it")
