"""Write a snapshot's training shards, in which each row is one paper's *ego network*.

An ego network is the paper with its neighbours: its venue, authors, affiliations, fields and references. Only authors
with enough papers are included, and a paper with no such author is left out.
"""

from functools import partial
from math import ceil

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.graph.arrow_sql import collect_list, join_tables, query, sort_table, with_columns
from oag.graph.flows.files import Stored, checkpoint, scan, write
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import CORE_TABLES, TABLE_OF
from oag.graph.schema.tables import SHARD, SPLITS, TABLES
from oag.graph.settings import ShardSettings
from oag.graph.spark.concurrency import run_concurrently

ROW_GROUP_BYTES = 4 * 2**20
"""The size of a row group. It is small because each data loader reads whole row groups, but needs only its own rows."""


def write_ego_networks(
    spark: SparkSession,
    snapshot: Snapshot,
    folder: Location,
    settings: ShardSettings,
    scratch: Location,
    chosen: Flow | None = None,
) -> Json:
    """Write the ego networks of the `chosen` papers (by default all) to `split=*` folders. Return the row counts.

    An author's papers are counted in the whole snapshot, even if only some papers are chosen.
    """
    tables = {name: scan(spark, TABLES[name], snapshot.table(name)) for name in (*CORE_TABLES, "paper_fields")}
    networks = checkpoint(ego_networks(tables, settings.min_papers, chosen), scratch / "networks")
    row_counts = dict(networks.select("split").with_columns(n="1").totals("split"))

    def write_split(split: str) -> int:
        """Write one split's shard files in a reproducible random order, and return the number of rows.

        A hash of the paper's id decides its file, and its position in that file.
        """
        n_files = max(1, ceil(row_counts.get(split, 0) / settings.rows))
        rows = networks.where(f"split = '{split}'").with_columns(sort_key="xxh64(paper_id::TEXT, xxh64('shuffle'))")
        by_file = rows.routed(lambda batch: batch["sort_key"].to_numpy() % n_files, n_files)
        shuffled = by_file.map(lambda batch: sort_table(batch, "sort_key"))
        return write(shuffled, SHARD, folder / f"split={split}", group_bytes=ROW_GROUP_BYTES).rows

    rows_written = run_concurrently(*(partial(write_split, split) for split in SPLITS))
    return {"rows": dict(zip(SPLITS, rows_written, strict=True))}


def ego_networks(tables: dict[str, Stored], min_papers: int, chosen: Flow | None) -> Flow:
    """Build the rows of the shards: each family's main paper with its neighbours, such as its venue and authors.

    Authors with fewer than `min_papers` papers are left out, and so is a paper that then has no author. If `chosen` is
    given, only its paper ids are used. The columns are those of `SHARD`, and `split`.
    """
    prolific = tables["authors"].select("author_id", "name", "n_papers").where(f"n_papers >= {min_papers}")
    authorships = tables["authorships"].joined(prolific.drop("n_papers"), "author_id")
    affiliations = authorships.sql("SELECT paper_id, position, unnest(affiliation_ids) AS affiliation_id FROM piece")

    def neighbours(edges: Flow, kind: str, rank: str) -> Flow:
        """Return `paper_id, rank, id, name` for edges to entities of one kind. `rank` is SQL for their order."""
        named = edges.broadcast_join(tables[TABLE_OF[kind]].select(f"{kind}_id", "name"), f"{kind}_id")
        return named.sql(f"SELECT paper_id, {rank} AS rank, {kind}_id AS id, name FROM piece")

    # A family's main version is chosen among its papers that have a prolific author.
    candidates: Flow = tables["papers"].select("family_id", "paper_id", "kind")
    candidates = candidates if chosen is None else candidates.joined(chosen, "paper_id")
    grouped = cogroup("paper_id", papers=candidates, authored=authorships.sql("SELECT DISTINCT paper_id FROM piece"))
    papers = tables["papers"].select("paper_id", "family_id", "title", "abstract", "year", "venue_id", "split")
    return cogroup(
        "paper_id",
        papers=papers.broadcast_join(tables["venues"].select("venue_id", "name"), "venue_id", outer=True),
        main_ids=main_versions(grouped.sql("FROM papers SEMI JOIN authored USING (paper_id)")).select("paper_id"),
        cited=tables["citations"].sql("SELECT citing_id AS paper_id, cited_id FROM piece"),
        authors=authorships.sql("SELECT paper_id, position AS rank, author_id AS id, name FROM piece"),
        affiliations=neighbours(affiliations, "affiliation", "position"),
        fields=neighbours(tables["paper_fields"], "field", "1 - coalesce(score, 0)"),
    ).map(_assemble_rows)


def main_versions(papers: Flow) -> Flow:
    """Keep the main version of each family: a published paper before a preprint, and then the lowest id."""
    return papers.repartition("family_id").sql("""
        FROM piece
        QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY kind IS NOT DISTINCT FROM 'preprint', paper_id) = 1
    """)


def _assemble_rows(papers: pa.Table, main_ids: pa.Table, cited: pa.Table, **neighbours: pa.Table) -> pa.Table:
    """Give each paper in `main_ids` its references, and a list of `{id, name}` for each table in `neighbours`."""
    papers = join_tables(papers, main_ids, "paper_id")
    papers = join_tables(papers, collect_list(cited, "paper_id", "references", "cited_id"), "paper_id", outer=True)
    for column, edges in neighbours.items():
        distinct = query("SELECT paper_id, min(rank) AS rank, id, name FROM edges GROUP BY ALL", edges=edges)
        ranked = collect_list(distinct, "paper_id", column, "rank", "id", "name")
        without_rank = with_columns(ranked, **{column: f"[{{id: item.id, name: item.name}} FOR item IN {column}]"})
        papers = join_tables(papers, without_rank, "paper_id", outer=True)
    lists = {column: f'coalesce("{column}", [])' for column in (*neighbours, "references")}
    papers = with_columns(papers, venue="IF(name IS NULL, NULL, {id: venue_id, name: name})", **lists)
    return papers.select([*SHARD.names, "split"])
