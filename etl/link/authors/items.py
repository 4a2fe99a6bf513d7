"""Build the author linker's items, which are slots with their blocking keys and author ids, and link them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa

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
from oag.etl.link.rows import map_groups
from oag.graph.flows.files import Stored, checkpoint
from oag.graph.flows.flow import Flow, cogroup
from oag.graph.flows.sql import join_tables, with_columns
from oag.graph.lake.locations import Location
from oag.graph.spark import run_concurrently

_GIVEN_KEY = r"regexp_replace(given, '\b\w\b| ', '', 'g')"
"""`frequencies.given_key` in SQL: the given names without initials or spaces."""


def link_authors(records: Flow, corrections: Sequence[Correction], folder: Location, scratch: Location) -> LinkResult:
    """Build the slots of all papers, and cluster them into people.

    Each record comes with the clusters of its `paper`, `venue` and `institutions`, with its `topics`, and with the
    authors that its mentions had in the parent snapshot, as `earlier`.
    """
    lines = [(line.action, str(line.left), str(line.right)) for line in corrections if line.kind == "author"]
    unsaved = map_groups(records, "paper", "record", partial(build_slots, lines=lines), SLOT)
    all_slots = checkpoint(unsaved.with_columns(spelling="key_of((given, surname))"), scratch / "slots")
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
        rows=all_slots.drop("spelling", "source_ids", "is_latin"),
        blocks=with_blocks.drop("spelling", "source_ids"),
        ids=trusted_ids(with_blocks, frequencies) + orcid_ids(all_slots),
    )
    items = by_id.map(partial(_build_items, subjects))
    return link(AuthorLinker(frequencies), items, folder, scratch, corrections, _person_id_links)


def _distinct_names(all_slots: Stored) -> Flow:
    """Return each `spelling` of a name, with the number of slots that use it and two blocking keys.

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
    """Return each `spelling` with its keys `block` and `name`, and the keys of its `variants`.

    `bearers` is the number of slots with its `name`. It is null unless the block is oversized.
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


def _build_items(subjects: SubjectModel, rows: pa.Table, blocks: pa.Table, ids: pa.Table) -> pa.Table:
    """Add to each slot its author ids, its blocking keys and its subject vector.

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
        attach_ids(join_tables(rows, blocks, "id"), ids),
        keys=f"IF(surname = '', [], list_concat(IF(bearers IS NULL, [block], {finer_keys}), {other_blocks}))",
        order="concat_ws(' ', given, other_ids[1], institutions[1], venues[1])",
        bearers="coalesce(piece.bearers, 1)",
    )
    items = items.append_column("subject", subjects.embed(items))
    return items.drop_columns(["block", "name", "has_only_initials", "home_blocks", "variants", "blocking_coauthors"])


def _person_id_links(items: Stored) -> Flow:
    """Link all slots that share a person id, such as an ORCID or a numbered DBLP name, whatever their blocks."""
    person_ids = items.select("id", "person_ids").sql("SELECT id, unnest(person_ids) AS person FROM piece")
    return link_groups(person_ids, "person", RULE_SCORE)
