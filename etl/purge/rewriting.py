"""Rewrite Parquet files under their own names. A file without a change is not written.

Tasks never change the files. Each attempt of a task writes the new rows to a *draft* with a unique name, and the driver
moves the drafts of the successful attempts over the files. So an attempt that is repeated, late or killed can neither
read a file that is half purged nor overwrite a newer one, and no draft contains what was removed.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from oag.graph.lake.locations import SPARK_TEMPORARY, Location, Remote, open_input, remove_tree, replace_bytes
from oag.graph.spark.schemas import spark_schema
from oag.graph.spark.sizing import count_cores
from oag.graph.spark.tasks import run_tasks

Transform = Callable[[pa.Table], pa.Table]
"""Returns what a batch of rows becomes. It must treat each row independently of the others."""
TransformOfFile = Callable[[Location], Transform]
ROWS_PER_BATCH = 100_000
TASKS_PER_CORE = 4
MOVING_THREADS = 16
_open_writer = partial(pq.ParquetWriter, compression="zstd", store_schema=False)
_LEFTOVER = re.compile(rf"{SPARK_TEMPORARY}|\..+\.(crc|[0-9a-f]{{32}})")
"""The names of Spark's folder for unfinished tasks, of Hadoop's checksums, and of `replace_bytes`' hidden files."""


def remove_leftovers(folder: Location) -> None:
    """Delete what writers have left beside the files under the folder. Call it before `rewrite_files`.

    The unfinished files of a killed writer may contain what is to be removed. A `.crc` file would not match the
    rewritten file, which Spark would then refuse to read.
    """
    for entry in [entry for entry in folder.rglob("*") if _LEFTOVER.fullmatch(entry.name)]:
        if entry.is_dir():
            remove_tree(entry)
        else:
            entry.unlink(missing_ok=True)


def rewrite_files(
    spark: SparkSession, files: Sequence[Location], transform_of: TransformOfFile, drafts: Location
) -> None:
    """Replace each file's rows by a function of them, in parallel. `transform_of` returns that function for a file.

    `drafts` is a folder on the files' disk or store. It needs space for the files that change, and is deleted.
    """

    def write_drafts(own_files: Sequence[Location]) -> list[tuple[Location, Location]]:
        """Return (draft, file) for each of one task's files that changes."""
        return [(draft, file) for file in own_files if (draft := _write_draft(file, transform_of(file), drafts))]

    remove_tree(drafts)
    n_tasks = min(len(files), TASKS_PER_CORE * count_cores(spark))
    results = run_tasks(spark, [files[task::n_tasks] for task in range(n_tasks)], write_drafts)
    with ThreadPoolExecutor(MOVING_THREADS) as pool:
        list(pool.map(lambda move: _move(*move), (move for moves in results for move in moves)))
    remove_tree(drafts)


def write_file(table: pa.Table, file: Location) -> None:
    """Write a Parquet file atomically, and flush it to disk, because a published file has no other copy."""
    sink = pa.BufferOutputStream()
    with _open_writer(sink, table.schema) as writer:
        writer.write_table(table)
    replace_bytes(file, sink.getvalue())


def _write_draft(file: Location, transform: Transform, drafts: Location) -> Location | None:
    """Write a file's transformed rows to a new draft, and return its path. Return None if no row changes."""
    with open_input(file) as content, pq.ParquetFile(content) as parquet:
        # Spark marks a column as required if it cannot have had a null, but a purge may put one there.
        schema = to_arrow_schema(spark_schema(parquet.schema_arrow))

        def batches() -> Iterator[pa.Table]:
            for batch in parquet.iter_batches(ROWS_PER_BATCH, use_threads=False):
                yield pa.Table.from_batches([batch]).cast(schema)

        if all(transform(rows).cast(schema).equals(rows) for rows in batches()):
            return None
        sink, group_rows = pa.BufferOutputStream(), 1 + parquet.metadata.num_rows // parquet.num_row_groups
        with _open_writer(sink, schema) as writer:
            for rows in filter(len, map(transform, batches())):
                writer.write_table(rows.cast(schema), group_rows)
    replace_bytes(draft := drafts / uuid4().hex, sink.getvalue())
    return draft


def _move(draft: Location, file: Location) -> None:
    """Replace a file by its draft. A reader sees the old content or the new, never a part."""
    if isinstance(draft, Remote) and isinstance(file, Remote):
        file.store.move(draft.key, file.key)
    else:
        Path(str(draft)).replace(str(file))
