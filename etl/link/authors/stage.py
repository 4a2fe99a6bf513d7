"""Link authors on Spark: build the slots, add their blocking keys and author ids, and cluster them into people."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from oag.etl.corrections.lines import Correction
from oag.etl.link.authors.counting import count_frequencies
from oag.etl.link.authors.identifiers import attach_ids, trusted_ids
from oag.etl.link.authors.linker import AuthorLinker
from oag.etl.link.authors.orcids import orcid_ids
from oag.etl.link.authors.slots import SLOT, build_slots
from oag.etl.link.authors.subjects import SubjectModel, learn_subjects, sample_slots
from oag.etl.link.authors.variants import variant_blocks
from oag.etl.link.constraints import link_groups
from oag.etl.link.linker import RULE_SCORE
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.records import Records
from oag.graph.arrow_sql import collect_list, join_tables, with_columns
from oag.graph.flows.files import Stored, checkpoint, scan
from oag.graph.flows.flow import Flow, cogroup, flow_of
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, LONG, MENTIONS, TEXT
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.kernels import map_groups

_GIVEN_KEY = r"regexp_replace(given, '\b\w\b| ', '', 'g')"
"""`frequencies.given_key` in SQL: the given names without initials or spaces."""


def records_with_context(records: Records, clusters: Flow, institutions: Flow, parent: Snapshot | None) -> Flow:
    """Return the records that have authors, with the columns that help to tell people apart:

    - `paper` and `venue`: the keys of the record's clusters, from `clusters`;
    - `institutions`: a list of (position, cluster) for its authors' institutions;
    - `topics`: its keywords and fields of study;
    - `earlier`: a list of (position, raw_name, author_id) for its mentions in the parent snapshot.
    """
    bylines = records.select("record", "source", "source_id", "title", "year", "authors", "keywords", "fields.name")
    earlier = _parent_mentions(clusters.spark, records, parent)
    by_record = cogroup("record", records=bylines, clusters=clusters, institutions=institutions, earlier=earlier)
    return by_record.map(_join_context)


def _join_context(records: pa.Table, clusters: pa.Table, institutions: pa.Table, earlier: pa.Table) -> pa.Table:
    """Join one partition's records that have authors to their paper, venue, institutions and earlier author ids."""
    records = join_tables(records.filter(records["authors"].is_valid()), clusters, "record")
    for lists in (
        collect_list(institutions, "record", "institutions", "position", "cluster"),
        collect_list(earlier, "record", "earlier", "position", "raw_name", "author_id"),
    ):
        records = join_tables(records, lists, "record", outer=True)
    records = with_columns(records, topics="list_concat(keywords, [field.name FOR field IN fields])")
    return records.drop_columns(["keywords", "fields"])


def _parent_mentions(spark: SparkSession, records: Records, parent: Snapshot | None) -> Flow:
    """Return the parent snapshot's mentions of the current records, as (record, position, raw_name, author_id)."""
    if not parent:
        schema = pa.schema([("record", LONG), ("position", INT), ("raw_name", TEXT), ("author_id", LONG)])
        return flow_of(spark, schema.empty_table())
    mentions = scan(spark, MENTIONS, parent.table(MENTIONS.name)).drop("raw_affiliation")
    return cogroup("source_id", mentions=mentions, records=records.select("record", "source", "source_id")).sql(
        "SELECT record, position, raw_name, author_id FROM mentions JOIN records USING (source, source_id)"
    )


def link_authors(records: Flow, corrections: Sequence[Correction], folder: Location, scratch: Location) -> LinkResult:
    """Cluster the authors of all papers into people. `records` come from `records_with_context`."""
    lines = [(line.action, str(line.left), str(line.right)) for line in corrections if line.kind == "author"]
    slots = map_groups(records, "paper", "record", partial(build_slots, lines=lines), SLOT)
    all_slots = checkpoint(slots.with_columns(spelling="key_of((given, surname))"), scratch / "slots")
    names = checkpoint(_distinct_names(all_slots), scratch / "names")
    results: list[Any] = run_concurrently(
        lambda: count_frequencies(all_slots, names),
        lambda: learn_subjects(sample_slots(all_slots)),
        lambda: _name_blocks(names, scratch),
    )
    frequencies, subjects, blocks = results
    frequencies.save(folder)
    with_blocks = all_slots.select("id", "spelling", "source_ids").joined(blocks, "spelling")
    by_id = cogroup(
        "id",
        slots=all_slots.drop("spelling", "source_ids", "is_latin"),
        blocks=with_blocks.drop("spelling", "source_ids"),
        ids=trusted_ids(with_blocks, frequencies) + orcid_ids(all_slots),
    )
    items = by_id.map(partial(_build_items, subjects))
    return link(AuthorLinker(frequencies), items, folder, scratch, corrections, _person_id_links)


