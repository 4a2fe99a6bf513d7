"""The passages of a folder of full texts, on Spark: one text for each family, and only of papers in `train`."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.errors import InputError
from oag.etl.fulltext.matching import AMBIGUOUS, HELD_OUT, UNKNOWN, bylines, candidates, outcomes
from oag.etl.fulltext.reading import BAD_ARCHIVE, ROW, USED, rows_of
from oag.etl.io.archives import ARCHIVE
from oag.etl.io.discovery import walk
from oag.etl.io.files import unreadable
from oag.graph.lake.layout import PASSAGES, Json, Snapshot
from oag.graph.lake.locations import Location, name_in
from oag.graph.schema.tables import AUTHORS, AUTHORSHIPS, PAPERS, PASSAGE
from oag.graph.settings import ShardSettings
from oag.graph.shards.ego_networks import GROUP_BYTES
from oag.graph.spark import keep, location, read, spark_schema, write

ACCOUNT = "_text/files"
FILES_A_TASK = 200
ROWS_AT_ONCE = 32
_READ = (PAPERS, AUTHORSHIPS, AUTHORS)


class Texts(NamedTuple):
    used: DataFrame
    """The passages of each file, with the id, title and authors that the snapshot gives its paper."""
    account: DataFrame
    """Every file, with its outcome."""
    counts: dict[str, int]


def listed(path: Location) -> list[Location]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return sorted((one for one in walk(path) if one.is_file()), key=str) if path.is_dir() else [path]


def read_texts(spark: SparkSession, path: Location, snapshot: Snapshot, scratch: Location) -> Texts:
    root = path if path.is_dir() else path.parent
    texts = keep(_read_all(spark, root, listed(path)), scratch / "texts")
    if broken := texts.where(F.col("outcome") == BAD_ARCHIVE).first():
        raise unreadable(root / broken.file, broken.title)
    papers, authorships, authors = (read(spark, table, snapshot.table(table.name)) for table in _READ)
    found = keep(candidates(texts, papers), scratch / "candidates")
    signed = found.join(bylines(found, authorships, authors), "paper_id", "left")
    account = keep(outcomes(texts, signed), scratch / "outcomes")
    files = {row.outcome: row["count"] for row in account.groupBy("outcome").count().orderBy("outcome").collect()}
    if not files.keys() & {USED, HELD_OUT, UNKNOWN, AMBIGUOUS}:
        listing = ", ".join(f"{count:,} {outcome}" for outcome, count in files.items()) or "it is empty"
        raise InputError(f"{path} holds no JATS, TEI or PDF file with text ({listing})")
    used = texts.select("file", "digest", "passages").join(account.where(F.col("outcome") == USED), "file", "inner")
    return Texts(used, account.select("file", "outcome"), files)


def write_passages(texts: Texts, folder: Location, settings: ShardSettings) -> Json:
    used, account, files = texts
    rows = used.select("file", "paper_id", "title", "authors", F.posexplode("passages").alias("number", "sentences"))
    rows = rows.withColumns({name: F.when(F.col("number") == 0, F.col(name)) for name in ("title", "authors")})
    lot, count = F.xxhash64("file", "number"), used.agg(F.sum(F.size("passages"))).collect()[0][0] or 0
    shuffled = rows.repartition(max(1, -(-count // settings.rows)), lot).sortWithinPartitions(lot)
    account.coalesce(1).write.mode("overwrite").parquet(location(folder / ACCOUNT))
    content = used.agg(F.bit_xor(F.xxhash64("file", "digest", "title", "authors"))).collect()[0][0]
    return {"passages": write(shuffled, PASSAGE, folder / PASSAGES, GROUP_BYTES), "files": files, "digest": content}


def _read_all(spark: SparkSession, root: Location, files: list[Location]) -> DataFrame:
    """An archive is one task. Loose files are dealt out among several."""
    loose = [file for file in files if not ARCHIVE.fullmatch(file.name)]
    hands = max(spark.sparkContext.defaultParallelism, len(loose) // FILES_A_TASK)
    tasks = [[file] for file in files if ARCHIVE.fullmatch(file.name)] + [loose[at::hands] for at in range(hands)]
    names = spark.sparkContext.broadcast([[name_in(root, file) for file in task] for task in tasks])

    def work(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        own = (name for batch in batches for task in batch["id"].to_pylist() for name in names.value[task])
        rows = (row for name in own for row in rows_of(root / name, name))
        while some := list(islice(rows, ROWS_AT_ONCE)):
            printable = [row | {"file": row["file"].encode(errors="backslashreplace").decode()} for row in some]
            yield pa.RecordBatch.from_pylist(printable, ROW)

    return spark.range(len(tasks), numPartitions=len(tasks)).mapInArrow(work, spark_schema(ROW))  # type: ignore[arg-type]
