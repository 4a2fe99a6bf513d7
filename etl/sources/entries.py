"""Entries: everything that a file holds, good or bad, with the place where it stood."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from etl.records import MAX_AUTHORS, RECORDS
from etl.sources.files import DumpFile, UnreadableFile
from etl.sources.pieces import Format, in_pieces
from etl.sources.values import BadRecord, without_emails
from graph.schema import INT, LONG, TEXT
from graph.spark import keep, spark_schema

Entry = dict[str, Any]

OUTCOMES = ("accepted", "rejected", "repeated", "superseded", "deleted", "not_a_paper", "orphaned")
UNREADABLE = "unreadable"
PLACE = [("file", INT), ("line", LONG), ("outcome", TEXT), ("reason", TEXT), ("raw", TEXT)]
"""`file` indexes the source's files. `outcome` is null for an entry that is still a candidate."""
PAPER = [(column.name, column.type) for column in RECORDS.columns[2:]] + [("version", TEXT)]
RAW_LENGTH = 500
ENTRIES_PER_BATCH = 2_000
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Parsed:
    """What a reader makes of a source's files."""

    papers: DataFrame
    """Entries with the columns of `PLACE` and `PAPER`."""
    others: Sequence[DataFrame] = ()
    """Entries of the files that hold no papers, with the columns of `PLACE` and their final outcome."""
    fields: DataFrame | None = None
    """As `SOURCE_FIELDS`, without `source`."""


@dataclass(frozen=True)
class Source:
    title: str
    expected: str
    """The files that it reads, in words."""
    role_of: Callable[[DumpFile], str | None]
    read: Callable[[SparkSession, Sequence[DumpFile], Path], Parsed]
    papers: dict[str, Format]
    """The format of each role that holds papers."""


def entry(line: int, raw: str, parse: Callable[[], Entry]) -> Entry:
    """The parsed record, or its rejection."""
    try:
        if not raw.isascii() and _UNDECODED.search(raw):
            raise BadRecord("bad_encoding")
        return {"line": line, **parse()}
    except BadRecord as reason:
        return rejected(line, raw, str(reason))


def rejected(line: int, raw: str, reason: str) -> Entry:
    shown = raw[: 2 * RAW_LENGTH].encode(errors="replace").decode().replace("\0", " ")
    return {"line": line, "outcome": "rejected", "reason": reason, "raw": without_emails(shown)[:RAW_LENGTH]}


def checked(paper: Entry) -> Entry:
    """A paper must be addressable, and have something to be known by."""
    if paper.get("source_id") is None:
        raise BadRecord("missing_id")
    if paper.get("title") is None and paper.get("doi") is None:
        raise BadRecord("missing_title")
    if any(author["position"] > MAX_AUTHORS for author in paper.get("authors") or ()):
        raise BadRecord("too_many_authors")
    return {column: value for column, value in paper.items() if value != []}


def parse_files(
    spark: SparkSession,
    files: Sequence[DumpFile],
    formats: dict[str, Format],
    columns: Sequence[tuple[str, pa.DataType]],
    folder: Path,
) -> DataFrame:
    """Stream the files whose role has a format into Parquet, each small file or piece of a large one in a task."""
    schema = pa.schema([*PLACE, *columns])
    copies = folder.with_name(f"{folder.name}-pieces")
    chosen = in_pieces(spark, {at: file for at, file in enumerate(files) if file.role in formats}, formats, copies)

    def entries_of(index: int, file: DumpFile) -> Iterator[Entry]:
        try:
            for one in formats[file.role].parse(file):
                yield one | {"file": index}
        except (OSError, UnreadableFile) as error:
            yield {"file": index, "line": 1, "outcome": UNREADABLE, "reason": str(error)}

    def parse(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for task in (task for batch in batches for task in batch["id"].to_pylist()):
            entries = entries_of(*chosen[task])
            while some := list(islice(entries, ENTRIES_PER_BATCH)):
                yield pa.RecordBatch.from_pylist(some, schema)

    tasks = spark.range(len(chosen), numPartitions=max(1, len(chosen)))
    entries = keep(tasks.mapInArrow(parse, spark_schema(schema)), folder)
    shutil.rmtree(copies, ignore_errors=True)
    return entries
