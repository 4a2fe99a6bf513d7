"""Carrying out the plan of a purge in a published snapshot's tables."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import Correction
from oag.etl.merge.metrics import write_measures
from oag.etl.normalize.folding import fold, key
from oag.etl.purge.rewriting import rewrite_files, write_file
from oag.etl.takedowns.people import prints_name
from oag.etl.takedowns.rejects import digests_of, without_quotes
from oag.graph.flows.sql import with_columns
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, matching
from oag.graph.schema.declaration import Table
from oag.graph.schema.metrics import FAMILIES
from oag.graph.schema.tables import AFFILIATION_NAMES, LONG, REDIRECTS, TABLES, TEXT, VENUE_NAMES

_KEYS = {"authorships": ("paper_id", "author_id"), "mentions": ("source", "source_id", "author_id")}
_RECOUNTED = {"papers": "n_citations", "authors": "n_papers"}


def purge_tables(
    spark: SparkSession, snapshot: Snapshot, takedowns: Sequence[Correction], plan: Json, scratch: Location
) -> None:
    changed = TABLES if plan["held"] else ("rejects",)
    files = [file for name in changed for file in matching(snapshot.table(name), "*.parquet")]
    digests = digests_of(takedowns)
    rewrite_files(spark, files, lambda file: partial(_purged, TABLES[file.parent.name], plan, digests))
    if gone := sorted(one for ids in plan["ids"].values() for one in ids):
        tombstones = pa.Table.from_pylist([{"old_id": one, "reason": "removed"} for one in gone], REDIRECTS.arrow)
        write_file(tombstones, snapshot.table(REDIRECTS.name) / f"removed-{gone[0]}.parquet")
    if plan["held"] and snapshot.table(FAMILIES.name).is_dir():
        write_measures(spark, snapshot, scratch)


def _purged(table: Table, plan: Json, digests: frozenset[int], rows: pa.Table) -> pa.Table:
    for column in (column for column in table.columns if column.name in rows.column_names):
        target = table.name if (column.name,) == table.key and not column.references else column.references
        if gone := plan["ids"].get(target):
            rows = _without_ids(rows, column.name, gone, column.required)
    if table.name in _KEYS and plan["rows"][table.name]:
        keys = pc.binary_join_element_wise(*(rows[name].cast(TEXT) for name in _KEYS[table.name]), " ")
        gone_keys = pa.array([" ".join(map(str, one)) for one in plan["rows"][table.name]])
        rows = rows.filter(pc.invert(pc.is_in(keys, gone_keys)))
    if counted := _RECOUNTED.get(table.name):
        ids, counts = (pa.array([one[part] for one in plan["rows"][counted]], LONG) for part in (0, 1))
        rows = _replaced(rows, counted, pc.coalesce(counts.take(pc.index_in(rows[table.key[0]], ids)), rows[counted]))
    if table.name == "mentions" and len(rows):
        signed = pc.is_in(rows["source_id"], pa.array([one[1] for one in plan["rows"]["mentions"]], TEXT))
        signed, printed = signed.combine_chunks(), _without_printed(rows["raw_affiliation"], digests).combine_chunks()
        unquoted = [
            None if one and prints_name(Fingerprint(digests), one) else one
            for one in printed.filter(signed).to_pylist()
        ]
        return _replaced(rows, "raw_affiliation", pc.replace_with_mask(printed, signed, pa.array(unquoted, TEXT)))
    if table.name in (VENUE_NAMES.name, AFFILIATION_NAMES.name):
        return rows.filter(_without_printed(rows["name"], digests).is_valid())
    if table.name == REDIRECTS.name:
        is_gone = pc.is_in(rows["new_id"], pa.array([one for ids in plan["ids"].values() for one in ids], LONG))
        rows = _replaced(rows, "reason", pc.if_else(is_gone, "removed", rows["reason"]))
        return _replaced(rows, "new_id", pc.if_else(is_gone, None, rows["new_id"]))
    return without_quotes(digests, rows) if table.name == "rejects" else rows


def _without_ids(rows: pa.Table, column: str, gone: list[int], is_required: bool) -> pa.Table:
    """A row that needs one of the ids goes. Any other loses the id."""
    if pa.types.is_list(rows[column].type):
        return with_columns(rows, **{column: f"nullif([id FOR id IN {column} IF id NOT IN {gone}], [])"})
    is_gone = pc.is_in(rows[column], pa.array(gone, LONG))
    if is_required:
        return rows.filter(pc.invert(is_gone))
    return _replaced(rows, column, pc.if_else(is_gone, None, rows[column]))


def _without_printed(affiliations: pa.ChunkedArray, digests: frozenset[int]) -> pa.ChunkedArray:
    distinct = affiliations.drop_null().unique()
    left = [
        "; ".join(one for one in text.split("; ") if key(Trait.PRINTED, fold(one)) not in digests) or None
        for text in distinct.to_pylist()
    ]
    return pa.array(left, TEXT).take(pc.index_in(affiliations, distinct))


def _replaced(rows: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(column), column, values)
