"""Sharing out files among tasks: a large one is cut between its records, and small ones go together.

One task streams a large file and finds its pieces, which works for any compression and tells each piece's first line.
A piece of plain text stays where it is. Any other is copied out.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import IO, Any

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.io import streams
from oag.etl.io.files import DumpFile, unreadable
from oag.etl.io.limits import LONGEST_RECORD, UnreadableFile, too_long
from oag.etl.io.streams import BUFFER, Holder, Span
from oag.graph.lake.locations import Location, writer

SMALLEST_PIECE = 4 * 2**20
LARGEST_PIECE = 64 * 2**20
PIECES_PER_CORE = 2


def after_last_line(text: bytes) -> int:
    return text.rfind(b"\n") + 1


@dataclass(frozen=True)
class Format:
    parse: Callable[[DumpFile], Iterator[dict[str, Any]]]
    last_cut: Callable[[bytes], int] = after_last_line
    """The last offset that is surely between records, in a text that begins between records. 0 if there is none."""
    lone_return_ends_line: bool = True
    batches: Callable[[DumpFile], Iterator[pa.RecordBatch]] | None = None
    """The entries of `parse` as columns, where a format can make them faster so. Absent columns are null."""
    count: Callable[[DumpFile], int] | None = None
    """The number of a file's records, for a format that is not text. Such a file is never cut or sampled."""

    def count_lines(self, text: bytes) -> int:
        lone_returns = text.count(b"\r") - text.count(b"\r\n") if self.lone_return_ends_line and b"\r" in text else 0
        return text.count(b"\n") + lone_returns


class _Blocks:
    """A file's text in blocks that end between records, and how far it has come."""

    def __init__(self, stream: IO[bytes], form: Format, size: int) -> None:
        self.stream, self.form, self.size = stream, form, size
        self.pending, self.line, self.offset, self.is_over = b"", 1, 0, False

    def take(self, size: int) -> Iterator[bytes]:
        """The next `size` bytes or so. Where no cut is to be found, all that are left."""
        for _ in range(round(size / self.size)):
            end = self._next_cut()
            block, self.pending = (self.pending[:end], self.pending[end:]) if end else (self.pending, b"")
            yield block
            if not end:
                self.is_over = True
                yield from iter(partial(self.stream.read, BUFFER), b"")
                return
            self.line, self.offset = self.line + self.form.count_lines(block), self.offset + end

    def _next_cut(self) -> int:
        while len(self.pending) < self.size + LONGEST_RECORD and (more := self.stream.read(self.size)):
            self.pending += more
            if len(more) == self.size and (end := self.form.last_cut(self.pending)):
                return end
        last_line = len(self.pending) - max(self.pending.rfind(b"\n"), self.pending.rfind(b"\r"))
        if last_line > LONGEST_RECORD:
            raise too_long(self.line + self.form.count_lines(self.pending))
        return 0


def cut(file: DumpFile, form: Format, size: int, folder: Location) -> Iterator[DumpFile]:
    """Pieces of about `size` bytes of text, which parse to the file's own entries."""
    plain = None if file.compression else file.holder or Span(file.path, 0, file.stored_size)
    with file.open() as stream:
        blocks, numbers = _Blocks(stream, form, size // math.ceil(size / SMALLEST_PIECE)), count()
        while not blocks.is_over:
            line, offset = blocks.line, blocks.offset
            holder: Holder
            if isinstance(plain, Span):
                holder = Span(plain.path, plain.start + offset, sum(map(len, blocks.take(size))))
            else:
                with writer(target := folder / f"{next(numbers)}.zst") as sink:
                    holder = streams.copy(blocks.take(size), sink, target)
            yield replace(file, holder=holder, whole=file, first_line=line, is_last=blocks.is_over)


def in_tasks(
    spark: SparkSession, files: dict[int, DumpFile], formats: dict[str, Format], folder: Location
) -> list[list[tuple[int, DumpFile]]]:
    """What each task parses: small files and pieces of large ones, each with its file's number."""
    share = sum(file.size for file in files.values()) // (PIECES_PER_CORE * spark.sparkContext.defaultParallelism)
    size = min(max(share, SMALLEST_PIECE), LARGEST_PIECE)
    large = [(index, file) for index, file in files.items() if file.size > 2 * size and not formats[file.role].count]

    def pieces_or_fault(numbered: tuple[int, DumpFile]) -> list[DumpFile] | str:
        index, file = numbered
        try:
            return list(cut(file, formats[file.role], size, folder / str(index)))
        except UnreadableFile as error:
            return str(error)

    pieces = {index: [file] for index, file in files.items()}
    found = spark.sparkContext.parallelize(large, len(large)).map(pieces_or_fault).collect() if large else []
    for (index, file), result in zip(large, found, strict=True):
        if isinstance(result, str):
            raise unreadable(file.path, result)
        pieces[index] = result
    tasks: list[list[tuple[int, DumpFile]]] = []
    room = -1
    for index, piece in ((index, piece) for index, some in pieces.items() for piece in some):
        if piece.size > room:
            tasks.append([])
            room = size
        tasks[-1].append((index, piece))
        room -= piece.size
    return tasks
