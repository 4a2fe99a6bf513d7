"""Entries: everything that a file holds, good or bad, with the place where it stood."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, starmap
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from etl.records import MAX_AUTHORS, RECORDS
from etl.sources.files import DumpFile, naming
from etl.sources.limits import is_too_deep
from etl.sources.pieces import Format, in_tasks
from etl.sources.values import BadRecord, without_emails
from graph.errors import InputError
from graph.locations import Location, remove_tree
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
    read: Callable[[SparkSession, Sequence[DumpFile], Location], Parsed]
    papers: dict[str, Format]
    """The format of each role that holds papers."""


def entry(line: int, raw: str, parse: Callable[[], Entry]) -> Entry:
    """The parsed record, or its rejection."""
    try:
        if not raw.isascii() and _UNDECODED.search(raw):
            raise BadRecord("bad_encoding")
        if is_too_deep(raw):
            raise BadRecord("too_deep")
        found = {"line": line, **parse()}
        return _scrubbed(found) if "@" in raw and without_emails(raw) != raw else found
    except BadRecord as reason:
        return rejected(line, raw, str(reason))


def _scrubbed(value: Any) -> Any:
    """Whichever way a reader came by a value, it keeps no e-mail address."""
    if isinstance(value, dict):
        return {key: _scrubbed(one) for key, one in value.items()}
    if isinstance(value, list):
        return [kept for one in value if (kept := _scrubbed(one)) is not None]
    return without_emails(value).strip() or None if isinstance(value, str) and "@" in value else value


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
    folder: Location,
) -> DataFrame:
    """Stream the files whose role has a format into Parquet, on all cores."""
    schema = pa.schema([*PLACE, *columns])
    copies = folder.parent / f"{folder.name}-pieces"
    chosen = in_tasks(spark, {at: file for at, file in enumerate(files) if file.role in formats}, formats, copies)

    def entries_of(index: int, file: DumpFile) -> Iterator[Entry]:
        try:
            with naming(file.path):
                for one in formats[file.role].parse(file):
                    one["file"] = index
                    yield one
        except InputError as error:
            yield {"file": index, "line": 1, "outcome": UNREADABLE, "reason": str(error)}

    def parse(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for task in (task for batch in batches for task in batch["id"].to_pylist()):
            entries = chain.from_iterable(starmap(entries_of, chosen[task]))
            while some := list(islice(entries, ENTRIES_PER_BATCH)):
                yield pa.RecordBatch.from_pylist(some, schema)

    tasks = spark.range(len(chosen), numPartitions=max(1, len(chosen)))
    entries = keep(tasks.mapInArrow(parse, spark_schema(schema)), folder)
    remove_tree(copies)
    return entries
