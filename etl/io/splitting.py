"""Divide input files among Spark tasks: a large file is split between records, and small files are grouped.

A *split* is a `DumpFile` for a run of whole records, like Hadoop's input split. It has nothing to do with the `train`
split. A split of uncompressed text is a byte range of the original file. Any other is copied to a scratch file.

Each split needs the number of its first line, so a large file is read once before it is parsed. An uncompressed file
with one record on each line is read by many tasks at once. Any other is streamed by one task, because its records can
be found only from the start.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import IO, Any, TypeVar
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.io.files import DumpFile, unreadable_error
from oag.etl.io.limits import MAX_RECORD_BYTES, UnreadableFile, record_too_long
from oag.etl.io.streams import BUFFER_BYTES, ByteRange, Storage, write_copy
from oag.graph.lake.locations import Location, open_output
from oag.graph.spark.sizing import count_cores
from oag.graph.spark.tasks import run_tasks

MIN_SPLIT_BYTES = 4 * 2**20
MAX_SPLIT_BYTES = 64 * 2**20
SPLITS_PER_CORE = 2
T = TypeVar("T")


def last_line_boundary(text: bytes) -> int:
    """Return the offset after the last line feed, or 0 if there is none."""
    return text.rfind(b"\n") + 1


@dataclass(frozen=True)
class FileFormat:
    """How to parse the files of one format, and where they can be split."""

    parse: Callable[[DumpFile], Iterator[dict[str, Any]]]
    """Yields an entry for each record of a file or split."""
    last_boundary: Callable[[bytes], int] = last_line_boundary
    """Given text that starts between records, returns the last offset that is certainly between records, or 0."""
    lone_return_ends_line: bool = True
    """Whether a carriage return without a line feed counts as a line break in line numbers."""
    batches: Callable[[DumpFile], Iterator[pa.RecordBatch]] | None = None
    """Yields the entries of `parse` as Arrow batches, for a format where that is faster. Omitted columns are null."""
    count: Callable[[DumpFile], int] | None = None
    """Counts a file's records, for a format that is not text. Such a file is never split or sampled."""

    def count_lines(self, text: bytes) -> int:
        """Return the number of line breaks in the text."""
        lone_returns = text.count(b"\r") - text.count(b"\r\n") if self.lone_return_ends_line and b"\r" in text else 0
        return text.count(b"\n") + lone_returns


class _BlockReader:
    """Reads a file in blocks that end between records, and tracks the line number and offset that it has reached."""

    def __init__(self, stream: IO[bytes], file_format: FileFormat, block_bytes: int) -> None:
        self.stream, self.format, self.block_bytes = stream, file_format, block_bytes
        self.pending, self.line, self.offset, self.is_done = b"", 1, 0, False

    def take(self, size: int) -> Iterator[bytes]:
        """Yield the next blocks of whole records, about `size` bytes in all, or the rest if no record end is found."""
        for _ in range(round(size / self.block_bytes)):
            end = self._next_boundary()
            block, self.pending = (self.pending[:end], self.pending[end:]) if end else (self.pending, b"")
            yield block
            if not end:
                self.is_done = True
                yield from iter(partial(self.stream.read, BUFFER_BYTES), b"")
                return
            self.line, self.offset = self.line + self.format.count_lines(block), self.offset + end

    def _next_boundary(self) -> int:
        """Read on until the pending bytes contain a record boundary, and return it. Return 0 if none is found."""
        while len(self.pending) < self.block_bytes + MAX_RECORD_BYTES and (more := self.stream.read(self.block_bytes)):
            self.pending += more
            if len(more) == self.block_bytes and (end := self.format.last_boundary(self.pending)):
                return end
        last_line_bytes = len(self.pending) - max(self.pending.rfind(b"\n"), self.pending.rfind(b"\r"))
        if last_line_bytes > MAX_RECORD_BYTES:
            raise record_too_long(self.line + self.format.count_lines(self.pending))
        return 0


def new_scratch_file(folder: Location) -> Location:
    """Return an unused path in the folder, so that two attempts of one task never write to the same file."""
    return folder / f"{uuid4().hex}.zst"


def split_file(file: DumpFile, file_format: FileFormat, size: int, folder: Location) -> Iterator[DumpFile]:
    """Cut a file between records, and yield the chunks (*splits*), each with about `size` bytes of text.

    Together they parse to the same rows as the whole file. Splits that have to be copied are written to `folder`.
    """
    with file.open() as stream:
        block_bytes = size // math.ceil(size / MIN_SPLIT_BYTES)  # So that a split is a whole number of blocks.
        blocks = _BlockReader(stream, file_format, block_bytes)
        while not blocks.is_done:
            line, offset = blocks.line, blocks.offset
            storage: Storage
            if file.is_seekable:
                whole = file.byte_range
                storage = ByteRange(whole.path, whole.start + offset, sum(map(len, blocks.take(size))))
            else:
                with open_output(target := new_scratch_file(folder)) as sink:
                    storage = write_copy(blocks.take(size), sink, target)
            yield replace(file, storage=storage, parent_file=file, first_line=line, is_last=blocks.is_done)


