"""Slots: the places in a paper's merged byline, each with all that the paper's records say of that person."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, codes
from oag.etl.kernels.columns import (
    as_lists,
    begins,
    concat,
    firsts,
    flat,
    holds,
    keys,
    matches,
    places,
    replaced,
    sorted_sets,
)
from oag.etl.link.authors.bags import BAGS, PACKED, bags
from oag.etl.link.authors.mentions import Lines, Mentions, placed_mentions
from oag.etl.link.authors.variants import SURNAME_START
from oag.etl.link.linker import MARK
from oag.etl.normalize.name_columns import EITHER, FIRST, LAST, Names, given_and_surname, is_spelt_out, turned
from oag.etl.sources.oag.papers import EXPORTED
from oag.graph.schema.tables import HOMONYM_NUMBER, INT, LONG, TEXT

GENERATIONS = {"Sr": "[Ss]n?r", "Jr": "[Jj]n?r|J[uú]nior|Filho|II|2nd", "III": "III|3rd", "IV": "IV"}
"""The ways to print each suffix that tells a parent from a child."""
ON_ONE_PAPER = "both sign one paper"
MENTION = pa.struct([("record", LONG), ("position", INT)])
SOURCE_ID = pa.struct([("source", TEXT), ("id", TEXT), ("is_person", pa.bool_())])
SLOT = pa.schema(
    [
        *(("id", LONG), ("members", pa.list_(TEXT)), ("label", TEXT), ("marks", pa.list_(MARK))),
        *(("paper", LONG), ("slot", INT), ("mentions", pa.list_(MENTION)), ("year", INT), ("earlier", LONG)),
        *(("given", TEXT), ("surname", TEXT), ("orcids", pa.list_(TEXT)), ("source_ids", pa.list_(SOURCE_ID))),
        ("is_latin", pa.bool_()),  # Whether the name is printed in Latin letters.
        *((bag, pa.binary() if bag in PACKED else pa.list_(LONG)) for bag in (*BAGS, "circle")),
    ]
)


def slots(table: pa.Table, lines: Lines = ()) -> pa.Table:
    """From all the records of some papers."""
    mentions = placed_mentions(table, lines)
    records, rows, slot, first = mentions.records, mentions.rows, mentions.slot, mentions.first
    paper, size = mentions.paper_of_record[mentions.record[first]], len(first)
    leading = np.flatnonzero(begins(mentions.paper_of_record))[paper]
    spelling = _fullest(mentions)
    names, name = in_byline_order(mentions.names, spelling, paper)
    given, surname = given_and_surname(names)
    title = pc.utf8_slice_codeunits(records["title"].fill_null("a paper"), 0, 80)
    dated = np.flatnonzero(holds(records["year"].is_valid()))
    dated = dated[begins(mentions.paper_of_record[dated])]
    place = [records["record"].take(mentions.record), rows["position"]]
    columns = {
        "id": keys(rows["by_position"].take(first)),
        "members": _members(mentions),
        "label": concat(rows["name"].take(first), ", on ", title.take(leading)),
        "paper": records["paper"].take(leading),
        "slot": places(paper) + 1,
        "mentions": as_lists(slot, pa.StructArray.from_arrays(place, fields=list(MENTION)), size),
        "year": records["year"].take(dated).take(pc.index_in(paper, pa.array(mentions.paper_of_record[dated]))),
        "earlier": _earlier(mentions),
        "given": given.take(name),
        "surname": surname.take(name),
        "is_latin": matches(mentions.names.printed, "[A-Za-z]")[spelling],
        "orcids": sorted_sets(slot, rows["orcid"], size),
        "source_ids": _source_ids(mentions),
        **bags(mentions, paper, given, surname, name),
    }
    return pa.Table.from_pydict(columns | {"marks": _marks(mentions, columns, paper)}, SLOT)


def _fullest(mentions: Mentions) -> Array:
    """The most trusted source's spelling, unless that is initials or another script and another's is not."""
    names, profiles = mentions.names, mentions.rows["profile_spelling"]
    spelling = np.append(mentions.rows["spelling"], profiles.drop_null())
    slot = np.append(mentions.slot, mentions.slot[holds(profiles.is_valid())])
    fullness = 2 * is_spelt_out(names.whole) + ~matches(names.printed, r"[^\x00-\x{36f}]")
    order = np.argsort(4 * slot - fullness[spelling], kind="stable")
    return np.asarray(spelling[order[begins(slot[order])]])


def in_byline_order(names: Names, which: Array, byline: Array) -> tuple[pa.Array, Array]:
    """Some whole names, and which of them each of `which` is.

    Where more of a byline's names put the surname first than last, so do the doubtful ones.
    """
    votes = (names.leads == FIRST).astype(int) - ((names.leads == LAST) & is_spelt_out(names.whole))
    turns = (names.leads == EITHER)[which] & (np.bincount(byline, votes[which]) > 0)[byline]
    used, back = np.unique(2 * which + turns, return_inverse=True)
    whole, is_turned = names.whole.take(used // 2), used % 2 == 1
    return replaced(whole, is_turned, turned(whole.filter(is_turned))), back


def _members(mentions: Mentions) -> pa.Array:
    """Each mention by its position, and then by its author id, unless the slot has named that already."""
    count = len(mentions.slot)
    kept = np.sort(np.append(2 * np.arange(count), 2 * firsts(mentions.slot, codes(mentions.rows["by_id"])) + 1))
    both = pa.concat_arrays([mentions.rows["by_position"], mentions.rows["by_id"]])
    return as_lists(mentions.slot[kept // 2], both.take(kept // 2 + kept % 2 * count), mentions.slot[-1] + 1)


def _source_ids(mentions: Mentions) -> pa.Array:
    """A slot's author ids, with those that a source states to be the same person.

    DBLP vouches for a person where it numbers a name or keeps a record of its aliases. An export always does.
    """
    stating, stated = flat(mentions.rows["same_as"])
    mention = np.append(np.arange(len(mentions.slot)), stating)
    named = pa.concat_arrays([mentions.rows["by_id"], stated])
    kept = firsts(mentions.slot[mention], codes(named))
    kept = kept[np.argsort(mention[kept], kind="stable")]
    parts = pc.split_pattern(named.take(kept), ":", max_splits=1)
    source, source_id = (pc.list_element(parts, part) for part in (0, 1))
    has_profile = holds(mentions.rows["profile_name"].is_valid())[mention[kept]]
    is_person = holds(pc.equal(source, "dblp")) & (has_profile | matches(source_id, HOMONYM_NUMBER))
    is_person |= holds(pc.equal(source, EXPORTED))
    ids = pa.StructArray.from_arrays([source, source_id, is_person], fields=list(SOURCE_ID))
    return as_lists(mentions.slot[mention[kept]], ids, mentions.slot[-1] + 1)


def _earlier(mentions: Mentions) -> pa.Array:
    """The lowest id that the parent snapshot gave one of a slot's mentions, under the same position and name."""

    def known_as(record: Array, position: pa.Array, name: pa.Array) -> pa.Array:
        return concat(pa.array(record).cast(TEXT), " ", position.cast(TEXT), " ", name)

    record, before = flat(mentions.records["earlier"])
    if not len(record):
        return pa.nulls(len(mentions.first), LONG)
    now = known_as(mentions.record, mentions.rows["position"], mentions.rows["name"])
    found = pc.index_in(now, known_as(record, before.field("position"), before.field("raw_name")))
    none = np.iinfo(np.int64).max
    lowest = np.minimum.reduceat(before.field("author_id").take(found).fill_null(none).to_numpy(), mentions.first)
    return pa.array(lowest, mask=lowest == none)


