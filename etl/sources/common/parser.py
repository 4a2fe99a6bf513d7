"""Streaming a dump's files into Parquet entries, on all cores. Those that an earlier dump had are not parsed again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.errors import InputError
from oag.etl.ingest.truncation import is_cut
from oag.etl.io.arrow import array_of
from oag.etl.io.files import DumpFile, naming
from oag.etl.io.splitting import Format, in_tasks
from oag.etl.normalize.values import Entry
from oag.etl.sources.common.entries import ENDS_IN_MID_RECORD, PLACE, UNREADABLE
from oag.graph.flows.files import Stored, keep, scan
from oag.graph.flows.flow import Flow
from oag.graph.flows.sql import attached, filled
from oag.graph.lake.locations import Location, remove_tree
from oag.graph.schema.tables import INT
from oag.graph.spark import BYTES_PER_PARTITION

ENTRIES = "entries"
ENTRIES_PER_BATCH = 2_000


@dataclass(frozen=True)
class Earlier:
    """A dump that this very code has parsed."""

    folder: Location
    numbers: Mapping[int, int]
    """For each file that is unchanged since, its number in that dump."""


@dataclass(frozen=True)
class Parser:
    spark: SparkSession
    folder: Location
    """Of the parsed dump. The entries stay in it, for later dumps."""
    scratch: Location
    earlier: Earlier | None = None

    def entries(
        self,
        files: Sequence[DumpFile],
        formats: dict[str, Format],
        columns: Sequence[tuple[str, pa.DataType]],
        name: str = "main",
    ) -> Stored:
        """Of the files whose role has a format. A reader that asks several times gives each a `name`."""
        schema, copies = pa.schema([*PLACE, *columns]), self.scratch / f"{name}-pieces"
        wanted = {at: file for at, file in enumerate(files) if file.role in formats}
        known, fresh = self._known(wanted, schema, name)
        chosen = in_tasks(self.spark, fresh, formats, copies)
        tasks = self.spark.sparkContext.parallelize(chosen, max(1, len(chosen)))
        parsed = Flow(self.spark, (tasks.flatMap(partial(_pieces, formats, schema)),), schema, 0, 0)
        entries = keep(parsed + known if known else parsed, self.folder / ENTRIES / name, compression="zstd")
        remove_tree(copies)
        return entries

    def _known(
        self, files: dict[int, DumpFile], schema: pa.Schema, name: str
    ) -> tuple[Flow | None, dict[int, DumpFile]]:
        """The entries of the unchanged files, under their new numbers, and the other files."""
        numbers = {old: at for at, old in self.earlier.numbers.items() if at in files} if self.earlier else {}
        if not (self.earlier and numbers and (folder := self.earlier.folder / ENTRIES / name).is_dir()):
            return None, files
        stored = scan(self.spark, None, folder)
        if stored.schema != schema:  # The files beside them call for other columns.
            return None, files
        renumbered = pa.table({"file": pa.array(numbers, INT), "now": pa.array(numbers.values(), INT)})
        known = stored.map(partial(_renumbered, renumbered), schema)
        return known, {at: file for at, file in files.items() if at not in self.earlier.numbers}


def _renumbered(numbers: pa.Table, entries: pa.Table) -> pa.Table:
    kept = attached(entries, numbers, "file")
    return kept.set_column(0, "file", kept["now"]).drop_columns("now")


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
                if file.is_last and is_cut(file):
                    entries.append({"file": index, "line": 1, "outcome": "rejected", "reason": ENDS_IN_MID_RECORD})
                if form.batches:
                    for batch in form.batches(file):
                        yield filled(batch.append_column("file", pa.repeat(index, len(batch))), schema)
                    continue
                for one in form.parse(file):
                    one["file"] = index
                    entries.append(one)
                    if len(entries) >= ENTRIES_PER_BATCH:
                        yield _batch(entries, schema)
                        entries = []
        except InputError as error:
            entries.append({"file": index, "line": 1, "outcome": UNREADABLE, "reason": str(error)})
            break
    yield _batch(entries, schema)


def _batch(entries: list[Entry], schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_struct_array(array_of(entries, pa.struct(schema)))
