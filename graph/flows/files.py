"""Flows in Parquet files, which the tasks read and write themselves."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from oag.graph.arrow_sql import fill_missing_columns
from oag.graph.flows.exchange import ByHash, concatenated
from oag.graph.flows.flow import Flow, partitions_for, release_memory
from oag.graph.lake.locations import Location, Remote, open_input, remove_tree, replace_bytes, sorted_glob
from oag.graph.schema.declaration import Table
from oag.graph.spark import files as frames
from oag.graph.spark.schemas import empty_frame, spark_schema

GROUP_BYTES = 16 * 2**20
"""Of a row group, in memory. It is the least that a task reads."""
GROUPS_WEIGHED = 8
ROWS_WEIGHED = 2_000
_QUICK: dict[str, Any] = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
_LASTING: dict[str, Any] = {"compression": "zstd", "use_dictionary": True, "write_statistics": True}
_IN_LIST = re.compile(r"\.list\.(?:element|item)\b")

Group = tuple[Location, int, int]
"""A file, the number of a row group, and its rows."""


@dataclass(frozen=True, kw_only=True)
class Stored(Flow):
    """Its `rows` are exact, and `select` reads only the columns that it names."""

    groups: Sequence[Group]
    widths: dict[str, float]
    """Bytes a row, for each leaf of the schema."""

    def select(self, *columns: str) -> "Stored":
        """`authors.name` names one field of a struct, also inside a list."""
        narrow = _stored(self.spark, self.groups, self.widths, pa.schema(_pruned(self.schema, columns)))
        return _placed(narrow, self.shuffled)

    def drop(self, *columns: str) -> "Stored":
        return self.select(*(name for name in self.schema.names if name not in columns))


def scan(spark: SparkSession, table: Table | None, *folders: Location) -> Stored:
    """As declared, or else as written."""
    files = [file for folder in folders for file in sorted_glob(folder, "*.parquet")]
    if not files:
        raise FileNotFoundError(f"{folders[0]} holds no Parquet file")

    def groups_of(file: Location) -> list[Group]:
        footer = frames.read_footer(file)
        return [(file, at, footer.row_group(at).num_rows) for at in range(footer.num_row_groups)]

    with ThreadPoolExecutor(frames.FOOTER_THREADS) as pool:
        groups = [group for some in pool.map(groups_of, files) for group in some if group[2]]
    schema = table.arrow if table else frames.read_footer(files[0]).schema.to_arrow_schema().remove_metadata()
    return _stored(spark, groups, _widths(groups[:: 1 + len(groups) // GROUPS_WEIGHED]), schema)


def checkpoint(flow: Flow, folder: Location, **options: Any) -> Stored:
    """Compute a flow once. It replaces the folder, with one file at least."""
    remove_tree(folder)
    options = _QUICK | options
    shuffled = flow.shuffled if flow.shuffled and set(flow.shuffled.key) <= set(flow.schema.names) else None
    tasks = [
        part.mapPartitionsWithIndex(partial(_write, folder, number, shuffled, options))
        for number, part in enumerate(flow.parts)
    ]
    in_place = flow.spark.sparkContext.union(tasks).collect()
    if not in_place:
        _write_file(flow.schema.empty_table(), folder / "part-0-00000-0.parquet", **options)
    for draft in sorted_glob(folder, ".*"):  # Of a task that was killed.
        draft.unlink(missing_ok=True)
    return _placed(scan(flow.spark, None, folder), shuffled if all(in_place) else None)


def write(flow: Flow, table: Table, folder: Location, **options: Any) -> Stored:
    """As `checkpoint`, for a declared table that is to last."""
    return checkpoint(flow.conformed(table.arrow), folder, **_LASTING | options)


def as_frame(stored: Stored) -> DataFrame:
    """For Spark's own SQL."""
    folders = sorted({frames.spark_glob(file.parent) for file, _, _ in stored.groups})
    if not folders:
        return empty_frame(stored.spark, stored.schema)
    return stored.spark.read.schema(spark_schema(stored.schema)).parquet(*folders)


def as_flow(frame: DataFrame, folder: Location) -> Stored:
    frames.write_parquet(frame, folder)
    return scan(frame.sparkSession, None, folder)


def _widths(groups: Sequence[Group]) -> dict[str, float]:
    sizes, rows = Counter[str](), sum(rows for _, _, rows in groups)
    for file, at, _ in groups:
        group = frames.read_footer(file).row_group(at)
        for leaf in map(group.column, range(group.num_columns)):
            sizes[leaf.path_in_schema] += leaf.total_uncompressed_size + 4 * leaf.num_values
    widths = {leaf: size / rows for leaf, size in sizes.items()} | (_unpacked_widths(groups[0]) if groups else {})
    return {_IN_LIST.sub("", leaf): width for leaf, width in widths.items()}


