"""Entries: everything that a file holds, good or bad, with the place where it stood."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from etl.records import MAX_AUTHORS, RECORDS
from etl.sources.columns import array_of
from etl.sources.emails import without_emails, without_escaped_emails
from etl.sources.files import DumpFile, naming
from etl.sources.limits import is_too_deep
from etl.sources.pieces import Format, in_tasks
from etl.sources.values import BadRecord, Entry
from graph.errors import InputError
from graph.flows.files import Stored, keep
from graph.flows.flow import Flow
from graph.flows.sql import filled
from graph.locations import Location, remove_tree
from graph.schema import INT, LONG, TEXT
from graph.spark import BYTES_PER_PARTITION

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

    papers: Flow
    """Entries with the columns of `PLACE` and `PAPER`."""
    others: Sequence[Flow] = ()
    """Entries of the files that hold no papers, with the columns of `PLACE` and their final outcome."""
    fields: Flow | None = None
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
        if not raw.isascii() and _is_undecoded(raw):
            raise BadRecord("bad_encoding")
        if is_too_deep(raw):
            raise BadRecord("too_deep")
        found = {"line": line, **parse()}
        return _scrubbed(found) if "@" in raw and without_emails(raw) != raw else found
    except BadRecord as reason:
        return rejected(line, raw, str(reason))


def _is_undecoded(raw: str) -> bool:
    try:
        raw.encode()  # Quicker than the search, and fails on every surrogate.
    except UnicodeEncodeError:
        return bool(_UNDECODED.search(raw))
    return False


def _scrubbed(value: Any) -> Any:
    """Whichever way a reader came by a value, it keeps no e-mail address."""
    if isinstance(value, dict):
        return {key: _scrubbed(one) for key, one in value.items()}
    if isinstance(value, list):
        return [kept for one in value if (kept := _scrubbed(one)) is not None]
    return without_emails(value).strip() or None if isinstance(value, str) and "@" in value else value


def rejected(line: int, raw: str, reason: str) -> Entry:
    shown = raw[: 8 * RAW_LENGTH].encode(errors="replace").decode().replace("\0", " ")
    return {"line": line, "outcome": "rejected", "reason": reason, "raw": without_escaped_emails(shown)[:RAW_LENGTH]}


def checked(paper: Entry) -> Entry:
    """A paper must be addressable, and have something to be known by."""
    if paper.get("source_id") is None:
        raise BadRecord("missing_id")
    if paper.get("title") is None and paper.get("doi") is None:
        raise BadRecord("missing_title")
    for author in paper.get("authors") or ():
        if author["position"] > MAX_AUTHORS:
            raise BadRecord("too_many_authors")
    if [] in paper.values():
        return {column: value for column, value in paper.items() if value or value != []}
    return paper


def parse_files(
    spark: SparkSession,
    files: Sequence[DumpFile],
    formats: dict[str, Format],
    columns: Sequence[tuple[str, pa.DataType]],
    folder: Location,
) -> Stored:
    """Stream the files whose role has a format into Parquet, on all cores."""
    schema = pa.schema([*PLACE, *columns])
    copies = folder.parent / f"{folder.name}-pieces"
    chosen = in_tasks(spark, {at: file for at, file in enumerate(files) if file.role in formats}, formats, copies)
    tasks = spark.sparkContext.parallelize(chosen, max(1, len(chosen)))
    entries = keep(Flow(spark, (tasks.flatMap(partial(_pieces, formats, schema)),), schema, 0, 0), folder)
    remove_tree(copies)
    return entries


def _pieces(formats: dict[str, Format], schema: pa.Schema, files: Sequence[tuple[int, DumpFile]]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in _batches(files, formats, schema):
        held.append(batch)
        if (size := size + batch.get_total_buffer_size()) > BYTES_PER_PARTITION:
            yield pa.Table.from_batches(held, schema)
            held, size = [], 0
    yield pa.Table.from_batches(held, schema)


def _batches(
    files: Sequence[tuple[int, DumpFile]], formats: dict[str, Format], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """One task's entries. A file that cannot be read to its end gives a last one, which says why."""
    entries: list[Entry] = []
    for index, file in files:
        form = formats[file.role]
        try:
            with naming(file.path):
                if form.batches:
                    for batch in form.batches(file):
                        yield filled(batch.append_column("file", pa.repeat(index, len(batch))), schema)
                    continue
                for one in form.parse(file):
                    one["file"] = index
                    entries.append(one)
                    if len(entries) == ENTRIES_PER_BATCH:
                        yield _batch(entries, schema)
                        entries = []
        except InputError as error:
            entries.append({"file": index, "line": 1, "outcome": UNREADABLE, "reason": str(error)})
            break
    yield _batch(entries, schema)


def _batch(entries: list[Entry], schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_struct_array(array_of(entries, pa.struct(schema)))
