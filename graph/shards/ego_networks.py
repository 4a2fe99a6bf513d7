"""Write a snapshot's training shards, in which each row is one paper's *ego network*.

An ego network is the paper with its neighbours: its venue, authors, affiliations, fields and references. Only authors
with enough papers are included, and a paper with no such author is left out.
"""

from functools import partial
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, replace_bytes, sorted_glob
from oag.graph.schema.tables import SHARD, SPLITS, TABLES, TEXT
from oag.graph.settings import ShardSettings
from oag.graph.spark.files import checkpoint, read_table
from oag.graph.spark.groups import first_in_group
from oag.graph.spark.kernels import map_groups

ROW_GROUP_BYTES = 4 * 2**20
"""The size of a row group. It is small because each data loader reads whole row groups, but needs only its own rows."""
_TABLES_READ = ("papers", "authors", "venues", "affiliations", "fields", "authorships", "citations", "paper_fields")
_WRITTEN = pa.schema([("file", TEXT)])


def write_ego_networks(
    spark: SparkSession,
    snapshot: Snapshot,
    folder: Location,
    settings: ShardSettings,
    scratch: Location,
    chosen: DataFrame | None = None,
) -> Json:
    """Write the ego networks of the `chosen` papers (by default all) to `split=*` folders. Return the row counts.

    An author's papers are counted in the whole snapshot, even if only some papers are chosen.
    """
    tables = {name: read_table(spark, TABLES[name], snapshot.table(name)) for name in _TABLES_READ}
    prolific = tables["authors"].where(F.col("n_papers") >= settings.min_papers).select("author_id", "name")
    authorships = checkpoint(tables["authorships"].join(prolific, "author_id"), scratch / "authorships")
    # A family's main version is chosen among its papers that have a prolific author.
    candidates = tables["papers"].select("paper_id", "family_id", "kind", "venue_id", "split")
    candidates = candidates if chosen is None else candidates.join(chosen, "paper_id", "left_semi")
    main = checkpoint(main_versions(candidates.join(authorships, "paper_id", "left_semi")), scratch / "main")
    counts = dict(map(tuple, main.groupBy("split").count().collect()))
    row_counts = {split: counts.get(split, 0) for split in SPLITS}
    _write_shards(_ego_networks(main, authorships, tables), row_counts, folder.absolute(), settings.rows)
    return {"rows": row_counts}


def main_versions(papers: DataFrame) -> DataFrame:
    """Keep the main version of each family: a published paper before a preprint, and then the lowest id."""
    return first_in_group(papers, "family_id", "kind <=> 'preprint', paper_id")


def _ego_networks(main: DataFrame, authorships: DataFrame, tables: dict[str, DataFrame]) -> DataFrame:
    """Build the rows of the shards: each of the `main` papers with its neighbours, such as its venue and authors.

    `authorships` are those to include, each with its author's `name`. The columns are those of `SHARD`, and `split`.
    """
    venues = tables["venues"].selectExpr("venue_id", "IF(name IS NULL, NULL, struct(venue_id AS id, name)) AS venue")
    affiliations = authorships.select("paper_id", "position", F.explode("affiliation_ids").alias("affiliation_id"))
    affiliations = affiliations.join(tables["affiliations"].select("affiliation_id", "name"), "affiliation_id")
    fields = tables["paper_fields"].join(tables["fields"].select("field_id", "name"), "field_id")
    by_citing = tables["citations"].groupBy(F.col("citing_id").alias("paper_id"))
    lists = {
        "authors": _list_neighbours(authorships, "author", "position"),
        "affiliations": _list_neighbours(affiliations, "affiliation", "position"),
        "fields": _list_neighbours(fields, "field", "1 - coalesce(score, 0)"),
        "references": by_citing.agg(F.sort_array(F.collect_list("cited_id"))),
    }
    texts = tables["papers"].select("paper_id", "title", "abstract", "year")
    networks = main.join(venues, "venue_id", "left").join(texts, "paper_id")
    for column, listed in lists.items():
        networks = networks.join(listed.toDF("paper_id", column), "paper_id", "left")
    networks = networks.withColumns({column: F.coalesce(column, F.array()) for column in lists})
    return networks.select(*SHARD.names, "split")


def _list_neighbours(edges: DataFrame, kind: str, rank: str) -> DataFrame:
    """Return each `paper_id` with a list of `{id, name}` for its distinct entities of one kind.

    `rank` is SQL for their order. An entity that has several edges to the paper takes its lowest rank.
    """
    ranked = edges.selectExpr("paper_id", f"{kind}_id AS id", "name", f"{rank} AS rank").repartition("paper_id")
    entities = F.expr("array_distinct(sort_array(collect_list(struct(rank, struct(id, name) AS entity))).entity)")
    return ranked.groupBy("paper_id").agg(entities)


def _write_shards(networks: DataFrame, row_counts: dict[str, int], folder: Location, rows_per_file: int) -> None:
    """Write each split's shard files in a reproducible random order. A split with no rows gets one empty file.

    A hash of the paper's id decides its file, and its position in that file. The order of training also depends on
    the files' row groups, so the tasks write the files themselves, with row groups that depend only on the rows.
    """
    n_files = F.lit(1)
    for split, count in row_counts.items():
        n_files = F.when(F.col("split") == split, ceil(count / rows_per_file)).otherwise(n_files)
    rows = networks.withColumn("sort_key", F.expr("xxhash64('shuffle', string(paper_id))"))
    rows = rows.withColumn("number", F.pmod("sort_key", n_files))
    map_groups(rows, ["split", "number"], partial(_write_files, folder), _WRITTEN, ["sort_key", "paper_id"]).collect()
    for split, count in row_counts.items():
        if not count:
            _write_file(SHARD.arrow.empty_table(), folder, split, 0)
    for draft in sorted_glob(folder, "split=*/.*"):  # A task that was killed may have left one.
        draft.unlink(missing_ok=True)


def _write_files(folder: Location, rows: pa.Table) -> pa.Table:
    """Write the rows of whole files, which are sorted by `split` and file `number`. Return the files' locations."""
    splits, numbers, shard_rows = rows["split"].to_numpy(), rows["number"].to_numpy(), rows.select(SHARD.names)
    starts = 1 + np.flatnonzero((splits[1:] != splits[:-1]) | (numbers[1:] != numbers[:-1]))
    files = [
        str(_write_file(shard_rows.take(indexes), folder, splits[indexes[0]], numbers[indexes[0]]))
        for indexes in np.split(np.arange(len(rows)), starts)
    ]
    return pa.table([files], _WRITTEN)


def _write_file(rows: pa.Table, folder: Location, split: str, number: int) -> Location:
    """Write one shard file atomically. Two attempts of a task write the same bytes, so either may finish last."""
    rows, sink = rows.cast(SHARD.arrow), pa.BufferOutputStream()
    row_groups = 1 + sum(map(pa.ipc.get_record_batch_size, rows.to_batches())) // ROW_GROUP_BYTES
    pq.write_table(rows, sink, row_group_size=len(rows) // row_groups + 1, compression="zstd", store_schema=False)
    file = folder / f"split={split}" / f"part-0-{number:05d}-0.parquet"
    replace_bytes(file, sink.getvalue(), flush=False)
    return file
