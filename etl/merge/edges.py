"""Edges, rewritten from the sources' ids to ours. `placed` holds every record with its `paper_id`."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def references(records: DataFrame, placed: DataFrame) -> DataFrame:
    """`record, citing_id, cited_id`, the last null where unresolved.

    An id means something only in its own source. A DOI or a PMID that it lacks names the one paper that bears it.
    """
    known = records.select("record", "references", "doi", "pmid").join(placed, "record")
    each = known.select(
        "record", "source", F.col("paper_id").alias("citing_id"), F.explode("references").alias("source_id")
    )
    cited = placed.select("source", "source_id", F.col("paper_id").alias("cited_id"))
    is_global = F.col("source_id").startswith("10.") | (F.col("source") == "pubmed")
    named = known.select(F.explode(F.array_compact(F.array("doi", "pmid"))).alias("source_id"), "paper_id")
    bearers = named.groupBy("source_id").agg(F.min("paper_id").alias("bearer"), F.max("paper_id").alias("last"))
    anywhere = each.where(is_global).join(bearers.where("bearer = last"), "source_id", "left")
    both = (
        each.where(~is_global)
        .unionByName(anywhere, allowMissingColumns=True)
        .join(cited, ["source", "source_id"], "left")
    )
    return both.select("record", "citing_id", F.coalesce("cited_id", "bearer").alias("cited_id"))


def citations(references: DataFrame) -> DataFrame:
    return references.where("citing_id != cited_id").select("citing_id", "cited_id").distinct()


def paper_sources(placed: DataFrame, references: DataFrame) -> DataFrame:
    unresolved = references.where("cited_id IS NULL").groupBy("record").agg(F.count("*").alias("unresolved_references"))
    return placed.join(unresolved, "record", "left").fillna(0, ["unresolved_references"])


def authorships(mentions: DataFrame, mention_affiliations: DataFrame, affiliation_items: DataFrame) -> DataFrame:
    """One row a place in the merged byline, with the institutions that any source gives for it."""
    institutions = mention_affiliations.join(affiliation_items.select("item", "affiliation_id"), "item")
    ids = F.sort_array(F.collect_set("affiliation_id"))
    return (
        mentions.join(institutions, ["record", "position"], "left")
        .groupBy("paper_id", F.col("slot").alias("position"))
        .agg(F.min("author_id").alias("author_id"), F.when(F.size(ids) > 0, ids).alias("affiliation_ids"))
    )


def errata(paper_clusters: DataFrame, paper_ids: DataFrame) -> DataFrame:
    known = paper_clusters.join(paper_ids, "record")
    corrections = known.where("corrects IS NOT NULL").select(F.col("paper_id").alias("erratum_id"), "corrects")
    corrected = known.select(F.col("paper").alias("corrects"), "paper_id")
    return corrections.join(corrected, "corrects").select("erratum_id", "paper_id").distinct()


def author_sources(mentions: DataFrame) -> DataFrame:
    """A person may have two ORCIDs, and `authors` has room for one."""
    orcids = source_ids(mentions.withColumn("source", F.lit("orcid")), "author_id", "orcid")
    return source_ids(mentions, "author_id", "author_source_id").union(orcids)


def source_ids(frame: DataFrame, key: str, source_id: str = "source_id") -> DataFrame:
    named = frame.select("source", F.col(source_id).alias("source_id"), key)
    return named.where("source_id IS NOT NULL").distinct()
