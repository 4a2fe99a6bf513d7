"""Link authors on Spark: build the slots, add their blocking keys and author ids, and cluster them into people.

Slots are wide, so their blocking keys and author ids are worked out from a few columns, and joined to them only once.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from oag.etl.corrections.lines import Correction
from oag.etl.link.authors.counting import count_frequencies
from oag.etl.link.authors.identifiers import amended_ids, attach_ids, useful_sources
from oag.etl.link.authors.linker import AuthorLinker
from oag.etl.link.authors.mentions import CorrectionLines
from oag.etl.link.authors.orcids import orcid_ids
from oag.etl.link.authors.slots import SLOT, build_slots
from oag.etl.link.authors.subjects import SubjectModel, learn_subjects, sample_slots
from oag.etl.link.authors.variants import variant_blocks
from oag.etl.link.constraints import SPLIT_OFF, link_groups
from oag.etl.link.linker import RULE_SCORE
from oag.etl.link.pipeline import LinkResult, link
from oag.etl.records import Records
from oag.graph.arrow_sql import with_columns
from oag.graph.lake.layout import Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import LONG, MENTIONS
from oag.graph.spark.concurrency import run_concurrently
from oag.graph.spark.files import checkpoint, count_rows, read_table
from oag.graph.spark.kernels import map_batches, map_groups

_GIVEN_KEY = r"regexp_replace(given, '\b\w\b| ', '', 'g')"
"""`frequencies.given_key` in DuckDB's SQL: the given names without initials or spaces."""
_AUTHOR_FIELDS = (
    *("position", "name", "source_id", "profile_name", "orcid", "same_as"),
    *("affiliations.printed", "affiliations.name"),
)
"""The fields of a record's authors that `build_slots` reads."""


def records_with_context(
    records: Records,
    clusters: DataFrame,
    institutions: DataFrame,
    parent: Snapshot | None,
    relinked: Sequence[int] = (),
) -> DataFrame:
    """Return the records that have authors, with the columns that help to tell people apart:

    - `paper` and `venue`: the keys of the record's clusters, from `clusters`;
    - `institutions`: a list of (position, cluster) for its authors' institutions;
    - `topics`: its keywords and fields of study;
    - `earlier`: a list of (position, raw_name, author_id) for its mentions in the parent snapshot, except for those
      of the `relinked` authors.
    """
    authors = (f"authors.{field}" for field in _AUTHOR_FIELDS)
    bylines = records.select("record", "source", "source_id", "title", "year", *authors, "keywords", "fields.name")
    topics = F.expr("concat(coalesce(keywords, array()), coalesce(fields.name, array()))")
    bylines = bylines.where("authors IS NOT NULL").withColumn("topics", topics).drop("keywords", "fields")
    listed = institutions.groupBy("record").agg(F.collect_list(F.struct("position", "cluster")).alias("institutions"))
    bylines = bylines.join(clusters, "record").join(listed, "record", "left")
    return _add_parent_mentions(bylines, records, parent, relinked)


def _add_parent_mentions(
    bylines: DataFrame, records: Records, parent: Snapshot | None, relinked: Sequence[int]
) -> DataFrame:
    """Add to each record the list of its mentions in the parent snapshot, as `earlier`."""
    if not parent:
        no_mentions = F.lit(None).cast("array<struct<position: int, raw_name: string, author_id: bigint>>")
        return bylines.withColumn("earlier", no_mentions)
    mentions = read_table(bylines.sparkSession, MENTIONS, parent.table(MENTIONS.name))
    if relinked:
        mentions = mentions.where(~F.col("author_id").isin(*relinked))
    earlier = F.collect_list(F.struct("position", "raw_name", "author_id")).alias("earlier")
    lists = mentions.groupBy("source", "source_id").agg(earlier)
    # Join the narrow keys first, so that the wide records are shuffled only by `record`.
    by_record = records.select("record", "source", "source_id").join(lists, ["source", "source_id"])
    return bylines.join(by_record.select("record", "earlier"), "record", "left")


