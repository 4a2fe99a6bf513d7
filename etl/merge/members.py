"""List the members of all clusters under their stable names.

The linker identifies records, mentions and items by integer keys that change from run to run. The id registry uses
*member names* instead, such as `mag:1234`. They are stored, so they are part of the registry's format.
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.graph.schema.tables import TEXT
from oag.graph.spark.groups import union_all


def all_members(records: DataFrame, mentions: DataFrame, items: Mapping[str, DataFrame]) -> DataFrame:
    """List what each cluster consists of, as `kind, cluster, member, weight`, so that it can inherit a stable id.

    A record is a member of its `paper` and of its `family`. `weight` is the member's vote on which id a cluster keeps.

    `member` is a name that is the same in every run, such as `mag:1234`, for a record, a mention, or one of the `items`
    (the names and source ids of venues, institutions and fields).
    """
    named = records.selectExpr("source || ':' || source_id AS member", "paper", "family")
    papers = named.unionByName(_absorbed_records(records, named)).selectExpr(
        "stack(2, 'paper', paper, 'family', family) AS (kind, cluster)", "member", "1L AS weight"
    )
    authors = mentions.selectExpr("'author' AS kind", "author AS cluster", "member", "1L AS weight")
    return union_all([papers, authors, _item_members(items)])


def _absorbed_records(records: DataFrame, named: DataFrame) -> DataFrame:
    """Return `member, paper, family` for each old record id (`member`) that its source has merged into another record.

    Such a record stays in the id registry, so that its paper id redirects.
    """
    aliases = records.selectExpr("source", "paper", "family", "explode(same_as) AS member")
    absorbed = aliases.where("startswith(member, source || ':')").join(named.select("member"), "member", "left_anti")
    return absorbed.groupBy("member").agg(F.min("paper").alias("paper"), F.min_by("family", "paper").alias("family"))


def removed_members(takedowns: Sequence[Correction]) -> pa.Table:
    """Return `kind, member` for each id registry name, such as `mag:1234`, that a takedown removed.

    Their redirects get the reason `removed`.
    """
    members = sorted({member for line in takedowns for member in line.facts.members})
    rows = [{"kind": kind, "member": member} for kind, member in members]
    return pa.Table.from_pylist(rows, pa.schema([("kind", TEXT), ("member", TEXT)]))


def _item_members(items: Mapping[str, DataFrame]) -> DataFrame:
    """Return `kind, cluster, member, weight` for each name or source id of a venue, an institution or a field.

    If several items have the same member name, all but the most used get a suffix: `#2`, `#3` and so on. Repeats within
    one cluster are numbered last. They are kept so that both ids still resolve when two such items merge.

    `weight` is the number of uses, and is the item's vote on which id its cluster keeps.
    """
    all_items = union_all(
        [rows.select(F.lit(kind).alias("kind"), "member", "cluster", "uses", "name") for kind, rows in items.items()]
    )
    by_cluster = all_items.groupBy("kind", "member", "cluster").agg(
        F.sum("uses").alias("total"), F.min("name").alias("first_name"), F.count("*").alias("n_items")
    )
    ranked = by_cluster.withColumn("nth", F.expr("explode(sequence(1, n_items))")).withColumn(
        "rank",
        F.expr("row_number() OVER (PARTITION BY kind, member ORDER BY nth > 1, total DESC, first_name, cluster)"),
    )
    return ranked.selectExpr(
        "kind",
        "cluster",
        "concat_ws('#', member, string(nullif(rank, 1))) AS member",
        "IF(nth = 1, greatest(total, 1), 1) AS weight",
    )
