"""Linking people. An item is a slot, with its blocks and with what its sources' author ids are worth."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from oag.etl.corrections.lines import Correction
from oag.etl.link.authors.counting import count_frequencies
from oag.etl.link.authors.identifiers import sorted_ids, with_ids
from oag.etl.link.authors.linker import AuthorLinker
from oag.etl.link.authors.orcids import READ, orcid_ids
from oag.etl.link.authors.slots import SLOT, slots
from oag.etl.link.authors.subjects import Subjects, learn_subjects, sample_slots
from oag.etl.link.authors.variants import variant_blocks
from oag.etl.link.linker import CERTAIN
from oag.etl.link.pipeline import Linked, link
from oag.etl.link.rows import map_groups
from oag.graph.flows.files import Stored, keep
from oag.graph.flows.flow import Flow, meet
from oag.graph.flows.sql import attached, with_columns
from oag.graph.lake.locations import Location
from oag.graph.spark import together

GIVEN_KEY = r"regexp_replace(given, '\b\w\b| ', '', 'g')"
"""The `given` names without the initials."""


def link_authors(records: Flow, corrections: Sequence[Correction], folder: Location, scratch: Location) -> Linked:
    """`records` come with their `paper`, their `venue` and `institutions` as clusters, and their `earlier` authors."""
    lines = [(line.action, str(line.left), str(line.right)) for line in corrections if line.kind == "author"]
    made = map_groups(records, "paper", "record", partial(slots, lines=lines), SLOT)
    described = keep(made.with_columns(spelling="key_of((given, surname))"), scratch / "slots")
    names = keep(_names(described), scratch / "names")
    jobs: list[Callable[[], Any]] = [
        lambda: count_frequencies(described, names),
        lambda: learn_subjects(sample_slots(described)),
        lambda: _blocks(names, AuthorLinker.block_cap, scratch),
    ]
    frequencies, subjects, blocks = together(*jobs)
    frequencies.save(folder)
    linker = AuthorLinker(frequencies)
    named = described.select("id", "spelling", "source_ids").joined(blocks, "spelling")
    known = meet(
        "id",
        slots=described.drop("spelling", "source_ids", "is_latin"),
        names=named.drop("spelling", "source_ids"),
        ids=sorted_ids(named, frequencies) + orcid_ids(described.select(*READ)),
    )
    items = known.map(partial(_item, linker.block_cap, subjects))
    return link(linker, items, folder, scratch, corrections, _same_person_id)


def _names(described: Stored) -> Flow:
    """Each `spelling` with its `uses`. A `block` is a surname and an initial, and a `name` ignores other initials."""
    counted = described.select("spelling", "given", "surname").sql("SELECT *, count(*) AS uses FROM piece GROUP BY ALL")
    return counted.by("spelling").sql(f"""
        SELECT
            spelling, given, surname, sum(uses)::BIGINT AS uses, {GIVEN_KEY} AS given_key,
            xxh64(given[1], xxh64(surname)) AS block, key_of((surname, given_key, given[1])) AS name
        FROM piece GROUP BY spelling, given, surname
    """)


def _blocks(names: Stored, cap: int, scratch: Location) -> Flow:
    """For each `spelling`: its `block`, `name` and `variants`, and in too large a block the name's `bearers`."""
    sized = names.by("block").sql(f"""
        SELECT
            spelling, given, surname, uses, block, name, given_key = '' AS is_bare,
            sum(uses) OVER (PARTITION BY block) > {cap} AS is_cut, IF(is_cut, name, block) AS usual_key,
            IF(is_cut, sum(uses) OVER (PARTITION BY name), NULL)::BIGINT AS bearers
        FROM piece
    """)
    sized = keep(sized, scratch / "sized")
    own = sized.select("spelling", "block", "name", "is_bare", "bearers")
    return own.joined(variant_blocks(sized), "spelling", outer=True)


def _item(cap: int, subjects: Subjects, slots: pa.Table, names: pa.Table, ids: pa.Table) -> pa.Table:
    """A block that is too large is cut by given name, by institution and by co-author."""
    refined = f"""list_concat(
        [name],
        [key_of((block, one)) FOR one IN institutions[:2]],
        IF(is_bare OR bearers > {cap}, [key_of((name, one)) FOR one IN circle[:2]], NULL)
    )"""
    elsewhere = "[one FOR one IN list_concat(homes, variants) IF one != block]"
    items = with_columns(
        with_ids(attached(slots, names, "id"), ids),
        keys=f"IF(surname = '', [], list_concat(IF(bearers IS NULL, [block], {refined}), {elsewhere}))",
        order="concat_ws(' ', given, other_ids[1], institutions[1], venues[1])",
        bearers="coalesce(piece.bearers, 1)",
    )
    items = items.append_column("subject", subjects.embed(items))
    return items.drop_columns(["block", "name", "is_bare", "homes", "variants", "circle"])


def _same_person_id(items: Stored) -> Flow:
    """An ORCID joins the slots of its owner, and a person whom DBLP vouches for joins theirs, however many they are."""
    held = items.select("id", "person_ids").sql("SELECT id, unnest(person_ids) AS person FROM piece")
    return held.by("person").sql(f"""
        SELECT id AS "left", min(id) OVER (PARTITION BY person) AS "right", {CERTAIN} AS score, NULL::TEXT AS veto
        FROM piece
    """)
