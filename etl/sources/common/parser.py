"""Parse a dump's files into entries on all cores, and store the entries as Parquet.

Files that are unchanged since an earlier dump are not parsed again: their entries are copied.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.errors import InputError
from oag.etl.io.arrow import dicts_to_array
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.splitting import FileFormat, plan_tasks
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.entries import ENDS_IN_MID_RECORD, ENTRY_COLUMNS, UNREADABLE
from oag.graph.arrow_sql import fill_missing_columns, join_tables
from oag.graph.flows.files import Stored, checkpoint, scan
from oag.graph.flows.flow import Flow, flow_of
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.schema.tables import INT
from oag.graph.spark.session import BYTES_PER_PARTITION

ENTRIES = "entries"
"""The folder of a parsed dump in which the entries are stored."""
ENTRIES_PER_BATCH = 2_000
Columns = Sequence[tuple[str, pa.DataType]]
TruncationCheck = Callable[[DumpFile], bool] | None
TaskFiles = Sequence[tuple[int, DumpFile]]
"""The files and splits that one Spark task parses, each with the index of its file in the dump."""


@dataclass(frozen=True)
class EarlierDump:
    """A dump that the current code has already parsed into `folder`."""

    folder: Location
    file_indexes: Mapping[int, int]
    """A map from each unchanged file's index in the new dump to its index in the earlier one."""


@dataclass(frozen=True)
class Parser:
    """Parses a dump's files on Spark for a source's `read` function, and stores the rows as Parquet."""

    spark: SparkSession
    folder: Location
    """The folder of the parsed dump. The entries are kept in it, so that later dumps can reuse them."""
    scratch: Location
    earlier: EarlierDump | None = None
    is_truncated: TruncationCheck = None
    """Tests whether a file ends in mid-record. It runs in the parsing task, which has a large file's last split."""

    def entries(
        self, files: Sequence[DumpFile], formats: dict[str, FileFormat], columns: Columns, name: str = "main"
    ) -> Stored:
        """Parse the files whose format is in `formats`, and store and return a row (*entry*) for each record or reject.

        The entries have `ENTRY_COLUMNS` and then `columns`. A source that calls this more than once gives each call its
        own `name`, which is the subfolder of `entries/`.
        """
        schema, split_folder = pa.schema([*ENTRY_COLUMNS, *columns]), self.scratch / f"{name}-pieces"
        wanted = {index: file for index, file in enumerate(files) if file.role in formats}
        reused, new_files = self._reuse_entries(wanted, schema, name)
        files_by_task = plan_tasks(self.spark, new_files, formats, split_folder)
        tasks = self.spark.sparkContext.parallelize(files_by_task, max(1, len(files_by_task)))
        tables = tasks.flatMap(partial(_parse_task, formats, schema, self.is_truncated))
        parsed = Flow(self.spark, (tables,), schema, 0, 0)
        entries = checkpoint(parsed + reused if reused else parsed, self.folder / ENTRIES / name, compression="zstd")
        remove_tree(split_folder)
        return entries

    def no_entries(self, columns: Columns) -> Flow:
        """Return an empty flow with the schema that `entries` would give, for a table that the dump lacks."""
        return flow_of(self.spark, pa.schema([*ENTRY_COLUMNS, *columns]).empty_table())

    def _reuse_entries(
        self, files: dict[int, DumpFile], schema: pa.Schema, name: str
    ) -> tuple[Flow | None, dict[int, DumpFile]]:
        """Return `(rows already parsed from unchanged files, or None; files still to parse)`.

        The rows come from the earlier dump, and get their files' indexes in this one.
        """
        if not self.earlier:
            return None, files
        indexes = {old: new for new, old in self.earlier.file_indexes.items() if new in files}
        if not (indexes and (folder := self.earlier.folder / ENTRIES / name).is_dir()):
            return None, files
        stored = scan(self.spark, None, folder)
        if stored.schema != schema:  # The columns can depend on which other files the dump has.
            return None, files
        renumbered = pa.table({"file": pa.array(indexes, INT), "new_file": pa.array(indexes.values(), INT)})
        reused = stored.map(partial(_renumber_files, renumbered), schema)
        return reused, {index: file for index, file in files.items() if index not in self.earlier.file_indexes}


def _renumber_files(indexes: pa.Table, entries: pa.Table) -> pa.Table:
    """Keep the parsed rows of the files in `indexes`, and replace their `file` number with its `new_file`."""
    kept = join_tables(entries, indexes, "file")
    return kept.set_column(0, "file", kept["new_file"]).drop_columns("new_file")


def _parse_task(
    formats: dict[str, FileFormat], schema: pa.Schema, is_truncated: TruncationCheck, files: TaskFiles
) -> Iterator[pa.Table]:
    """Parse the files and chunks of one Spark task into tables of about one partition each."""
    batches, size = [], 0
    for batch in _parse_batches(files, formats, schema, is_truncated):
        batches.append(batch)
        if (size := size + batch.get_total_buffer_size()) > BYTES_PER_PARTITION:
            yield pa.Table.from_batches(batches, schema)
            batches, size = [], 0
    yield pa.Table.from_batches(batches, schema)


def _parse_batches(
    files: TaskFiles, formats: dict[str, FileFormat], schema: pa.Schema, is_truncated: TruncationCheck
) -> Iterator[pa.RecordBatch]:
    """Parse files into Arrow batches. At a file that cannot be read, add an `UNREADABLE` row and stop."""
    entries: list[Entry] = []
    for index, file in files:
        file_format = formats[file.role]
        try:
            with report_unreadable(file.path):
                if file.is_last and is_truncated and is_truncated(file):
                    entries.append({"file": index, "line": 1, "outcome": "rejected", "reason": ENDS_IN_MID_RECORD})
                if file_format.batches:
                    for batch in file_format.batches(file):
                        yield fill_missing_columns(batch.append_column("file", pa.repeat(index, len(batch))), schema)
                    continue
                for entry in file_format.parse(file):
                    entry["file"] = index
                    entries.append(entry)
                    if len(entries) >= ENTRIES_PER_BATCH:
                        yield _to_batch(entries, schema)
                        entries = []
        except InputError as error:
            entries.append({"file": index, "line": 1, "outcome": UNREADABLE, "reason": str(error)})
            break
    yield _to_batch(entries, schema)


def _to_batch(entries: list[Entry], schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_struct_array(dicts_to_array(entries, pa.struct(schema)))
