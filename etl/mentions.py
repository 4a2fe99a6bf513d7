"""List the author mentions of records, each under its member name in the id registry.

A *mention* is one name in one record's author list. Its *member name* is `source:source_id#TAG`, where the tag is a
hash of the author's *short name* (first initial and last word). Member names are stored, so the way in which they are
computed is part of the registry's format.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from oag.etl.kernels.arrays import Array, factorize
from oag.etl.kernels.columns import concat_texts, flatten_lists, index_in_run, to_mask
from oag.etl.records import ORCID, Records
from oag.graph.arrow_sql import columns_of, query, sort_table, xxh64
from oag.graph.spark.kernels import map_batches

BYLINE_COLUMNS = ("record", "source", "source_id", "authors")
_AUTHOR_FIELDS = (
    "position", "name", "source_id", "profile_name", "orcid", "same_as", "profile_affiliations",
    "affiliations.printed", "affiliations.name",
)  # fmt: skip
"""The fields of `authors` that `named_mentions` reads."""
_SHORT_NAME_HASH = r"""
    SELECT xxh64(concat_ws(
        ' ',
        nullif(regexp_extract(words, '[\pL\pN]'), ''),
        nullif(regexp_extract(regexp_replace(words, '[^\pL\pN]+$', ''), '[\pL\pN]+$'), '')
    ))
    FROM (SELECT plain(name) AS words FROM names)
"""


def named_mentions(records: pa.Table, reserved: pa.Array | None = None) -> pa.Table:
    """Return one row for each author of each record, with the mention's key in the id registry in `member`.

    That *member name* is `source:source_id#TAG`, where the tag is a hash of the author's first initial and last word.
    `records` has the `BYLINE_COLUMNS`.

    The member name does not depend on the position. When a source restores a missing author, the later positions shift,
    and the ids must not. `reserved` has the member names of mentions that were taken down. They are skipped, so that a
    co-author with the same short name does not inherit one.
    """
    rows, authors = flatten_lists(records["authors"])
    record_keys = records.select(["record", "source", "source_id"]).take(rows)
    columns = {name: authors.field(name) for name in ("position", "profile_name", "orcid")}
    columns |= {"raw_name": authors.field("name"), "author_source_id": authors.field("source_id")}
    columns["inferred_orcid"] = _inferred_orcids(authors.field("same_as"))
    # `raw_affiliation` joins the mention's distinct affiliation strings, in their order.
    affiliations = query(
        """
        SELECT profile_affiliations[1] AS affiliation, nullif(IF(
            len(texts) > 1,
            array_to_string(list_filter(texts, lambda item, i: list_position(texts, item) = i), '; '),
            texts[1]
        ), '') AS raw_affiliation
        FROM (SELECT *, [coalesce(item.printed, item.name) FOR item IN affiliations] AS texts FROM authors)
        """,
        authors=pa.table({name: authors.field(name) for name in ("affiliations", "profile_affiliations")}),
    )
    prefix = concat_texts(record_keys["source"], ":", record_keys["source_id"], "#")
    member = _member_names(prefix, rows, columns["raw_name"], columns["position"], reserved)
    return pa.table(columns_of(record_keys) | columns | columns_of(affiliations) | {"member": member})


def _inferred_orcids(same_as: pa.Array) -> pa.Array:
    """Return the first ORCID in each mention's `same_as` list of other author ids, or null."""
    rows, ids = flatten_lists(same_as)
    is_orcid = to_mask(pc.starts_with(ids, f"{ORCID}:"))
    orcids = pc.utf8_slice_codeunits(ids.filter(is_orcid), len(ORCID) + 1)
    return orcids.take(pc.index_in(np.arange(len(same_as)), pa.array(rows[is_orcid])))


def _member_names(
    prefix: pa.Array, record_rows: Array, raw_names: pa.Array, position: pa.Array, reserved: pa.Array | None
) -> pa.Array:
    """Return each mention's key in the id registry: its `prefix`, which is `source:source_id#`, followed by a tag.

    The tag is a hash, so the registry contains no readable name. It covers the short name and a number, which
    distinguishes the mentions of one record that have the same short name.
    """
    names = raw_names.dictionary_encode()
    short_hashes = query(_SHORT_NAME_HASH, names=pa.table({"name": names.dictionary})).column(0).take(names.indices)
    short_codes = factorize(short_hashes).astype(np.int64)
    # Group the mentions of a record that have the same short name, and number each group's mentions from 1.
    _, groups, sizes = np.unique(record_rows << 32 | short_codes, return_inverse=True, return_counts=True)
    rows, number = np.flatnonzero(sizes[groups] > 1), np.ones(len(record_rows), "<i4")
    namesakes = {"group": groups[rows], "name": raw_names.take(rows), "position": position.take(rows), "row": rows}
    ranked = sort_table(pa.table(namesakes), "group", "name", "position")
    number[ranked["row"].to_numpy()] = index_in_run(ranked["group"].to_numpy()) + 1
    while True:
        members = concat_texts(prefix, _name_tags(short_hashes, short_codes, number))
        if not reserved or not (is_reserved := to_mask(pc.is_in(members, reserved))).any():
            return members
        # In each group, skip the lowest number that is reserved, and try again.
        lowest = np.full(len(sizes), np.iinfo(number.dtype).max)
        np.minimum.at(lowest, groups[is_reserved], number[is_reserved])
        number += number >= lowest[groups]


def _name_tags(short_hashes: pa.Array, short_codes: Array, number: Array) -> pa.Array:
    """Hash each short name (initial and last word) with its number, as hex text. Each distinct pair is hashed once."""
    _, first, inverse = np.unique(short_codes << 32 | number, return_index=True, return_inverse=True)
    numbers = pa.Array.from_buffers(pa.binary(4), len(first), [None, pa.py_buffer(number[first])])
    hashes = pa.table({"hash": xxh64(numbers, short_hashes.take(first))})
    return query("SELECT hex(hash) FROM hashes", hashes=hashes).column(0).take(inverse)


def read_mentions(records: Records, reserved: pa.Array) -> DataFrame:
    """Return the `named_mentions` of all the records."""
    bylines = records.select("record", "source", "source_id", *(f"authors.{name}" for name in _AUTHOR_FIELDS))
    return map_batches(bylines, partial(named_mentions, reserved=reserved))
