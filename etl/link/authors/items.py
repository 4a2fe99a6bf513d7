"""Linking people. An item is a slot, with its blocks and with what its sources' author ids are worth."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from etl.corrections import Correction
from etl.link.authors.counting import count_frequencies
from etl.link.authors.identifiers import sorted_ids, with_ids
from etl.link.authors.linker import AuthorLinker
from etl.link.authors.slots import SLOT, SURNAME_START, slots
from etl.link.linker import CERTAIN
from etl.link.mechanism import Linked, link
from etl.link.rows import map_groups
from graph.flows.files import Stored, keep
from graph.flows.flow import Flow, meet
from graph.flows.sql import attached, with_columns
from graph.locations import Location

GIVEN_KEY = r"regexp_replace(given, '\b\w\b| ', '', 'g')"
"""The `given` names without the initials."""


def link_authors(records: Flow, corrections: Sequence[Correction], folder: Location, scratch: Location) -> Linked:
    """`records` come with their `paper`, their `venue` and `institutions` as clusters, and their `earlier` authors."""
    lines = [(line.action, str(line.left), str(line.right)) for line in corrections if line.kind == "author"]
    made = map_groups(records, "paper", "record", partial(slots, lines=lines), SLOT)
    described = keep(made.with_columns(spelling="key_of((given, surname))"), scratch / "slots")
    names = keep(_names(described), scratch / "names")
    frequencies = count_frequencies(described, names)
    frequencies.save(folder)
    linker = AuthorLinker(frequencies)
    named = described.select("id", "spelling", "source_ids").joined(_blocks(names, linker.block_cap), "spelling")
    known = meet(
        "id",
        slots=described.drop("spelling", "source_ids"),
        names=named.drop("spelling", "source_ids"),
        ids=sorted_ids(named, frequencies),
    )
    return link(linker, known.map(partial(_item, linker.block_cap)), folder, scratch, corrections, _same_person_id)


def _names(described: Stored) -> Flow:
    """Each `spelling` with its `uses`. A `block` is a surname and an initial, and a `name` ignores other initials."""
    counted = described.select("spelling", "given", "surname").sql("SELECT *, count(*) AS uses FROM piece GROUP BY ALL")
    return counted.by("spelling").sql(f"""
        SELECT
            spelling, given, surname, sum(uses)::BIGINT AS uses, {GIVEN_KEY} AS given_key,
            xxh64(given[1], xxh64(surname)) AS block, key_of((surname, given_key, given[1])) AS name
        FROM piece GROUP BY spelling, given, surname
    """)


def _blocks(names: Stored, cap: int) -> Flow:
    """For each `spelling`: its `block`, `name` and `respelt`, and in too large a block the name's `bearers`."""
    sized = names.by("block").sql(f"""
        SELECT
            spelling, block, name, given_key = '' AS is_bare,
            IF(sum(uses) OVER (PARTITION BY block) > {cap}, sum(uses) OVER (PARTITION BY name), NULL)::BIGINT AS bearers
        FROM piece
    """)
    return sized.joined(_respelt(names), "spelling", outer=True)


def _respelt(names: Stored) -> Flow:
    """For a name that may be a commoner one, with a slip in the surname or turned round, that one's block."""
    spelt = names.sql(f"""
        SELECT
            spelling, given, surname, {{uses: uses, surname: surname, block: block}} AS own,
            key_of((split_part(given, ' ', 1), surname[:{SURNAME_START}])) AS start
        FROM piece WHERE given_key != ''
    """)
    slips = spelt.where(f"length(surname) > {SURNAME_START}").by("start")
    slips = slips.sql("""
        SELECT spelling, usual FROM piece JOIN (SELECT start, max(own) AS usual FROM piece GROUP BY start) USING (start)
        WHERE levenshtein(surname, usual.surname) = 1
    """)
    other_way = spelt.sql("SELECT key_of((surname, given)) AS spelling, own AS usual FROM piece")
    return meet("spelling", spelt=spelt.select("spelling", "own"), slips=slips, other_way=other_way).sql("""
        SELECT spelling, max(usual).block AS respelt
        FROM (FROM slips UNION ALL SELECT spelling, usual FROM other_way JOIN spelt USING (spelling) WHERE usual > own)
        GROUP BY spelling
    """)


def _item(cap: int, slots: pa.Table, names: pa.Table, ids: pa.Table) -> pa.Table:
    """A block that is too large is cut by given name, by institution and by co-author."""
    refined = f"""list_concat(
        [name],
        [key_of((block, one)) FOR one IN institutions[:2]],
        IF(is_bare OR bearers > {cap}, [key_of((name, one)) FOR one IN circle[:2]], NULL)
    )"""
    elsewhere = "[one FOR one IN list_append(homes, respelt) IF one != block]"
    items = with_columns(
        with_ids(attached(slots, names, "id"), ids),
        keys=f"IF(surname = '', [], list_concat(IF(bearers IS NULL, [block], {refined}), {elsewhere}))",
        order="concat_ws(' ', given, other_ids[1], institutions[1], venues[1])",
        bearers="coalesce(piece.bearers, 1)",
    )
    return items.drop_columns(["block", "name", "is_bare", "homes", "respelt", "circle"])


def _same_person_id(items: Stored) -> Flow:
    """An ORCID, or a person whom DBLP vouches for, joins its slots whatever their names and however many they are."""
    held = items.select("id", "person_ids").sql("SELECT id, unnest(person_ids) AS person FROM piece")
    return held.by("person").sql(f"""
        SELECT id AS "left", min(id) OVER (PARTITION BY person) AS "right", {CERTAIN} AS score, NULL::TEXT AS veto
        FROM piece
    """)