def map_on_executors(spark: SparkSession, read: Callable[..., T], jobs: Sequence[tuple[Location, Any]]) -> list[T]:
    """Call `read(argument)` in its own Spark task for each job `(path, argument)`, and return the results.

    An `UnreadableFile` is carried back and raised on the driver, where it is a one-line error that names the path.
    """

    def attempt(job: tuple[Location, Any]) -> T | UnreadableFile:
        """Run one job, and return an `UnreadableFile` error instead of raising it."""
        try:
            return read(job[1])
        except UnreadableFile as error:
            return error

    results: list[Any] = run_tasks(spark, jobs, attempt)
    for (path, _), result in zip(jobs, results, strict=True):
        if isinstance(result, UnreadableFile):
            raise unreadable_error(path, result)
    return results


def _find_lines(file: DumpFile, file_format: FileFormat, start: int, end: int) -> tuple[ByteRange, int] | None:
    """Return where the lines that begin from offset `start` up to `end` are stored, and their number of line breaks.

    Return None if the last of them has no line feed within `MAX_RECORD_BYTES`. The file must be seekable.
    """
    whole = file.byte_range
    before = max(start - 1, 0)  # The byte before `start` shows whether a line begins there.
    with ByteRange(whole.path, whole.start + before, whole.size - before).open() as stream:
        first = before + len(stream.readline(end - before)) if start else 0
        text = stream.read(end - first)
        if text and not text.endswith(b"\n"):
            text += (rest := stream.readline(MAX_RECORD_BYTES))
            if len(rest) == MAX_RECORD_BYTES:
                return None
    return ByteRange(whole.path, whole.start + first, len(text)), file_format.count_lines(text)


def _split_at_lines(
    spark: SparkSession, files: dict[int, DumpFile], formats: dict[str, FileFormat], size: int
) -> dict[int, list[DumpFile]]:
    """Return the splits of each uncompressed file that has a record on each line, found with one task for each split.

    The other files are left out, and so is a file with a line that is too long.
    """
    indexes, jobs = [], []
    for index, file in files.items():
        if file.is_seekable and formats[file.role].last_boundary is last_line_boundary:
            offsets = [*range(0, file.size - size // 2, size), file.size]
            jobs += [(file.path, (file, formats[file.role], *bounds)) for bounds in pairwise(offsets)]
            indexes += [index] * (len(offsets) - 1)
    found = defaultdict[int, list[Any]](list)
    for index, lines in zip(indexes, map_on_executors(spark, lambda job: _find_lines(*job), jobs), strict=True):
        found[index].append(lines)
    return {index: list(_number_splits(files[index], parts)) for index, parts in found.items() if None not in parts}


def _number_splits(file: DumpFile, parts: Sequence[tuple[ByteRange, int]]) -> Iterator[DumpFile]:
    """Yield a split for each of a file's consecutive `(byte range, number of line breaks)` that is not empty."""
    line, parts = 1, [part for part in parts if part[0].size]
    for number, (storage, n_lines) in enumerate(parts, 1):
        yield replace(file, storage=storage, parent_file=file, first_line=line, is_last=number == len(parts))
        line += n_lines


def plan_tasks(
    spark: SparkSession, files: dict[int, DumpFile], formats: dict[str, FileFormat], folder: Location
) -> list[list[tuple[int, DumpFile]]]:
    """Share out files among Spark tasks, cutting up large ones. Return each task's `(key in files, file or chunk)`s."""
    n_tasks = SPLITS_PER_CORE * count_cores(spark)
    size = min(max(sum(file.size for file in files.values()) // n_tasks, MIN_SPLIT_BYTES), MAX_SPLIT_BYTES)
    large = {index: file for index, file in files.items() if file.size > 2 * size and not formats[file.role].count}
    splits = _split_at_lines(spark, large, formats, size)
    streamed = {index: file for index, file in large.items() if index not in splits}
    jobs = [(file.path, (file, formats[file.role], size, folder)) for file in streamed.values()]
    splits |= zip(streamed, map_on_executors(spark, lambda job: list(split_file(*job)), jobs), strict=True)
    tasks: list[list[tuple[int, DumpFile]]] = []
    free_bytes = -1
    for index, file in files.items():
        for split in splits.get(index, [file]):
            if split.size > free_bytes:
                tasks.append([])
                free_bytes = size
            tasks[-1].append((index, split))
            free_bytes -= split.size
    return tasks
