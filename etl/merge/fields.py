"""Fields of study. They need no linker: one source id is one field, and so is one name."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from etl.merge.text import is_cased, plain
from etl.records import source_member


def field_items(records: DataFrame, source_fields: DataFrame) -> DataFrame:
    """`member, name, level, uses, cluster`. A source id goes by the name in its hierarchy, or else its commonest."""
    used = _uses(records).groupBy("member", "name").agg(F.count("*").alias("uses"))
    listed = source_fields.where("name IS NOT NULL").select(
        _member().alias("member"), "name", "level", F.lit(0).alias("uses"), F.lit(True).alias("listed")
    )
    best = F.max(F.struct("listed", is_cased(F.col("name")).alias("cased"), "uses", "name"))
    items = (
        used.unionByName(listed, allowMissingColumns=True)
        .groupBy("member")
        .agg(best["name"].alias("name"), F.min("level").alias("level"), F.sum("uses").alias("uses"))
    )
    return items.withColumn("cluster", F.xxhash64(_normalised(F.col("name"))))


def fields(items: DataFrame) -> DataFrame:
    """From items that have their `field_id`."""
    best = F.max(F.struct(F.col("level").isNotNull().alias("listed"), is_cased(F.col("name")), "uses", "name"))
    return items.groupBy("field_id").agg(best["name"].alias("name"), F.min("level").alias("level"))


def field_parents(source_fields: DataFrame, items: DataFrame) -> DataFrame:
    edges = source_fields.select("source", "source_id", F.explode("parents").alias("parent")).select(
        source_member(F.col("source_id")).alias("member"), source_member(F.col("parent")).alias("parent")
    )
    parents = items.select(F.col("member").alias("parent"), F.col("field_id").alias("parent_id"))
    named = edges.join(items, "member").join(parents, "parent")
    return named.select("field_id", "parent_id").where("field_id != parent_id").distinct()


def paper_fields(records: DataFrame, placed: DataFrame, items: DataFrame) -> DataFrame:
    uses = _uses(records).join(placed, "record").join(items.select("member", "field_id"), "member")
    return uses.groupBy("paper_id", "field_id").agg(F.max("score").alias("score"))


def _uses(records: DataFrame) -> DataFrame:
    uses = records.select("record", "source", F.inline("fields"))
    return uses.select("record", _member().alias("member"), "name", "score")


def _member() -> Column:
    return F.coalesce(source_member(F.col("source_id")), F.concat(F.lit("text:"), _normalised(F.col("name"))))


def _normalised(name: Column) -> Column:
    """Symbols stay: C, C++ and C# are three fields."""
    return F.trim(F.regexp_replace(plain(name), r"[\s\p{Pd}_,/()'’]+", " "))
