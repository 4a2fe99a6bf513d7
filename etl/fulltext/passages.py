"""The Spark job that turns a folder of full texts into passages, using one text for each family in `train`."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.errors import InputError
from oag.etl.fulltext.matching import AMBIGUOUS, HELD_OUT, UNKNOWN, author_names, candidate_papers, match_outcomes
from oag.etl.fulltext.reading import BAD_ARCHIVE, TEXT_SCHEMA, USED, read_text_rows
from oag.etl.io.archives import ARCHIVE_NAME
from oag.etl.io.files import unreadable_error, walk_files
from oag.graph.lake.layout import PASSAGES, Json, Snapshot
from oag.graph.lake.locations import Location, relative_name
from oag.graph.schema.tables import AUTHORS, AUTHORSHIPS, PAPERS, PASSAGE
from oag.graph.settings import ShardSettings
from oag.graph.shards.ego_networks import ROW_GROUP_BYTES
from oag.graph.spark.files import FOR_LOOKUPS, checkpoint, count_rows, read_table, write_parquet, write_table
from oag.graph.spark.sizing import count_cores
from oag.graph.spark.tasks import map_tasks

OUTCOMES_PATH = "_text/files"
FILES_PER_TASK = 200
ROWS_PER_BATCH = 32
_SNAPSHOT_TABLES = (PAPERS, AUTHORSHIPS, AUTHORS)


class MatchedTexts(NamedTuple):
    """The full texts after reading and matching."""

    used: DataFrame
    """The passages of each used file, with the id, title and authors that its paper has in the snapshot."""
    outcomes: DataFrame
    """Every file, with its outcome."""
    counts: dict[str, int]
    """The number of files with each outcome."""


def list_text_files(path: Location) -> list[Location]:
    """Return the files under a folder in sorted order, or the path itself if it is a file."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return sorted((file for file in walk_files(path) if file.is_file()), key=str) if path.is_dir() else [path]


def read_texts(spark: SparkSession, path: Location, snapshot: Snapshot, scratch: Location) -> MatchedTexts:
    """Read the full texts at `path`, and match them to the snapshot's papers.

    A damaged archive, or a path with no readable text at all, is an `InputError`.
    """
    root = path if path.is_dir() else path.parent
    texts = checkpoint(_read_files(spark, root, list_text_files(path)), scratch / "texts")
    if broken := texts.where(F.col("outcome") == BAD_ARCHIVE).first():
        raise unreadable_error(root / broken.file, broken.title)  # `title` has the error message.
    papers, authorships, authors = (read_table(spark, table, snapshot.table(table.name)) for table in _SNAPSHOT_TABLES)
    matched = checkpoint(candidate_papers(texts, papers), scratch / "candidates")
    with_authors = matched.join(author_names(matched, authorships, authors), "paper_id", "left")
    outcomes = checkpoint(match_outcomes(texts, with_authors), scratch / "outcomes")
    counts = dict(map(tuple, outcomes.groupBy("outcome").count().orderBy("outcome").collect()))
    if not counts.keys() & {USED, HELD_OUT, UNKNOWN, AMBIGUOUS}:
        listing = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) or "it is empty"
        raise InputError(f"{path} contains no JATS, TEI or PDF file with text ({listing})")
    used = texts.select("file", "digest", "passages").join(outcomes.where(F.col("outcome") == USED), "file", "inner")
    return MatchedTexts(used, outcomes.select("file", "outcome"), counts)


def write_passages(texts: MatchedTexts, folder: Location, settings: ShardSettings) -> Json:
    """Write the passages in a fixed pseudo-random order, and each file's outcome. Return the entry for the manifest.

    Only the first passage of a paper has its title and authors.
    """
    used, outcomes, counts = texts
    rows = used.select("file", "paper_id", "title", "authors", F.posexplode("passages").alias("number", "sentences"))
    rows = rows.withColumns({name: F.when(F.col("number") == 0, F.col(name)) for name in ("title", "authors")})
    totals = used.agg(F.sum(F.size("passages")), F.bit_xor(F.xxhash64("file", "digest", "title", "authors")))
    [(n_passages, digest)] = totals.collect()
    shuffle_key, n_shards = F.xxhash64("file", "number"), max(1, math.ceil((n_passages or 0) / settings.rows))
    shuffled = rows.repartition(n_shards, shuffle_key).sortWithinPartitions(shuffle_key)
    write_parquet(outcomes.coalesce(1), folder / OUTCOMES_PATH, FOR_LOOKUPS)
    write_table(shuffled, PASSAGE, folder / PASSAGES, {**FOR_LOOKUPS, "parquet.block.size": ROW_GROUP_BYTES})
    return {"passages": count_rows(folder / PASSAGES), "files": counts, "digest": digest}


def _read_files(spark: SparkSession, root: Location, files: list[Location]) -> DataFrame:
    """Read the files on Spark, giving a row for each text. Each archive is one task, and other files share tasks."""
    loose = [file for file in files if not ARCHIVE_NAME.fullmatch(file.name)]
    task_count = max(count_cores(spark), len(loose) // FILES_PER_TASK)
    tasks = [[file] for file in files if ARCHIVE_NAME.fullmatch(file.name)]
    tasks += [loose[index::task_count] for index in range(min(task_count, len(loose)))]

    def read_task(names: list[str]) -> Iterator[pa.Table]:
        """Read one task's files, and yield their rows."""
        rows = (row for name in names for row in read_text_rows(root / name, name))
        while chunk := list(islice(rows, ROWS_PER_BATCH)):
            printable = [row | {"file": row["file"].encode(errors="backslashreplace").decode()} for row in chunk]
            yield pa.Table.from_pylist(printable, TEXT_SCHEMA)

    return map_tasks(spark, [[relative_name(root, file) for file in task] for task in tasks], read_task, TEXT_SCHEMA)