def _unpacked_widths(group: Group) -> dict[str, float]:
    """A dictionary hides the size of its texts, so some are read."""
    file, at, _ = group
    with open_input(file) as content, pq.ParquetFile(content) as parquet:
        leaves = map(parquet.metadata.row_group(at).column, range(parquet.metadata.num_columns))
        packed = [one.path_in_schema for one in leaves if one.has_dictionary_page and one.physical_type == "BYTE_ARRAY"]
        samples = {leaf: next(parquet.iter_batches(ROWS_WEIGHED, [at], [leaf], use_threads=False)) for leaf in packed}
    return {leaf: sample.nbytes / len(sample) for leaf, sample in samples.items()}


def _pruned(fields: pa.Schema | pa.StructType, paths: Sequence[str]) -> list[pa.Field]:
    def within(kind: pa.DataType, rest: list[str]) -> pa.DataType:
        if "" in rest:
            return kind
        if pa.types.is_list(kind):
            return pa.list_(within(kind.value_type, rest))
        return pa.struct(sorted(_pruned(kind, rest), key=lambda one: kind.get_field_index(one.name)))

    wanted: dict[str, list[str]] = {}
    for name, _, rest in (path.partition(".") for path in paths):
        wanted.setdefault(name, []).append(rest)
    return [pa.field(name, within(fields.field(name).type, rest)) for name, rest in wanted.items()]


def _leaves(fields: Iterable[pa.Field], above: str = "") -> Iterator[str]:
    for field in fields:
        kind = field.type
        while pa.types.is_list(kind):
            kind = kind.value_type
        yield from _leaves(kind, f"{above}{field.name}.") if pa.types.is_struct(kind) else [above + field.name]


def _stored(spark: SparkSession, groups: Sequence[Group], widths: dict[str, float], schema: pa.Schema) -> Stored:
    rows = sum(rows for _, _, rows in groups)
    size = round(rows * sum(widths.get(leaf, 0) for leaf in _leaves(schema)))
    share, before = rows // partitions_for(spark, size) + 1, 0
    tasks: dict[int, list[Group]] = {}
    for group in groups:
        tasks.setdefault((before + group[2] // 2) // share, []).append(group)
        before += group[2]
    pieces = spark.sparkContext.parallelize(list(tasks.values()), max(1, len(tasks)))
    return Stored(
        spark, (pieces.flatMap(partial(_read, schema, share)),), schema, rows, size, groups=groups, widths=widths
    )


def _placed(stored: Stored, shuffled: ByHash | None) -> Stored:
    if not shuffled:
        return stored
    by_task = defaultdict(list)
    for group in stored.groups:
        by_task[int(group[0].name.split("-")[2])].append(group)
    return replace(stored, shuffled=shuffled, partition=partial(_read_partition, stored.schema, by_task))


def _read_partition(schema: pa.Schema, groups: dict[int, list[Group]], number: int) -> pa.Table:
    own = groups[number]
    return concatenated(list(_read(schema, 1 + sum(rows for _, _, rows in own), own)), schema)


def _read(schema: pa.Schema, share: int, groups: Sequence[Group]) -> Iterator[pa.Table]:
    """One piece, unless another writer made row groups that are far larger than a task's `share` of the rows."""
    wanted, held = set(_leaves(schema)), []
    for file, at, _ in groups:
        with open_input(file) as content, pq.ParquetFile(content, pre_buffer=isinstance(file, Remote)) as parquet:
            paths = (parquet.schema.column(leaf).path for leaf in range(len(parquet.schema)))
            columns = [path for path in paths if _IN_LIST.sub("", path) in wanted]
            for batch in parquet.iter_batches(share, [at], columns, use_threads=False):
                held.append(fill_missing_columns(batch, schema))  # An earlier release may lack a column.
                if sum(map(len, held)) > 1.5 * share:
                    yield pa.Table.from_batches(held, schema)
                    held = []
    if held:
        yield pa.Table.from_batches(held, schema)


def _write(
    folder: Location, part: int, shuffled: ByHash | None, options: dict[str, Any], task: int, pieces: Iterable[pa.Table]
) -> Iterator[bool]:
    """Whether each piece is in its place. A task that is run again writes the same rows under the same names."""
    for number, piece in enumerate(filter(len, pieces)):
        _write_file(piece, folder / f"part-{part}-{task:05d}-{number}.parquet", **options)
        yield bool(shuffled and (shuffled(piece) == task).all())
    release_memory()


def _write_file(piece: pa.Table, file: Location, group_bytes: int = GROUP_BYTES, **options: Any) -> None:
    sink, groups = pa.BufferOutputStream(), 1 + piece.get_total_buffer_size() // group_bytes
    pq.write_table(piece, sink, row_group_size=len(piece) // groups + 1, store_schema=False, **options)
    replace_bytes(file, sink.getvalue(), flush=False)
