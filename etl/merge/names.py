"""The name and identifiers that an author, a venue or an institution goes by."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from etl.merge.text import is_cased, is_intact, letters
from etl.sources.dblp_xml import HOMONYM_NUMBER

AUTHOR_ATTESTED = 0.25
"""A spelling competes if it is used this often, relative to the commonest. Rarer ones are mostly slips."""
ITEM_ATTESTED = 0.05
_WORD_IN_FULL = r"(?:^|[\s.])\p{Lu}(?:\p{Ll}|[\p{L}'’]{2})"  # Not `J.`, `JD` or `van`.
_ABBREVIATED = r"\p{L}\.\s.*\p{L}\.|\p{Ll}\.$"
_EDITION = r"\b(?:19|20)\d\d\b|\d(?:st|nd|rd|th)\b|'\d\d\b"


def authors(mentions: DataFrame) -> DataFrame:
    """From mentions that have their `author_id` and `family_id`."""
    papers = mentions.groupBy("author_id").agg(F.count_distinct("family_id").alias("n_papers"))
    details = (F.mode(name, deterministic=True).alias(name) for name in ("orcid", "affiliation"))
    stated = mentions.where("orcid IS NOT NULL OR affiliation IS NOT NULL").groupBy("author_id").agg(*details)
    facts = papers.join(stated, "author_id", "left")
    return facts.join(_author_names(mentions), "author_id")


def _author_names(mentions: DataFrame) -> DataFrame:
    """The fullest well-attested spelling. Initials never outvote a name in full, nor plain letters accented ones."""
    name = F.col("name")
    spellings = (
        mentions.select("author_id", F.explode(F.array_compact(F.array("raw_name", "profile_name"))).alias("name"))
        .groupBy("author_id", F.regexp_replace(name, HOMONYM_NUMBER, "").alias("name"))
        .agg(F.count("*").alias("uses"))
        .repartition("author_id")
        .withColumns({"form": letters(name), "words": F.regexp_count(name, F.lit(_WORD_IN_FULL))})
        .withColumn("tier", F.struct(is_intact(name).alias("intact"), (F.col("words") >= 2).alias("in_full")))
        .withColumn("votes", F.sum("uses").over(Window.partitionBy("author_id", "form")))
        .withColumn("most", F.max("votes").over(Window.partitionBy("author_id", "tier")))
    )
    best = _best_name(
        F.col("tier"),
        F.col("votes") >= AUTHOR_ATTESTED * F.col("most"),
        ~name.rlike(r"\p{Lu}{4}|,(?! ?[JS]r)") & (name != F.lower(name)),
        F.col("words"),
        name.rlike(r"[\p{IsLatin}&&[^A-Za-z]]"),
        F.regexp_count(name, F.lit(r"\p{Lu}\.|\b\p{Lu}\b")),
        F.col("votes"),
        F.col("uses"),
        F.length(name),
    )
    return spellings.groupBy("author_id").agg(best)


def described(items: DataFrame, key: str, *details: str) -> DataFrame:
    """Venues or affiliations from their items: the best name, and each detail from the most used item that has it."""
    name, uses, has_id = F.col("name"), F.col("uses"), F.col("source_id").isNotNull()
    best = _best_name(
        name.isNotNull() & is_intact(name),
        has_id | (uses >= ITEM_ATTESTED * F.col("most")),
        ~name.rlike(_EDITION),
        ~name.rlike(_ABBREVIATED),
        has_id,
        name != F.lower(name),
        is_cased(name) & name.contains(" "),
        uses,
    )
    chosen = [
        F.max(F.when(F.col(detail).isNotNull(), F.struct(F.col(detail) != "other", has_id, uses, detail)))[detail]
        for detail in details
    ]
    weighed = items.withColumn("most", F.max(uses).over(Window.partitionBy(key)))
    return weighed.groupBy(key).agg(best, *chosen).toDF(key, "name", *details)


def _best_name(*merits: Column) -> Column:
    return F.max(F.struct(*merits, "name"))["name"].alias("name")
