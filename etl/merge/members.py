"""Lasting names for what the linker clustered. Its integer keys change from run to run; these do not."""

from functools import reduce

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from etl.corrections import Side
from etl.link.affiliations.items import lasting_name, read_string
from etl.link.text import fold
from etl.merge.text import plain
from etl.records import source_member
from etl.takedowns import Takedowns


def named_mentions(records: DataFrame, author_clusters: DataFrame, takedowns: Takedowns) -> DataFrame:
    """Every name in every byline, with its `member`, and with its place and person unless it is `removed`."""
    return tagged_mentions(records, takedowns).join(author_clusters.drop("paper"), ["record", "position"], "left")


def tagged_mentions(records: DataFrame, takedowns: Takedowns) -> DataFrame:
    """Every name in every byline, with its `member`.

    A mention is known by its record, first initial and last word, not by its position: when a source restores a
    missing author, the positions after it shift, and the ids must not. Removed mentions are named with the others, or
    a namesake in the same byline would step into their place.
    """
    author = F.col("author")
    words = F.regexp_extract_all(plain(author["name"]), F.lit(r"[\p{L}\p{N}]+"), 0)
    printed = F.transform(takedowns.kept_affiliations(author), lambda one: F.coalesce(one["printed"], one["name"]))
    employer = F.get(author["profile_affiliations"], 0)
    mentions = records.select("record", "source", "source_id", F.explode("authors").alias("author")).select(
        *("record", "source", "source_id", "author.position", "author.profile_name", "author.orcid"),
        author["name"].alias("raw_name"),
        F.nullif(F.array_join(F.array_distinct(printed), "; "), F.lit("")).alias("raw_affiliation"),
        author["source_id"].alias("author_source_id"),
        F.when(~takedowns.printed_affiliation(employer), employer).alias("affiliation"),
        F.concat_ws(" ", F.substring(F.get(words, 0), 1, 1), F.try_element_at(words, F.lit(-1))).alias("short"),
        (takedowns.paper() | takedowns.author(author)).alias("removed"),
    )
    namesakes = Window.partitionBy("record", "short").orderBy("raw_name", "position")
    tag = F.hex(F.xxhash64("short", F.row_number().over(namesakes)))  # Hashed: a removed name must not stay legible.
    return mentions.withColumn("member", source_member(F.concat("source_id", F.lit("#"), tag))).drop("short")


def all_members(
    records: DataFrame, mentions: DataFrame, venues: DataFrame, affiliations: DataFrame, fields: DataFrame
) -> DataFrame:
    """`kind, member, cluster, weight` for all kinds. Records come with their `paper` and `family`."""
    record = source_member(F.col("source_id"))
    both = F.explode(F.create_map(F.lit("paper"), "paper", F.lit("family"), "family")).alias("kind", "cluster")
    parts = [
        records.select(both, record.alias("member"), F.lit(1).alias("weight")),
        _absorbed(records).select(both, "member", F.lit(1).alias("weight")),
        mentions.where("NOT removed").select(
            F.lit("author").alias("kind"), F.col("author").alias("cluster"), "member", F.lit(1).alias("weight")
        ),
        _items("venue", venues),
        _items("affiliation", affiliations),
        _items("field", fields),
    ]
    return reduce(DataFrame.unionByName, parts)


def _absorbed(records: DataFrame) -> DataFrame:
    """Records that their own source merged into another. They stay members, so that their ids redirect to it."""
    stated = records.select("source", "paper", "family", F.explode("same_as").alias("member"))
    own = stated.where(F.col("member").startswith(source_member(F.lit(""))))
    gone = own.join(records.select(source_member(F.col("source_id")).alias("member")), "member", "anti")
    return gone.groupBy("member").agg(F.min("paper").alias("paper"), F.min_by("family", "paper").alias("family"))


def removed_members(mentions: DataFrame, takedowns: Takedowns) -> DataFrame:
    """`kind, member` of what was taken down, so that its tombstone can say so."""
    names = [
        f"{kind} {member}"
        for line in takedowns.lines
        for kind in {"paper": ("paper", "family"), "author": ()}.get(line.kind, (line.kind,))
        for member in _members_named(kind, line.left)
    ]
    parts = F.split("name", " ", 2)
    stated = mentions.sparkSession.range(1).select(F.explode(F.split(F.lit("\n".join(names)), "\n")).alias("name"))
    authors = mentions.where("removed").select(F.lit("author").alias("kind"), "member")
    removed = authors.union(stated.select(F.get(parts, 0), F.get(parts, 1)))
    return removed if takedowns.lines else removed.limit(0)


def _members_named(kind: str, side: Side) -> list[str]:
    if side.text is None:
        return [str(side)]
    printed = {"printed": side.text, "string": 0, "uses": 0, "name": None, "source_id": None}
    return [f"text:{fold(side.text)}", *map(lasting_name, read_string(printed) if kind == "affiliation" else ())]


def _items(kind: str, items: DataFrame) -> DataFrame:
    """Items weigh as much as they are used. Where one name stands in several clusters, the lesser uses are numbered."""
    uses = items.groupBy("member", "cluster").agg(F.sum("uses").alias("uses"), F.min("name").alias("name"))
    rank = F.row_number().over(Window.partitionBy("member").orderBy(F.desc("uses"), "name", "cluster"))
    member = F.concat_ws("#", "member", F.when(rank > 1, rank.cast("string")))
    return uses.select(
        F.lit(kind).alias("kind"), "cluster", member.alias("member"), F.greatest("uses", F.lit(1)).alias("weight")
    )
