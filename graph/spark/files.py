"""Read and write DataFrames as folders of Parquet files."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from oag.graph.lake.locations import Location, Remote, is_uncommitted, open_input, sorted_glob
from oag.graph.schema.declaration import Table
from oag.graph.spark.schemas import conform, prune_schema, spark_schema

Options = Mapping[str, str | int | bool]
"""Options of Spark's Parquet writer."""
FOR_LOOKUPS: Options = {"compression": "zstd", "parquet.block.size": 8 * 2**20}
"""Small row groups with dictionaries and statistics, so that a query for a few keys reads little."""
FOR_SCANS: Options = {
    "compression": "zstd",
    "parquet.compression.codec.zstd.level": 1,
    "parquet.block.size": 16 * 2**20,
    "parquet.enable.dictionary": False,
    "parquet.column.statistics.enabled": False,
    "parquet.size.statistics.enabled": False,
}
"""Faster to write, for a table whose rows are always all read."""
_NO_CHECKSUM_FILES: Options = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": True,
}
"""Keeps Hadoop from adding a `.crc` file to each local file. S3A fails if this is set for the whole session."""
FOOTER_THREADS = 16
MAX_BROADCAST_BYTES = 64 * 2**20
MAX_USUAL_COMPRESSION = 8
LARGE_TABLE_BYTES = 256 * 2**20
"""Spark does not take files of this size for a small table, even if a job reads only some of their columns."""


def spark_uri(folder: Location) -> str:
    """Return the URI by which Spark writes to the folder.

    A local path gets `file:`, since a cluster's default file system may be HDFS. Hadoop's scheme for S3 is `s3a`.
    """
    if isinstance(folder, Remote):
        return re.sub("^s3:", "s3a:", str(folder))
    return f"file:{folder.absolute()}"


def spark_glob(folder: Location) -> str:
    """Return the URI by which Spark reads the folder. Spark treats it as a glob, so glob characters are escaped."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", spark_uri(folder))


def read_table(spark: SparkSession, table: Table, *folders: Location, columns: Sequence[str] = ()) -> DataFrame:
    """Read a declared table from one or more folders. A column that an earlier release did not write is null.

    Spark itself skips the columns that a job does not use. `columns` can also select fields of nested columns, such
    as `authors.name`, and keeps their nesting.
    """
    return _read(spark, spark_schema(prune_schema(table.arrow, columns) if columns else table.arrow), folders)


def read_parquet(spark: SparkSession, folder: Location) -> DataFrame:
    """Read a folder of Parquet files with the schema that they were written with."""
    if not (files := sorted_glob(folder, "*.parquet")):
        raise FileNotFoundError(f"{folder} holds no Parquet file")
    return _read(spark, spark_schema(read_footer(files[0]).schema.to_arrow_schema()), [folder])


def _read(spark: SparkSession, schema: StructType, folders: Sequence[Location]) -> DataFrame:
    frame = spark.read.schema(schema).parquet(*map(spark_glob, folders))
    return frame.hint("merge") if _is_deceptively_small(folders) else frame


def _is_deceptively_small(folders: Sequence[Location]) -> bool:
    """Return whether small files hold a large table, as when a long text repeats.

    Spark judges a table by the size of its files, and would run out of memory when it broadcasts this table for a join.
    """
    files = [file for folder in folders for file in sorted_glob(folder, "*.parquet")]
    if (stored := sum(file.stat().st_size for file in files)) > LARGE_TABLE_BYTES:
        return False
    with ThreadPoolExecutor(FOOTER_THREADS) as pool:
        groups = [footer.row_group(n) for footer in pool.map(read_footer, files) for n in range(footer.num_row_groups)]
    return bool(
        sum(group.total_byte_size for group in groups) > max(MAX_BROADCAST_BYTES, MAX_USUAL_COMPRESSION * stored)
    )


def write_parquet(frame: DataFrame, folder: Location, options: Options = FOR_SCANS) -> DataFrame:
    """Replace the folder with the frame's rows, in one file at least. Return a frame that reads them from there."""
    options = {**options, **(_NO_CHECKSUM_FILES if isinstance(folder, Path) else {})}
    writer = frame.write.options(**options, **{"mapreduce.fileoutputcommitter.marksuccessfuljobs": False})
    writer.mode("overwrite").parquet(spark_uri(folder))
    return _read(frame.sparkSession, frame.schema, [folder])


def write_table(frame: DataFrame, table: Table, folder: Location, options: Options = FOR_LOOKUPS) -> DataFrame:
    """Do what `write_parquet` does, with exactly the table's declared columns and types."""
    return write_parquet(conform(frame, table.arrow), folder, options)


def write_sorted(frame: DataFrame, table: Table, folder: Location) -> DataFrame:
    """Do what `write_table` does, in the order of the table's key, so that a lookup skips most files and row groups."""
    return write_parquet(conform(frame, table.arrow).sort(*table.key or table.names), folder, FOR_LOOKUPS)


def checkpoint(frame: DataFrame, folder: Location) -> DataFrame:
    """Store a frame that is costly and used several times in a temporary folder, so that it is computed once.

    The result has no lineage, and its rows survive the loss of an executor.
    """
    return write_parquet(frame, folder, {**FOR_SCANS, "compression": "snappy"})


def read_footer(file: Location) -> pq.FileMetaData:
    """Read the metadata of a Parquet file. Damage raises `ArrowInvalid`, and only a failure to read `OSError`."""
    with open_input(file) as stream:
        try:
            return pq.read_metadata(stream)
        except OSError as error:
            if "thrift" in str(error):
                raise pa.ArrowInvalid(f"{file} is damaged") from error
            raise


def count_rows(folder: Location) -> int:
    """Count the rows of all committed Parquet files under the folder, from their footers and without Spark."""
    files = (file for file in folder.rglob("*.parquet") if not is_uncommitted(folder, file))
    with ThreadPoolExecutor(FOOTER_THREADS) as pool:
        return sum(pool.map(lambda file: int(read_footer(file).num_rows), files))
