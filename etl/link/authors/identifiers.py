"""Decide how far each of the sources' author ids can be trusted, and add the useful ones to the slots as bags.

DBLP's id for an author is a name. A plain name is usually one person. But if DBLP also has numbered forms of it, such
as `Wei Wang 0001`, the plain name collects everyone who has not been disambiguated yet, and is ignored.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.kernels import columns
from oag.etl.kernels.arrays import Array, as_array, to_numpy
from oag.etl.link.authors.frequencies import Frequencies
from oag.etl.records import ORCID
from oag.etl.sources.oag.papers import EXPORT_SOURCE
from oag.graph.arrow_sql import SEED, collect_list, left_join, with_columns, xxh64
from oag.graph.schema.tables import HOMONYM_NUMBER


def useful_sources(frequencies: Frequencies) -> list[str]:
    """Return the sources whose author ids help to identify a person."""
    return ["dblp", EXPORT_SOURCE, ORCID, *frequencies.split_rates]


def amended_ids(slots: DataFrame, sources: list[str]) -> DataFrame:
    """Find the few author ids of each slot (a position in a paper's merged author list) that other slots tell more of.

    Return a row for each such id of one of the `sources`, with these columns:

    - `id`: the id of the slot;
    - `source` and `token`: the source of the author id, and a hash of that id;
    - `is_person`: whether the author id is certain to be one person's;
    - `home_block`: the block that has most of the slots with this author id. The slot is compared there too;
    - `is_ignored`: whether it is a plain DBLP name that also has numbered forms.
    """
    listed = slots.select("id", "block", F.inline("source_ids").alias("source", "raw_id", "is_stated_person"))
    slot_ids = listed.where(F.col("source").isin(sources)).withColumn("token", F.xxhash64("source", "raw_id"))
    joined = slot_ids.join(_irregular_ids(slot_ids), "token")
    amended = joined.where("is_ignored OR home_block != block OR is_person != is_stated_person")
    return amended.select("id", "source", "token", "is_person", "home_block", "is_ignored")


def _irregular_ids(slot_ids: DataFrame) -> DataFrame:
    """Return (token, is_person, home_block, is_ignored) for each author id that is ignored or whose slots differ."""
    # `plain` is the token of the id without DBLP's homonym number.
    unnumbered = F.when(F.col("source") == "dblp", F.regexp_replace("raw_id", HOMONYM_NUMBER, ""))
    plain = F.xxhash64("source", F.coalesce(unnumbered, "raw_id")).alias("plain")
    by_block = slot_ids.groupBy(plain, "token", "block").agg(
        F.count("*").alias("uses"), F.count_if("is_stated_person").alias("as_person")
    )
    # This one shuffle serves both the aggregation and the window, in which a name has at most 10,001 ids.
    by_name = by_block.repartition("plain")
    ids = by_name.groupBy("plain", "token").agg(
        F.expr("sum(as_person) > 0 AS is_person"),
        F.expr("min_by(block, struct(-uses, block)) AS home_block"),
        F.expr("count(*) > 1 OR sum(as_person) NOT IN (0, sum(uses)) AS slots_differ"),
    )
    is_ignored = F.expr("NOT is_person AND bool_or(token != plain) OVER (PARTITION BY plain)")
    return ids.withColumn("is_ignored", is_ignored).where("is_ignored OR slots_differ").drop("plain", "slots_differ")


def attach_ids(slots: pa.Table, sources: list[str]) -> pa.Table:
    """Replace each author row's (slot's) `source_ids` and `ids` by a list for each kind of id.

    `ids` lists its rows of `amended_ids` and `orcid_ids`. Of its `source_ids`, only those of the `sources` count. The
    author id from the parent snapshot becomes a bag too, `earlier_ids`.

    The row also gets `home_blocks`, the blocks in which its ids are mostly found, and more `marks`: the (label, value)
    pairs that keep it apart from rows with, for example, another ORCID.
    """
    rows, structs = columns.flatten_lists(slots["ids"])
    added = pa.Table.from_struct_array(structs).append_column("row", [rows])
    ids = pa.concat_tables([_stated_ids(slots, sources), added], promote_options="default").combine_chunks()
    keys = columns.hash_rows(ids["row"].to_numpy(), ids["token"].to_numpy())
    ids = ids.filter(~np.isin(keys, keys[to_numpy(ids["is_ignored"], False)]))
    row, source, token = ids["row"].to_numpy(), as_array(ids["source"]), as_array(ids["token"])
    is_dblp, is_orcid = (columns.to_mask(pc.equal(source, name)) for name in ("dblp", ORCID))
    elements = {
        "person_ids": columns.null_unless(to_numpy(ids["is_person"], False), token),  # Certain to be one person's.
        "name_ids": columns.null_unless(is_dblp, token),  # DBLP's ids, which are names.
        "other_ids": columns.null_unless(~is_dblp, token),
        "id_sources": columns.null_unless(~(is_dblp | is_orcid), source),  # Sources in which it has an ordinary id.
        "home_blocks": as_array(ids["home_block"]),
    }
    for name, values in elements.items():
        slots = slots.append_column(name, _sets_or_nulls(row, values, len(slots)))
    marked = ids.filter(ids["label"].is_valid())
    marks = collect_list(
        marked.append_column("id", slots["id"].take(marked["row"])), "id", "id_marks", "label", "value"
    )
    slots = left_join(slots, marks, "id")
    slots = with_columns(slots, earlier_ids="IF(earlier IS NULL, [], [earlier])", marks="list_concat(marks, id_marks)")
    return slots.drop_columns(["source_ids", "ids", "id_marks", "earlier"])


def _stated_ids(slots: pa.Table, sources: list[str]) -> pa.Table:
    """Return the slots' `source_ids` that are from the `sources`, each with its slot's `row` and its `token`.

    `label` and `value` are a mark that keeps the slot apart from those with other ids. Most ids have no label.
    """
    rows, ids = columns.flatten_lists(slots["source_ids"])
    index = pc.index_in(ids.field("source"), pa.array(sources))
    ids, rows = ids.filter(index.is_valid()), rows[columns.to_mask(index.is_valid())]
    source, raw_id = ids.field("source"), ids.field("id")
    seeds = xxh64(pa.array(sources, pa.binary()), pa.repeat(SEED, len(sources))).take(index.drop_null())
    is_numbered = columns.to_mask(pc.equal(source, "dblp")) & columns.regex_mask(raw_id, HOMONYM_NUMBER)
    plain = pc.replace_substring_regex(columns.null_unless(is_numbered, raw_id), HOMONYM_NUMBER, "")
    label = columns.concat_texts("DBLP numbers them as different people|", plain)
    label = pc.if_else(pc.equal(source, EXPORT_SOURCE), "an export holds them as different people", label)
    token = xxh64(raw_id.cast(pa.binary()), seeds)
    described = {"source": source, "token": token, "is_person": ids.field("is_person"), "label": label, "value": raw_id}
    return pa.table({"row": rows, **described})


def _sets_or_nulls(rows: Array, values: pa.Array, row_count: int) -> pa.Array:
    """Return a list column with each row's distinct values in sorted order, or null if it has none."""
    sets = columns.build_sorted_sets(rows, values, row_count)
    return columns.null_unless(pc.list_value_length(sets).to_numpy() > 0, sets)
