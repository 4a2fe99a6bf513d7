"""Cutting a large file between its records, so that every core parses a part of it.

One task streams the file and copies it out in pieces. That is some fifty times faster than parsing, works for any
compression, and knows each piece's first line.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from etl.sources.files import LONGEST_RECORD, DumpFile
from graph.errors import InputError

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

    def count_lines(self, text: bytes) -> int:
        lone_returns = text.count(b"\r") - text.count(b"\r\n") if self.lone_return_ends_line and b"\r" in text else 0
        return text.count(b"\n") + lone_returns


def cut(file: DumpFile, form: Format, size: int, folder: Path) -> Iterator[DumpFile]:
    """Pieces of about `size` bytes of text, which parse to the file's own entries."""
    folder.mkdir(parents=True, exist_ok=True)
    pending, line = b"", 1
    with file.open() as stream:
        for number in count():
            end = 0
            while not end and len(pending) < size + LONGEST_RECORD and (more := stream.read(size)):
                pending += more
                end = form.last_cut(pending) if len(more) == size else 0
            piece = replace(file, path=folder / f"{number}.zst", whole=file, first_line=line, is_last=not end)
            with pa.output_stream(piece.path, "zstd") as copy:
                copy.write(pending[:end] if end else pending)
                if not end:
                    shutil.copyfileobj(stream, copy)
            yield piece
            if not end:
                return
            pending, line = pending[end:], line + form.count_lines(pending[:end])


def in_pieces(
    spark: SparkSession, files: dict[int, DumpFile], formats: dict[str, Format], folder: Path
) -> list[tuple[int, DumpFile]]:
    """Each small file and each piece of a large one, with its file's number."""
    share = sum(file.size for file in files.values()) // (PIECES_PER_CORE * spark.sparkContext.defaultParallelism)
    size = min(max(share, SMALLEST_PIECE), LARGEST_PIECE)
    large = [index for index, file in files.items() if file.size > 2 * size]

    def pieces_or_fault(index: int) -> list[DumpFile] | str:
        try:
            return list(cut(files[index], formats[files[index].role], size, folder / str(index)))
        except OSError as error:
            return str(error)

    pieces = {index: [file] for index, file in files.items()}
    found = spark.sparkContext.parallelize(large, len(large)).map(pieces_or_fault).collect() if large else []
    for index, result in zip(large, found, strict=True):
        if isinstance(result, str):
            raise InputError(f"{files[index].path}: cannot be read to its end: {result}")
        pieces[index] = result
    return [(index, piece) for index, some in pieces.items() for piece in some]
