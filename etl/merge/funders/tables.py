"""Cluster the funders of the records, and build the tables `funders`, `funder_sources` and `paper_funders`.

An *item* is one member name of a funder that the records name, with the funder's `cluster` and values. A member that
only a registry has gets no `uses`.
"""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from oag.etl.merge.funders.identifiers import DESCRIPTION, listed_spellings, with_group, with_member
from oag.etl.merge.funders.names import GROUP_PREFIXES, join_by_name
from oag.etl.records import Records
from oag.etl.registries import LISTED_FUNDERS, ORGANIZATIONS, read_registry
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import FUNDERS, LONG, TEXT
from oag.graph.spark.files import checkpoint, count_rows
from oag.graph.spark.groups import first_in_group
from oag.graph.spark.kernels import map_batches
from oag.graph.spark.schemas import empty_frame

_REGISTRIES = (ORGANIZATIONS, LISTED_FUNDERS)
_VALUES = FUNDERS.names[1:]
_ITEM = pa.schema([("cluster", LONG), ("member", TEXT), ("uses", LONG), *((name, TEXT) for name in _VALUES)])
_USE = pa.schema([("record", LONG), ("member", TEXT), ("award", TEXT)])


def cluster_funders(
    spark: SparkSession, records: Records, parsed: Sequence[Location], scratch: Location
) -> tuple[DataFrame, DataFrame]:
    """Return the funders' items, and `record, member, award` for each row of a record's `funding`."""
    funding = records.select("record", "source", "funding").selectExpr("record", "source", "inline(funding)")
    funding = checkpoint(funding, scratch / "funding")
    if not count_rows(scratch / "funding"):
        return empty_frame(spark, _ITEM), empty_frame(spark, _USE)
    spellings = (
        funding.groupBy(*DESCRIPTION).agg(F.count("*").alias("uses")).withColumn("rank", F.lit(None).cast("int"))
    )
    listed = listed_spellings(funding, *(read_registry(spark, table, parsed) for table in _REGISTRIES))
    spellings = spellings if listed is None else spellings.unionByName(listed)
    spellings = checkpoint(map_batches(spellings, with_member), scratch / "spellings")
    grouped = checkpoint(with_group(spellings), scratch / "grouped")
    joins = checkpoint(join_by_name(grouped), scratch / "joins")
    for _ in GROUP_PREFIXES[1:]:  # Each join leads to a better identified group, so no chain is longer than this.
        grouped = grouped.join(joins, "group", "left").withColumn("group", F.coalesce("target", "group")).drop("target")
    return checkpoint(_items(grouped), scratch / "items"), map_batches(funding, with_member, _USE)


def _items(spellings: DataFrame) -> DataFrame:
    """Return the `_ITEM` rows of the groups that the records use.

    Each value comes from a registry, or else from the most used spelling, preferring those that have an identifier. A
    spelling that joined by its name alone gives no country, since it may be that of a namesake.
    """
    country = F.expr("IF(startswith(member, 'text:') AND member != group, NULL, country)")
    spellings = spellings.withColumn("country", country)
    order = "rank IS NULL, rank, startswith(member, 'text:'), -uses"
    best = (F.expr(f"min(IF({name} IS NULL, NULL, struct({order}, {name}))).{name} AS {name}") for name in _VALUES)
    values = spellings.groupBy("group").agg(F.sum("uses").alias("total"), *best).where("total > 0")
    members = spellings.groupBy("group", "member").agg(F.sum("uses").alias("uses"))
    return members.join(values, "group").withColumn("cluster", F.xxhash64("group")).select(*_ITEM.names)


def funder_tables(items: DataFrame, uses: DataFrame, record_ids: DataFrame) -> dict[str, DataFrame]:
    """Return the three tables by name. The `items` have a `funder_id`, and `record_ids` has each record's paper."""
    members = items.where("uses > 0").select("member", "funder_id")
    identified = members.where("NOT startswith(member, 'text:')")
    return {
        "funders": items.select(*FUNDERS.names).distinct(),
        "funder_sources": identified.selectExpr(
            "substring_index(member, ':', 1) AS source",
            "substring(member, instr(member, ':') + 1) AS source_id",
            "funder_id",
        ),
        "paper_funders": _paper_funder_table(uses.join(members, "member").join(record_ids, "record")),
    }


def _paper_funder_table(uses: DataFrame) -> DataFrame:
    """Return each paper's funders with their awards.

    Awards that differ only in case, spaces or punctuation are one. A funder has a null award only if it has no other.
    """
    award_key = F.expr(r"regexp_replace(upper(award), '[^\\pL\\pN]', '') AS award_key")
    keyed = uses.select("paper_id", "funder_id", "award", award_key).repartition("paper_id")  # One shuffle for both.
    awards = first_in_group(keyed, "paper_id, funder_id, award_key", "award")
    has_award = F.expr("count(award) OVER (PARTITION BY paper_id, funder_id) > 0")
    return awards.withColumn("has_award", has_award).where("award IS NOT NULL OR NOT has_award")