def _marks(mentions: Mentions, columns: dict[str, pa.Array], paper: Array) -> pa.Array:
    start = codes(pc.utf8_slice_codeunits(columns["surname"], 0, SURNAME_START))
    _, back, bearers = np.unique(paper << 32 | start, return_inverse=True, return_counts=True)
    rivals, (holders, suffixes) = np.flatnonzero(bearers[back] > 1), flat(_suffixes(mentions))
    labels = [
        pa.repeat("their suffixes, such as Jr. and Sr., differ", len(suffixes)),
        concat(f"{ON_ONE_PAPER}|", columns["paper"].take(rivals).cast(TEXT)),
    ]
    values = [suffixes, pa.array(places(paper)[rivals]).cast(TEXT)]
    marks = pa.StructArray.from_arrays([pa.concat_arrays(labels), pa.concat_arrays(values)], fields=list(MARK))
    slot = np.append(holders, rivals)
    return as_lists(np.sort(slot), marks.take(np.argsort(slot, kind="stable")), len(paper))


def _suffixes(mentions: Mentions) -> pa.Array:
    """Each slot's `GENERATIONS`. In `Ivanov IV`, the capitals are initials."""
    printed = mentions.names.printed
    suffix = pa.nulls(len(printed), TEXT)
    for usual, forms in GENERATIONS.items():
        suffix = pc.if_else(matches(printed, rf"\S[ ,]+\S+[ ,]+(?:{forms})\.?$|\S[ ,]+(?:{forms})\.?,"), usual, suffix)
    return sorted_sets(mentions.slot, suffix.take(mentions.rows["spelling"]), mentions.slot[-1] + 1)
