"""Decide how far each of the sources' author ids can be trusted, and add the useful ones to the slots as bags.

DBLP's id for an author is a name. A plain name is usually one person. But if DBLP also has numbered forms of it, such
as `Wei Wang 0001`, the plain name collects everyone who has not been disambiguated yet, and is ignored.
"""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels.columns import flatten_lists
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.records import ORCID
from oag.etl.sources.oag.papers import EXPORT_SOURCE
from oag.graph.arrow_sql import collect_list, left_join, query, with_columns
from oag.graph.schema.tables import HOMONYM_NUMBER

_LIST_COLUMNS = {
    "person_ids": "IF(is_person, token, NULL)",  # Ids that are certain to be one person's.
    "name_ids": "IF(source = 'dblp', token, NULL)",  # DBLP's ids, which are names.
    "other_ids": "IF(source != 'dblp', token, NULL)",
    "id_sources": f"IF(source IN ('dblp', '{ORCID}'), NULL, source)",  # Sources in which it has an ordinary id.
    "home_blocks": "home_block",
}
"""The list columns that `attach_ids` adds to a slot, each with DuckDB's SQL for one of its elements."""


def trusted_ids(slots: DataFrame, frequencies: Frequencies) -> DataFrame:
    """Select the sources' author ids that help to identify a person.

    Return a row for each such id of each slot (a position in a paper's merged author list), with these columns:

    - `id`: the id of the slot;
    - `source` and `token`: the source of the author id, and a hash of that id;
    - `is_person`: whether the author id is certain to be one person's;
    - `home_block`: the block that has most of the slots with this author id. The slot is compared there too;
    - `label` and `value`: a mark that keeps the slot apart from those with other ids, or null.
    """
    listed = slots.select("id", "block", F.inline("source_ids").alias("source", "raw_id", "is_person"))
    slot_ids = listed.where(F.col("source").isin("dblp", EXPORT_SOURCE, ORCID, *frequencies.split_rates))
    useful = _describe_ids(slot_ids).where("source != 'dblp' OR is_person OR NOT has_numbered_forms")
    label = f"""CASE
        WHEN raw_id != unnumbered THEN 'DBLP numbers them as different people|' || unnumbered
        WHEN source = '{EXPORT_SOURCE}' THEN 'an export holds them as different people'
    END AS label"""
    token, value = "xxhash64(source, raw_id) AS token", "IF(label IS NULL, NULL, raw_id) AS value"
    described = useful.selectExpr("source", token, "is_person", "home_block", label, value)
    return slot_ids.selectExpr("id", token).join(described, "token")


def _describe_ids(slot_ids: DataFrame) -> DataFrame:
    """Return a row for each author id (`source`, `raw_id`), with `is_person` and its `home_block`.

    `unnumbered` is the id without DBLP's homonym number, and `has_numbered_forms` says whether any id adds one to it.
    """
    is_person = F.bool_or("is_person").alias("is_person")
    by_block = slot_ids.groupBy("source", "raw_id", "block").agg(F.count("*").alias("uses"), is_person)
    unnumbered = F.when(F.col("source") == "dblp", F.regexp_replace("raw_id", HOMONYM_NUMBER, ""))
    # This one shuffle serves both the aggregation and the window, in which a name has at most 10,001 ids.
    by_name = by_block.withColumn("unnumbered", F.coalesce(unnumbered, "raw_id")).repartition("source", "unnumbered")
    home_block = F.expr("min_by(block, struct(-uses, block)) AS home_block")
    ids = by_name.groupBy("source", "unnumbered", "raw_id").agg(is_person, home_block)
    has_numbered_forms = F.expr("bool_or(raw_id != unnumbered) OVER (PARTITION BY source, unnumbered)")
    return ids.withColumn("has_numbered_forms", has_numbered_forms)


def attach_ids(slots: pa.Table) -> pa.Table:
    """Replace each author row's (slot's) `ids`, which lists its rows of `trusted_ids`, by a list for each kind of id.

    The author id from the parent snapshot becomes a bag too, `earlier_ids`.

    The row also gets `home_blocks`, the blocks in which its ids are mostly found, and more `marks`: the (label, value)
    pairs that keep it apart from rows with, for example, another ORCID.
    """
    rows, structs = flatten_lists(slots["ids"])
    ids = pa.Table.from_struct_array(structs).append_column("id", slots["id"].take(rows))
    elements = with_columns(ids, **_LIST_COLUMNS)
    lists = [collect_list(elements, "id", name, name) for name in _LIST_COLUMNS]
    lists.append(collect_list(query("FROM ids WHERE label IS NOT NULL", ids=ids), "id", "id_marks", "label", "value"))
    for table in lists:
        slots = left_join(slots, table, "id")
    slots = with_columns(slots, earlier_ids="IF(earlier IS NULL, [], [earlier])", marks="list_concat(marks, id_marks)")
    return slots.drop_columns(["ids", "id_marks", "earlier"])
