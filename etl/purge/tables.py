"""Carry out the plan of a purge on the tables of a published snapshot."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import Correction
from oag.etl.kernels.columns import build_lists, flatten_lists
from oag.etl.kernels.hashing import stable_hash
from oag.etl.merge.metrics import write_metrics
from oag.etl.normalize.folding import fold
from oag.etl.purge.purged_ids import record_ids, transform_and_record
from oag.etl.purge.rewriting import Transform, remove_leftovers, rewrite_files, write_file
from oag.etl.takedowns.people import contains_name
from oag.etl.takedowns.rejects import redact_rejects, takedown_digests
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location, sorted_glob
from oag.graph.schema.declaration import Table
from oag.graph.schema.entities import NAME_LINKED_KINDS
from oag.graph.schema.tables import LONG, REDIRECTS, TABLES, TEXT

_ROW_KEYS = {"authorships": ("paper_id", "author_id"), "mentions": ("source", "source_id", "author_id")}
"""The tables from which the plan removes single rows, with the columns by which it lists them."""
_NAME_TABLES = [f"{kind}_names" for kind in NAME_LINKED_KINDS]
_RECOUNTED = {"papers": "n_citations", "authors": "n_papers"}
"""The column of each table for which the plan has new counts."""


def purge_tables(
    spark: SparkSession,
    snapshot: Snapshot,
    takedowns: Sequence[Correction],
    plan: Json,
    drafts: Location,
    scratch: Location,
) -> None:
    """Rewrite the tables, add a redirect without a target for each removed id, and recompute the metrics.

    If the snapshot contained none of the subjects, only its rejects can change. `drafts` is for `rewrite_files`.
    """
    remove_leftovers(snapshot.path)
    changed = TABLES if plan["held"] else ("rejects",)
    files = [file for name in changed for file in sorted_glob(snapshot.table(name), "*.parquet")]
    digests, record = takedown_digests(takedowns), snapshot.purged_ids

    def transform_of(file: Location) -> Transform:
        table = TABLES[file.parent.name]
        return partial(transform_and_record, record, table, partial(_purge_rows, table, plan, digests))

    for name, ids in (plan["ids"] | {REDIRECTS.name: _removed_ids(plan)}).items():
        record_ids(record, name, ids)
    rewrite_files(spark, files, transform_of, drafts)
    if gone := _removed_ids(plan):
        tombstones = pa.Table.from_pylist([{"old_id": old, "reason": "removed"} for old in gone], REDIRECTS.arrow)
        write_file(tombstones, snapshot.table(REDIRECTS.name) / f"removed-{gone[0]}.parquet")
    if plan["held"]:
        write_metrics(spark, snapshot, scratch)


def _purge_rows(table: Table, plan: Json, digests: frozenset[int], rows: pa.Table) -> pa.Table:
    """Return a batch of `table` without the ids, rows and names that were taken down, and with new counts."""
    for column in (column for column in table.columns if column.name in rows.column_names):
        # The table whose ids this column has, if any.
        target = table.name if (column.name,) == table.key and not column.references else column.references
        if gone := plan["ids"].get(target):
            rows = _without_ids(rows, column.name, gone, column.required)
    if table.name in _ROW_KEYS and plan["rows"][table.name]:
        keys = pc.binary_join_element_wise(*(rows[name].cast(TEXT) for name in _ROW_KEYS[table.name]), " ")
        gone_keys = pa.array([" ".join(map(str, row)) for row in plan["rows"][table.name]])
        rows = rows.filter(pc.invert(pc.is_in(keys, gone_keys)))
    if counted := _RECOUNTED.get(table.name):
        ids, counts = (pa.array([row[part] for row in plan["rows"][counted]], LONG) for part in (0, 1))
        new_counts = counts.take(pc.index_in(rows[table.key[0]], ids))
        rows = _with_column(rows, counted, pc.coalesce(new_counts, rows[counted]))
    if table.name == "mentions" and len(rows):
        return _redact_affiliations(rows, plan, digests)
    if table.name == "authors":
        return _with_column(rows, "affiliation", _without_removed_names(rows["affiliation"], digests))
    if table.name in _NAME_TABLES:
        return rows.filter(_without_removed_names(rows["name"], digests).is_valid())
    if table.name == REDIRECTS.name:
        is_gone = pc.is_in(rows["new_id"], pa.array(_removed_ids(plan), LONG))
        rows = _with_column(rows, "reason", pc.if_else(is_gone, "removed", rows["reason"]))
        return _with_column(rows, "new_id", pc.if_else(is_gone, None, rows["new_id"]))
    return redact_rejects(digests, rows) if table.name == "rejects" else rows


def _removed_ids(plan: Json) -> list[int]:
    """Return the ids of every kind that the plan removes."""
    return sorted(entity_id for ids in plan["ids"].values() for entity_id in ids)


def _redact_affiliations(mentions: pa.Table, plan: Json, digests: frozenset[int]) -> pa.Table:
    """Take removed institutions out of `raw_affiliation`.

    In a record that lost a mention, also clear any `raw_affiliation` that contains the name of a removed person.
    """
    changed_records = pa.array([source_id for _, source_id, _ in plan["rows"]["mentions"]], TEXT)
    is_coauthor = pc.is_in(mentions["source_id"], changed_records).combine_chunks()
    texts = _without_removed_names(mentions["raw_affiliation"], digests).combine_chunks()
    subjects = Fingerprint(digests)
    kept = [None if text and contains_name(subjects, text) else text for text in texts.filter(is_coauthor).to_pylist()]
    return _with_column(mentions, "raw_affiliation", pc.replace_with_mask(texts, is_coauthor, pa.array(kept, TEXT)))


def _without_ids(rows: pa.Table, column: str, gone: list[int], is_required: bool) -> pa.Table:
    """Remove the ids from a column. If the column is required, the whole row goes."""
    if pa.types.is_list(rows[column].type):
        return _with_column(rows, column, _lists_without_ids(rows[column], gone))
    is_gone = pc.is_in(rows[column], pa.array(gone, LONG))
    if is_required:
        return rows.filter(pc.invert(is_gone))
    return _with_column(rows, column, pc.if_else(is_gone, None, rows[column]))


def _lists_without_ids(lists: pa.ChunkedArray, gone: list[int]) -> pa.Array:
    """Remove the ids from each list. An empty list becomes null."""
    rows, ids = flatten_lists(lists)
    is_kept = pc.invert(pc.is_in(ids, pa.array(gone, LONG)))
    kept = build_lists(rows[is_kept.to_numpy(zero_copy_only=False)], ids.filter(is_kept), len(lists))
    return pc.if_else(pc.equal(pc.list_value_length(kept), 0), None, kept)


def _without_removed_names(texts: pa.ChunkedArray, digests: frozenset[int]) -> pa.ChunkedArray:
    """Drop the removed venues and institutions from texts that join names by "; ". An empty text becomes null."""
    distinct = texts.drop_null().unique()
    kept = [
        "; ".join(part for part in text.split("; ") if stable_hash(Trait.RAW_NAME, fold(part)) not in digests) or None
        for text in distinct.to_pylist()
    ]
    return pa.array(kept, TEXT).take(pc.index_in(texts, distinct))


def _with_column(rows: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(column), column, values)