def link_authors(
    records: DataFrame, corrections: Sequence[Correction], folder: Location, scratch: Location
) -> LinkResult:
    """Cluster the authors of all papers into people. `records` come from `records_with_context`."""
    lines = [(line.action, str(line.left), str(line.right)) for line in corrections if line.kind == "author"]
    slots = checkpoint(_slots_with_name_keys(records, lines), scratch / "slots")
    slot_count = count_rows(scratch / "slots")
    names = checkpoint(_distinct_names(slots), scratch / "names")
    results: list[Any] = run_concurrently(
        lambda: count_frequencies(slots, slot_count, names, scratch),
        lambda: _extra_blocks(names, scratch),
        lambda: orcid_ids(slots, scratch),
        lambda: learn_subjects(sample_slots(slots, slot_count)),
    )
    frequencies, extra_blocks, orcids, subjects = results
    frequencies.save(folder)
    blocks = slots.select("id", "spelling").join(extra_blocks, "spelling").drop("spelling")
    sources = useful_sources(frequencies)
    ids = amended_ids(slots, sources).unionByName(orcids, allowMissingColumns=True)
    id_lists = ids.groupBy("id").agg(F.collect_list(F.struct(*ids.drop("id").columns)).alias("ids"))
    joined = slots.drop("spelling", "is_latin").join(blocks, "id", "left").join(id_lists, "id", "left")
    items = map_batches(joined, partial(_build_items, subjects, sources))
    return link(AuthorLinker(frequencies), items, folder, scratch, corrections, _person_id_links)


def _slots_with_name_keys(records: DataFrame, lines: CorrectionLines) -> DataFrame:
    """Return the `SLOT` rows, with a hash of the whole name (`spelling`) and of its surname and initial (`block`)."""

    def build(batch: pa.Table) -> pa.Table:
        return with_columns(build_slots(batch, lines), spelling="key_of((given, surname))")

    slots = map_groups(records, "paper", build, SLOT.append(pa.field("spelling", LONG)), ["record"])
    return slots.withColumn("block", F.expr("xxhash64(surname, left(given, 1))"))


def _distinct_names(slots: DataFrame) -> DataFrame:
    """Return a row for each distinct author name, with its hash (`spelling`), its `uses` and two blocking keys.

    `block` is a hash of the surname and the first initial. The finer `name` also covers the spelt-out given names.
    """
    names = slots.groupBy("spelling", "given", "surname", "block").agg(F.count("*").alias("uses"))
    add_keys = partial(with_columns, given_key=_GIVEN_KEY, name="key_of((surname, given_key, given[1]))")
    return map_batches(names, add_keys)


def _extra_blocks(names: DataFrame, scratch: Location) -> DataFrame:
    """Return the names (`spelling`) whose block is oversized or that have variants, with the keys of their blocks.

    `bearers` is the number of slots with its `name`, and is null unless the block is oversized. The slots are
    compared under `name` if the block is oversized, and otherwise under `block`. `variants` has further keys.
    """
    block_sizes = names.groupBy("block").agg(F.sum("uses").alias("size"))
    oversized = names.join(block_sizes.where(f"size > {AuthorLinker.max_block_size}"), "block", "left_semi")
    sized = names.join(oversized.groupBy("name").agg(F.sum("uses").alias("bearers")), "name", "left")
    variants = variant_blocks(sized.withColumn("main_key", F.expr("IF(bearers IS NULL, block, name)")), scratch)
    keys = sized.selectExpr("spelling", "name", "given_key = '' AS has_only_initials", "bearers")
    return keys.where("bearers IS NOT NULL").join(variants, "spelling", "full")


def _build_items(subjects: SubjectModel, sources: list[str], slots: pa.Table) -> pa.Table:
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
        attach_ids(slots, sources),
        keys=f"IF(surname = '', [], list_concat(IF(bearers IS NULL, [block], {finer_keys}), {other_blocks}))",
        order="concat_ws(' ', given, other_ids[1], institutions[1], venues[1])",
        bearers="coalesce(bearers, 1)",
    )
    items = items.append_column("subject", subjects.embed(items))
    return items.drop_columns(["block", "name", "has_only_initials", "home_blocks", "variants", "blocking_coauthors"])


def _person_id_links(items: DataFrame) -> DataFrame:
    """Link all author rows that share a person id, such as an ORCID or a numbered DBLP name, whatever their blocks.

    They are linked to a row that no correction has split off, so that the person's new papers do not follow such a row.
    """
    is_split_off = f"coalesce(array_contains(marks.value, '{SPLIT_OFF}'), false) AS is_split_off"
    rows = items.selectExpr("id", "explode(person_ids) AS person", is_split_off)
    return link_groups(rows, "person", RULE_SCORE, centre="min_by(id, struct(is_split_off, id))")
