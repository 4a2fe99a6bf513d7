"""What ties two different papers together: a preprint to its published version, an erratum to what it corrects."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from etl.link.mechanism import Linked
from etl.link.obey import PARTED
from etl.link.papers.linker import CORRECTS, VERSIONS
from etl.link.papers.titles import ERRATUM


def paper_clusters(linked: Linked) -> DataFrame:
    """As `PAPER_CLUSTERS`. A preprint joins one published paper at most, so a family never holds two of those.

    Papers that a correction calls different are not tied.
    """
    corrected = F.filter("marks", lambda mark: mark["label"].contains(PARTED)).alias("marks")
    records = linked.clustered.select("id", F.col("cluster").alias("paper"), "is_preprint", "notice", "year", corrected)
    papers = records.groupBy("paper").agg(
        F.min("is_preprint").alias("is_preprint"),
        F.bool_or(F.col("notice").eqNullSafe(ERRATUM)).alias("is_erratum"),
        F.min("year").alias("year"),
        F.flatten(F.collect_list("marks")).alias("marks"),
    )
    ends = records.select("id", "paper").join(papers, "paper").select("id", F.struct(*papers.columns).alias("end"))
    ties = linked.links.where(F.col("veto").isin(VERSIONS, CORRECTS))
    for side in ("left", "right"):
        ties = ties.join(ends.toDF(side, f"{side}_end"), side)
    ties = ties.where(~F.arrays_overlap("left_end.marks.label", "right_end.marks.label"))
    both_ways = F.array(
        *(
            F.struct(F.col(f"{a}_end").alias("one"), F.col(f"{b}_end").alias("other"))
            for a, b in (("left", "right"), ("right", "left"))
        )
    )
    ties = ties.select("score", "veto", F.inline(both_ways))
    precedes = (F.col("veto") == VERSIONS) & F.col("one.is_preprint") & ~F.col("other.is_preprint")
    corrects = (F.col("veto") == CORRECTS) & F.col("one.is_erratum") & ~F.col("other.is_erratum")
    # Of equally good published versions, the first to appear.
    best = F.struct(~F.col("other.is_preprint"), F.round("score").alias("score"), -F.col("other.year"), "other.paper")
    chosen = ties.groupBy("one.paper").agg(
        F.max(F.when(precedes, best))["paper"].alias("family"), F.max(F.when(corrects, best))["paper"].alias("corrects")
    )
    return records.join(chosen, "paper", "left").select(
        F.col("id").alias("record"), "paper", F.coalesce("family", "paper").alias("family"), "corrects", "is_preprint"
    )