def _distinct_names(all_slots: Stored) -> Flow:
    """Return a row for each distinct author name, with its hash (`spelling`), its `uses` and two blocking keys.

    `block` is a hash of the surname and the first initial. The finer `name` also covers the spelt-out given names.
    """
    counts = all_slots.select("spelling", "given", "surname").sql("SELECT *, count(*) AS uses FROM piece GROUP BY ALL")
    return counts.repartition("spelling").sql(f"""
        SELECT
            spelling, given, surname, sum(uses)::BIGINT AS uses, {_GIVEN_KEY} AS given_key,
            xxh64(given[1], xxh64(surname)) AS block, key_of((surname, given_key, given[1])) AS name
        FROM piece GROUP BY spelling, given, surname
    """)


def _name_blocks(names: Stored, scratch: Location) -> Flow:
    """Return the blocking keys of each distinct name (`spelling`): `block`, `name`, and those of its `variants`.

    `bearers` is the number of slots with its `name`, and is null unless the block is oversized. The slots are
    compared under `name` if the block is oversized, and otherwise under `block`.
    """
    sized = names.repartition("block").sql(f"""
        SELECT
            spelling, given, surname, uses, block, name, given_key = '' AS has_only_initials,
            sum(uses) OVER (PARTITION BY block) > {AuthorLinker.max_block_size} AS is_oversized,
            IF(is_oversized, name, block) AS main_key,
            IF(is_oversized, sum(uses) OVER (PARTITION BY name), NULL)::BIGINT AS bearers
        FROM piece
    """)
    sized = checkpoint(sized, scratch / "sized")
    keys = sized.select("spelling", "block", "name", "has_only_initials", "bearers")
    return keys.joined(variant_blocks(sized), "spelling", outer=True)


def _build_items(subjects: SubjectModel, slots: pa.Table, blocks: pa.Table, ids: pa.Table) -> pa.Table:
    """Complete each author row for linking, by adding its author ids, its blocking keys and its topic vector.

    An oversized block is replaced by smaller ones: by given name, by institution and, if the name has only initials or
    is still too common, by co-author. A slot is also put into the blocks of its author ids and of its name's variants.
    """
    needs_coauthors = f"has_only_initials OR bearers > {AuthorLinker.max_block_size}"
    finer_keys = f"""list_concat(
        [name],
        [key_of((block, institution)) FOR institution IN institutions[:2]],
        IF({needs_coauthors}, [key_of((name, coauthor)) FOR coauthor IN blocking_coauthors[:2]], NULL)
    )"""
    other_blocks = "[other FOR other IN list_concat(home_blocks, variants) IF other != block]"
    items = with_columns(
        attach_ids(join_tables(slots, blocks, "id"), ids),
        keys=f"IF(surname = '', [], list_concat(IF(bearers IS NULL, [block], {finer_keys}), {other_blocks}))",
        order="concat_ws(' ', given, other_ids[1], institutions[1], venues[1])",
        bearers="coalesce(piece.bearers, 1)",
    )
    items = items.append_column("subject", subjects.embed(items))
    return items.drop_columns(["block", "name", "has_only_initials", "home_blocks", "variants", "blocking_coauthors"])


def _person_id_links(items: Stored) -> Flow:
    """Link all author rows that share a person id, such as an ORCID or a numbered DBLP name, whatever their blocks."""
    person_ids = items.select("id", "person_ids").sql("SELECT id, unnest(person_ids) AS person FROM piece")
    return link_groups(person_ids, "person", RULE_SCORE)
