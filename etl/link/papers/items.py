"""Records as the paper linker sees them, with what only the whole of the data can say about each."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from etl.link.papers.describe import ITEM, describe
from etl.link.rows import spread
from etl.records import source_member
from graph.locations import Location
from graph.spark import keep, spark_schema, together

AUTHORS_COMPARED = 100
PEER_SHARE = 0.03
KNOWN_AFTER = 10
"""With this many titles in common, it is known what another source calls a venue."""


def paper_items(records: DataFrame, scratch: Location) -> DataFrame:
    """`ITEM`, with the `copies` of its title in its source, the sources that it is `printed_in`, whether it has a
    `shared_doi`, its `ties`, and its venue's `peers` in the sources that the venue is `known_in`."""
    columns = records.select(
        *("record", "source", "source_id", "title", "year", "doi", "pmid", "arxiv_id", "source_family", "kind"),
        *("volume", "issue", "first_page", "last_page", F.col("venue.name").alias("venue")),
        F.slice("authors.name", 1, AUTHORS_COMPARED).alias("names"),
    )
    described = spread(columns, "record").mapInArrow(lambda batches: map(describe, batches), spark_schema(ITEM))
    items, ties = together(
        lambda: keep(described, scratch / "described"), lambda: keep(_ties(records), scratch / "ties")
    )
    titles = items.groupBy("source", "title_key").agg(F.count("*").alias("copies"))
    sources = F.collect_set("source").over(Window.partitionBy("title_key"))
    counted = items.join(titles.withColumn("printed_in", F.sort_array(sources)), ["source", "title_key"])
    flagged = counted.join(_shared_dois(items), "doi", "left").fillna(False, ["shared_doi"])
    tied = flagged.join(ties, "id", "left").withColumn("ties", F.coalesce("ties", F.array()))
    return tied.withColumn("keys", F.concat("ties", "keys")).join(_peers(items), "venue", "left")


def _ties(records: DataFrame) -> DataFrame:
    """A key for each record or DOI that a source states to be the same paper, or its published version. Both get it."""
    names = F.concat(F.coalesce("same_as", F.array()), F.array(F.concat(F.lit("doi:"), "published_doi")))
    stating = records.where("same_as IS NOT NULL OR published_doi IS NOT NULL")
    stated = stating.select("record", F.explode(F.array_compact(names)).alias("name"))
    own = F.array(source_member(F.col("source_id")), F.concat(F.lit("doi:"), "doi"))
    named = records.select("record", F.explode(own).alias("name")).join(stated, "name", "semi")
    ties = F.sort_array(F.collect_set(F.shiftrightunsigned(F.xxhash64("name"), 1)))
    return stated.unionByName(named).groupBy(F.col("record").alias("id")).agg(ties.alias("ties"))


def _shared_dois(items: DataFrame) -> DataFrame:
    """DOIs that one source gives to different titles, as a book's is given to its chapters."""
    start = F.substring(F.replace("title", F.lit(" ")), 1, 8)
    spread = items.where("doi IS NOT NULL AND title != ''").groupBy("doi", "source").agg(F.count_distinct(start))
    return spread.toDF("doi", "source", "n").where("n > 1").select("doi", F.lit(True).alias("shared_doi")).distinct()


def _peers(items: DataFrame) -> DataFrame:
    """For each venue, those of other sources that print the same titles in the same year, and the sources known."""
    placed = items.where("venue IS NOT NULL AND NOT is_generic AND length(title) > 20")
    anchors = placed.groupBy("title_key", "year", "source").agg(F.min("venue").alias("venue"), F.count("*").alias("n"))
    groups = (
        anchors.where("n = 1")
        .groupBy("title_key", "year")
        .agg(F.collect_list(F.struct("source", "venue")).alias("all"))
    )
    pairs = groups.select("all", F.explode("all").alias("one")).select("one", F.explode("all").alias("other"))
    counts = pairs.where("one.source != other.source").groupBy("one.venue", "other").count()
    totals = counts.withColumn("total", F.sum("count").over(Window.partitionBy("venue", "other.source")))
    is_peer = F.col("count") >= F.greatest(PEER_SHARE * F.col("total"), F.lit(2))
    return totals.groupBy("venue").agg(
        F.sort_array(F.collect_set(F.when(is_peer, F.col("other.venue")))).alias("peers"),
        F.sort_array(F.collect_set(F.when(F.col("total") >= KNOWN_AFTER, F.col("other.source")))).alias("known_in"),
    )
