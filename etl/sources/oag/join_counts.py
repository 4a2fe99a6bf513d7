"""Count the ids in OAG's files that have no match in another file. See `ParsedDump.join_counts`."""

from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def count_unmatched_ids(papers: DataFrame, entities: dict[str, DataFrame], half: str) -> Iterator[DataFrame]:
    """Yield a `claim, unmatched, total` count for each kind of id (paper, venue, author) that OAG's files may lack.

    `half` is `mag` or `aminer`. A venue or an author counts only if the paper omits its name.
    """
    if "paper pairs" in entities:
        pairs, paper_ids = entities["paper pairs"].select(half), papers.select("source_id")
        yield _count_unmatched("linking pairs have no paper in the paper files", pairs, paper_ids)
    if "venues" in entities:
        venues = papers.where("venue.name IS NULL").select(F.coalesce("venue.source_id", "venue_id"))
        yield _count_unmatched("papers have no venue in the venue files", venues, entities["venues"].select("id"))
    if "authors" in entities:
        authors = papers.select(F.inline("all_authors")).where("name IS NULL").select("source_id")
        yield _count_unmatched("mentions have no author in the author files", authors, entities["authors"].select("id"))


def _count_unmatched(claim: str, wanted: DataFrame, known: DataFrame) -> DataFrame:
    """Count the ids in `wanted` that are not in `known`. Each has a single column."""
    uses = wanted.toDF("id").dropna().groupBy("id").count()
    joined = uses.join(known.toDF("id").distinct().withColumn("is_known", F.lit(True)), "id", "left")
    unmatched = F.sum(F.when(F.col("is_known").isNull(), F.col("count")))
    return joined.agg(F.lit(claim).alias("claim"), unmatched.alias("unmatched"), F.sum("count").alias("total"))
