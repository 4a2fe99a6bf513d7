"""The linker's audit of itself: link a sample again without its identifiers, and compare with the DOIs."""

from math import sqrt

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from etl.link.blocking import blocks
from etl.link.mechanism import link
from etl.link.papers.describe import IDENTIFIERS
from etl.link.papers.linker import PaperLinker
from etl.records import source_member
from graph.lake import Json
from graph.locations import Location
from graph.spark import keep

RECORDS_SAMPLED = 10_000
EXAMPLES = 10
Z = 1.96


def shared_dois(items: DataFrame) -> Json:
    flagged = items.where("shared_doi").select("doi").distinct()
    count = flagged.count()
    return {"count": count, "examples": [row.doi for row in flagged.sort("doi").take(EXAMPLES)] if count else []}


def stated_pairs(records: DataFrame) -> Json:
    """For each source that others state their records to be in: how many they name, and how many of those were read."""
    stated = records.select(F.explode("same_as").alias("name"), "source")
    named = stated.withColumn("other", F.substring_index("name", ":", 1)).where("other != source")
    read = records.select(source_member(F.col("source_id")).alias("name"), F.lit(1).alias("is_read"))
    counts = named.join(read, "name", "left").groupBy("other").agg(F.count("*"), F.count("is_read")).collect()
    return {source: {"named": total, "read": found} for source, total, found in sorted(counts)}


def audit(items: DataFrame, scratch: Location) -> Json | None:
    """Pairwise precision and recall among records with a DOI, or None where no two have the same.

    The sample is drawn by DOI, and brings along every record that shares a block with it, so that each sampled record
    meets the look-alikes that it would meet in a full run.
    """
    truth = F.when(~F.col("shared_doi"), F.col("doi"))
    records, dois = items.agg(F.count(truth), F.count_distinct(truth)).collect()[0]
    if records == dois:
        return None
    items = items.withColumn("truth", truth).withColumn(
        "is_seed", is_sampled(F.col("truth"), RECORDS_SAMPLED / records)
    )
    hidden = without_identifiers(items)
    if records > RECORDS_SAMPLED:
        seeds = keep(hidden.where("is_seed").select("id", "keys"), scratch / "seeds")
        placed, _ = blocks(PaperLinker(), hidden, scratch / "around", seeds.select(F.explode("keys").alias("key")))
        placed = keep(placed, scratch / "placed")
        met = placed.join(placed.join(seeds, "id", "semi"), "block", "semi")
        hidden = hidden.join(met.select("id").union(seeds.select("id")), "id", "semi")
    linked = link(PaperLinker(), hidden, scratch / "evidence", scratch)
    cells = linked.clustered.where("truth IS NOT NULL").groupBy("cluster", "truth", "is_seed").count()
    cells = keep(cells, scratch / "cells")
    sizes = cells.groupBy("cluster").agg(F.sum("count").alias("in_cluster"))
    n = F.col("count")
    # Pairs are counted from each sampled end, so true and false ones are sampled at the same rate.
    by_doi = (
        cells.where("is_seed")
        .join(sizes, "cluster")
        .groupBy("truth")
        .agg(
            F.sum(n * (n - 1)).alias("right"),
            F.sum(n * (F.col("in_cluster") - 1)).alias("made"),
            (F.sum(n) * (F.sum(n) - 1)).alias("due"),
        )
    )
    totals = by_doi.selectExpr(
        "count(*)", "sum(right)", "sum(made)", "sum(due)", "count_if(made > 0)", "count_if(due > 0)"
    ).collect()[0]
    sampled, right, made, due, linked_dois, repeated_dois = totals
    if not due:
        return None
    return {"dois": sampled, "precision": _share(right, made, linked_dois), "recall": _share(right, due, repeated_dois)}


def is_sampled(doi: Column, rate: float) -> Column:
    return doi.isNotNull() & (F.pmod(F.xxhash64(doi), F.lit(2**30)) < rate * 2**30)


def without_identifiers(items: DataFrame) -> DataFrame:
    """An item's keys begin with those of its ties and its identifiers."""
    known = F.size("ties") + F.size(F.array_compact(F.array(*IDENTIFIERS)))
    blank = {name: F.lit(None).cast("string") for name in IDENTIFIERS} | {"ties": F.slice("ties", 1, 0)}
    return items.withColumns({"keys": F.slice("keys", known + 1, F.size("keys")), "shared_doi": F.lit(False), **blank})


def _share(right: int, total: int, papers: int) -> Json:
    """With Wilson's interval. One paper's pairs stand or fall together, so the papers are the trials."""
    if not total:
        return {"value": None, "low": 0.0, "high": 1.0}
    share, z2 = right / total, Z * Z / papers
    centre, reach = (share + z2 / 2) / (1 + z2), sqrt(z2 * (share * (1 - share) + z2 / 4)) / (1 + z2)
    return {"value": round(share, 4), "low": round(centre - reach, 4), "high": round(centre + reach, 4)}
