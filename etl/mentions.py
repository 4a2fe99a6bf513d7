"""Every name in every byline, under the name by which the registry knows it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, codes
from oag.etl.kernels.columns import concat, flat, holds, places
from oag.etl.records import ORCID, POSITION_BITS
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, columns_of, in_order, listed, query, with_columns, xxh64

SIGNED = ("record", "source", "source_id", "authors")
_SHORT = r"""
    SELECT xxh64(concat_ws(
        ' ',
        nullif(regexp_extract(words, '[\pL\pN]'), ''),
        nullif(regexp_extract(regexp_replace(words, '[^\pL\pN]+$', ''), '[\pL\pN]+$'), '')
    ))
    FROM (SELECT plain(name) AS words FROM names)
"""


def tagged_mentions(records: pa.Table, reserved: pa.Array | None = None) -> pa.Table:
    """From the columns of `SIGNED`: each mention with its `member`.

    A mention is known by its record, first initial and last word, not by its position: when a source restores a
    missing author, the positions after it shift, and the ids must not. The members of removed mentions are `reserved`,
    or a namesake in the same byline would step into their place.
    """
    row, authors = flat(records["authors"])
    signed = records.select(["record", "source", "source_id"]).take(row)
    given = {name: authors.field(name) for name in ("position", "profile_name", "orcid")}
    given |= {"raw_name": authors.field("name"), "author_source_id": authors.field("source_id")}
    given["inferred_orcid"] = _inferred_orcids(authors.field("same_as"))
    places_of_work = query(
        """
        SELECT profile_affiliations[1] AS affiliation, nullif(IF(
            len(printed) > 1,
            array_to_string(list_filter(printed, lambda one, place: list_position(printed, one) = place), '; '),
            printed[1]
        ), '') AS raw_affiliation
        FROM (SELECT *, [coalesce(one.printed, one.name) FOR one IN affiliations] AS printed FROM authors)
        """,
        authors=pa.table({name: authors.field(name) for name in ("affiliations", "profile_affiliations")}),
    )
    prefix = concat(signed["source"], ":", signed["source_id"], "#")
    member = _members(prefix, row, given["raw_name"], given["position"], reserved)
    return pa.table(columns_of(signed) | given | columns_of(places_of_work) | {"member": member})


def _inferred_orcids(same_as: pa.Array) -> pa.Array:
    rows, ids = flat(same_as)
    is_orcid = holds(pc.starts_with(ids, f"{ORCID}:"))
    orcids = pc.utf8_slice_codeunits(ids.filter(is_orcid), len(ORCID) + 1)
    return orcids.take(pc.index_in(np.arange(len(same_as)), pa.array(rows[is_orcid])))


def _members(
    prefix: pa.Array, byline: Array, printed: pa.Array, position: pa.Array, reserved: pa.Array | None
) -> pa.Array:
    """Each ends in a hash of the short name and of its number among its namesakes, so that no name is legible."""
    names = printed.dictionary_encode()
    short = query(_SHORT, names=pa.table({"name": names.dictionary})).column(0).take(names.indices)
    coded = codes(short).astype(np.int64)
    _, namesakes, sizes = np.unique(byline << 32 | coded, return_inverse=True, return_counts=True)
    rows, number = np.flatnonzero(sizes[namesakes] > 1), np.ones(len(byline), "<i4")
    rivals = {"group": namesakes[rows], "name": printed.take(rows), "position": position.take(rows), "row": rows}
    ranked = in_order(pa.table(rivals), "group", "name", "position")
    number[ranked["row"].to_numpy()] = places(ranked["group"].to_numpy()) + 1
    while True:
        members = concat(prefix, _tags(short, coded, number))
        if not reserved or not (taken := holds(pc.is_in(members, reserved))).any():
            return members
        lowest = np.full(len(sizes), np.iinfo(number.dtype).max)
        np.minimum.at(lowest, namesakes[taken], number[taken])
        number += number >= lowest[namesakes]


def _tags(short: pa.Array, coded: Array, number: Array) -> pa.Array:
    _, first, back = np.unique(coded << 32 | number, return_index=True, return_inverse=True)
    numbers = pa.Array.from_buffers(pa.binary(4), len(first), [None, pa.py_buffer(number[first])])
    hashes = pa.table({"hash": xxh64(numbers, short.take(first))})
    return query("SELECT hex(hash) FROM hashes", hashes=hashes).column(0).take(back)


def placed_mentions(tagged: Flow, author_clusters: Flow, families: Flow, institutions: Flow) -> Flow:
    """Each with its place and person, its record's `family`, and the clusters of its `institutions`."""
    return meet("record", tagged=tagged, slots=author_clusters, families=families, institutions=institutions).map(_met)


def _met(tagged: pa.Table, slots: pa.Table, families: pa.Table, institutions: pa.Table) -> pa.Table:
    tagged, slots, institutions = (
        with_columns(one, mention=f"record << {POSITION_BITS} | position") for one in (tagged, slots, institutions)
    )
    found = attached(tagged, slots.drop_columns(["record", "position"]), "mention", outer=True)
    found = attached(found, listed(institutions, "mention", "institutions", "cluster"), "mention", outer=True)
    return attached(found, families, "record").drop_columns(["mention", "record"])
