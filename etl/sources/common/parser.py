"""Parse a dump's files into entries on all cores, and store the entries as Parquet.

Files that are unchanged since an earlier dump are not parsed again: their entries are copied.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from oag.errors import InputError
from oag.etl.io.arrow import dicts_to_array
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.io.splitting import FileFormat, plan_tasks
from oag.etl.normalize.types import Entry
from oag.etl.sources.common.entries import ENDS_IN_MID_RECORD, ENTRY_COLUMNS, UNREADABLE
from oag.graph.arrow_sql import fill_missing_columns
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.schema.tables import INT
from oag.graph.spark.files import read_parquet, write_parquet
from oag.graph.spark.schemas import empty_frame, spark_schema, to_frame
from oag.graph.spark.tasks import map_tasks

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
    ) -> DataFrame:
        """Parse the files whose format is in `formats`, and store and return a row (*entry*) for each record or reject.

        The entries have `ENTRY_COLUMNS` and then `columns`. A source that calls this more than once gives each call its
        own `name`, which is the subfolder of `entries/`.
        """
        schema, split_folder = pa.schema([*ENTRY_COLUMNS, *columns]), self.scratch / f"{name}-splits"
        wanted = {index: file for index, file in enumerate(files) if file.role in formats}
        reused, new_files = self._reuse_entries(wanted, schema, name)
        files_by_task = plan_tasks(self.spark, new_files, formats, split_folder)
        parsed = map_tasks(self.spark, files_by_task, partial(_parse_task, formats, schema, self.is_truncated), schema)
        entries = write_parquet(parsed if reused is None else parsed.unionByName(reused), self.folder / ENTRIES / name)
        remove_tree(split_folder)
        return entries

    def no_entries(self, columns: Columns) -> DataFrame:
        """Return an empty frame with the schema that `entries` would give, for a table that the dump lacks."""
        return empty_frame(self.spark, [*ENTRY_COLUMNS, *columns])

    def _reuse_entries(
        self, files: dict[int, DumpFile], schema: pa.Schema, name: str
    ) -> tuple[DataFrame | None, dict[int, DumpFile]]:
        """Return `(rows already parsed from unchanged files, or None; files still to parse)`.

        The rows come from the earlier dump, and get their files' indexes in this one.
        """
        if not self.earlier:
            return None, files
        indexes = {old: new for new, old in self.earlier.file_indexes.items() if new in files}
        if not (indexes and (folder := self.earlier.folder / ENTRIES / name).is_dir()):
            return None, files
        stored = read_parquet(self.spark, folder)
        if stored.schema != spark_schema(schema):  # The columns can depend on which other files the dump has.
            return None, files
        renumbered = pa.table({"file": pa.array(indexes, INT), "new_file": pa.array(indexes.values(), INT)})
        kept = stored.join(to_frame(self.spark, renumbered), "file")
        reused = kept.drop("file").withColumnRenamed("new_file", "file")
        return reused, {index: file for index, file in files.items() if index not in self.earlier.file_indexes}


def _parse_task(
    formats: dict[str, FileFormat], schema: pa.Schema, is_truncated: TruncationCheck, files: TaskFiles
) -> Iterator[pa.Table]:
    """Parse the files and splits of one task, in batches. At an unreadable one, add an `UNREADABLE` row and stop."""
    entries: list[Entry] = []
    for index, file in files:
        file_format = formats[file.role]
        try:
            with report_unreadable(file.path):
                if file.is_last and is_truncated and is_truncated(file):
                    entries.append({"file": index, "line": 1, "outcome": "rejected", "reason": ENDS_IN_MID_RECORD})
                if file_format.batches:
                    for batch in file_format.batches(file):
                        numbered = batch.append_column("file", pa.repeat(index, len(batch)))
                        yield pa.table(fill_missing_columns(numbered, schema))
                    continue
                for entry in file_format.parse(file):
                    entry["file"] = index
                    entries.append(entry)
                    if len(entries) >= ENTRIES_PER_BATCH:
                        yield _to_table(entries, schema)
                        entries = []
        except InputError as error:
            entries.append({"file": index, "line": 1, "outcome": UNREADABLE, "reason": str(error)})
            break
    yield _to_table(entries, schema)


def _to_table(entries: list[Entry], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_struct_array(dicts_to_array(entries, pa.struct(schema)))
