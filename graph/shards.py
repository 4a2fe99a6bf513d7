"""The shards stage: each paper's ego network, among the authors who have enough papers."""

from functools import partial

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from graph.lake import Json, Snapshot
from graph.locations import Location
from graph.schema import SHARD, SPLITS, TABLES
from graph.settings import ShardSettings
from graph.spark import keep, read, together, write

GROUP_BYTES = 4 * 2**20
"""Each loader of each rank reads whole row groups, and should read few that only the others need."""


def write_shards(
    spark: SparkSession,
    snapshot: Snapshot,
    folder: Location,
    settings: ShardSettings,
    scratch: Location,
    chosen: DataFrame | None = None,
) -> Json:
    """Of the `chosen` papers, or of all. An author's papers are counted in the whole snapshot."""
    tables = {name: read(spark, table, snapshot.table(name)) for name, table in TABLES.items()}
    if chosen is not None:
        tables["papers"] = tables["papers"].join(chosen, "paper_id", "semi")
    networks = keep(ego_networks(tables, settings.min_papers), scratch / "networks")
    sizes = {row.split: row["count"] for row in networks.groupBy("split").count().collect()}

    def write_split(split: str) -> int:
        lot = F.xxhash64("paper_id", F.lit("shuffle"))
        files = max(1, -(-sizes.get(split, 0) // settings.rows))
        rows = networks.where(F.col("split") == split).repartition(files, lot).sortWithinPartitions(lot)
        return write(rows, SHARD, folder / f"split={split}", GROUP_BYTES)

    return {"rows": dict(zip(SPLITS, together(*(partial(write_split, split) for split in SPLITS)), strict=True))}


def ego_networks(tables: dict[str, DataFrame], min_papers: int) -> DataFrame:
    """As `SHARD`, with `split`."""
    prolific = tables["authors"].where(F.col("n_papers") >= min_papers)
    signed = tables["authorships"].join(prolific, "author_id")
    bylines = signed.groupBy("paper_id").agg(_in_order("position", "author_id").alias("authors"))
    places = signed.select("paper_id", "position", F.explode("affiliation_ids").alias("affiliation_id"))
    institutions = places.join(tables["affiliations"], "affiliation_id").groupBy("paper_id")
    fields = (
        tables["paper_fields"].join(tables["fields"], "field_id").withColumn("doubt", 1 - F.coalesce("score", F.lit(0)))
    )
    cited = tables["citations"].groupBy(F.col("citing_id").alias("paper_id"))
    lists = {
        "affiliations": institutions.agg(_in_order("position", "affiliation_id")),
        "fields": fields.groupBy("paper_id").agg(_in_order("doubt", "field_id")),
        "references": cited.agg(F.sort_array(F.collect_list("cited_id"))),
    }
    papers = tables["papers"].join(bylines, "paper_id")
    venues = tables["venues"].select("venue_id", F.struct(F.col("venue_id").alias("id"), "name").alias("venue"))
    networks = papers.join(standing(papers).select("paper_id"), "paper_id").join(venues, "venue_id", "left")
    for name, frame in lists.items():
        networks = networks.join(frame.toDF("paper_id", name), "paper_id", "left")
        networks = networks.withColumn(name, F.coalesce(name, F.array()))
    return networks.select(*SHARD.names, "split")


def standing(papers: DataFrame) -> DataFrame:
    """`family_id, paper_id, year`. A family is stood for by its published paper, or failing that its lowest id."""
    best = F.min(F.struct(F.col("kind").eqNullSafe("preprint"), "paper_id", "year"))
    return papers.groupBy("family_id").agg(best["paper_id"].alias("paper_id"), best["year"].alias("year"))


def _in_order(order: str, key: str) -> Column:
    named = F.struct(F.col(key).alias("id"), "name")
    return F.array_distinct(F.sort_array(F.collect_list(F.struct(order, named.alias("named"))))["named"])
