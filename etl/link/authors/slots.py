"""Slots: the places in a paper's merged byline, each with all that the paper's records say of that person."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl.link.arrays import Array, codes
from etl.link.authors.bags import BAGS, PACKED, bags
from etl.link.authors.mentions import Lines, Mentions, placed_mentions
from etl.link.columns import as_lists, begins, concat, each_distinct, firsts, flat, holds, matches, places, sorted_sets
from etl.link.linker import MARK
from etl.link.names import Name, parse_name, surname_leads
from etl.link.text import key
from etl.sources.aminer_json import EXPORTED
from etl.sources.dblp_xml import HOMONYM_NUMBER
from graph.schema import INT, LONG, TEXT

SURNAME_START = 4
"""Surnames that begin with the same letters may be compared, as slips of each other."""
MENTION = pa.struct([("record", LONG), ("position", INT)])
SOURCE_ID = pa.struct([("source", TEXT), ("id", TEXT), ("is_person", pa.bool_())])
SLOT = pa.schema(
    [
        *(("id", LONG), ("members", pa.list_(TEXT)), ("label", TEXT), ("marks", pa.list_(MARK))),
        *(("paper", LONG), ("slot", INT), ("mentions", pa.list_(MENTION)), ("year", INT), ("earlier", LONG)),
        *(("given", TEXT), ("surname", TEXT), ("orcids", pa.list_(TEXT)), ("source_ids", pa.list_(SOURCE_ID))),
        *((bag, pa.binary() if bag in PACKED else pa.list_(LONG)) for bag in (*BAGS, "circle")),
    ]
)


def slots(table: pa.Table, lines: Lines = ()) -> pa.Table:
    """From all the records of some papers."""
    mentions = placed_mentions(table, lines)
    records, rows, slot, first = mentions.records, mentions.rows, mentions.slot, mentions.first
    paper, size = mentions.paper_of_record[mentions.record[first]], len(first)
    leading = np.flatnonzero(begins(mentions.paper_of_record))[paper]
    names, name = in_byline_order(_fullest(mentions), paper)
    title = pc.utf8_slice_codeunits(records["title"].fill_null("a paper"), 0, 80)
    dated = np.flatnonzero(holds(records["year"].is_valid()))
    dated = dated[begins(mentions.paper_of_record[dated])]
    place = [records["record"].take(mentions.record), rows["position"]]
    columns = {
        "id": np.fromiter(map(key, rows["by_position"].take(first).to_pylist()), np.int64),
        "members": _members(mentions),
        "label": concat(rows["name"].take(first), ", on ", title.take(leading)),
        "paper": records["paper"].take(leading),
        "slot": places(paper) + 1,
        "mentions": as_lists(slot, pa.StructArray.from_arrays(place, fields=list(MENTION)), size),
        "year": records["year"].take(dated).take(pc.index_in(paper, pa.array(mentions.paper_of_record[dated]))),
        "earlier": _earlier(mentions),
        "given": pa.array([" ".join(one.given) for one in names], TEXT).take(name),
        "surname": pa.array([one.surname for one in names], TEXT).take(name),
        "orcids": sorted_sets(slot, rows["orcid"], size),
        "source_ids": _source_ids(mentions),
        **bags(mentions, paper, names, name),
    }
    return pa.Table.from_pydict(columns | {"marks": _marks(columns, paper)}, SLOT)


def _fullness(printed: str) -> int:
    return 2 * parse_name(printed).is_spelt_out + (printed.isascii() or max(printed) < "\u0370")


def _fullest(mentions: Mentions) -> pa.Array:
    """The most trusted source's spelling, unless that is initials or another script and another's is not."""
    profiles = mentions.rows["profile_name"]
    printed = pa.concat_arrays([mentions.rows["name"], profiles.drop_null()])
    slot = np.append(mentions.slot, mentions.slot[holds(profiles.is_valid())])
    fullness, which = each_distinct(printed, _fullness)
    order = np.lexsort((-np.array(fullness)[which], slot))
    return printed.take(order[begins(slot[order])])


def in_byline_order(printed: pa.Array, byline: Array) -> tuple[list[Name], Array]:
    """Some names, and which of them each printed one is.

    Where more of a byline's names put the surname first than last, so do the doubtful ones.
    """
    read, which = each_distinct(printed, lambda one: (parse_name(one), surname_leads(one)))
    votes = np.array([lead or -(lead is False and name.is_spelt_out) for name, lead in read], int)[which]
    turns = np.array([lead is None for _, lead in read])[which] & (np.bincount(byline, votes) > 0)[byline]
    used, back = np.unique(2 * which + turns, return_inverse=True)
    return [read[one // 2][0].turned if one % 2 else read[one // 2][0] for one in used.tolist()], back


def _members(mentions: Mentions) -> pa.Array:
    count = len(mentions.slot)
    both = pa.concat_arrays([mentions.rows["by_position"], mentions.rows["by_id"]])
    members, slot = both.take(np.arange(2 * count).reshape(2, count).T.ravel()), np.repeat(mentions.slot, 2)
    kept = firsts(slot, codes(members))
    return as_lists(slot[kept], members.take(kept), slot[-1] + 1)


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
    now = known_as(mentions.record, mentions.rows["position"], mentions.rows["name"])
    found = pc.index_in(now, known_as(record, before.field("position"), before.field("raw_name")))
    none = np.iinfo(np.int64).max
    lowest = np.minimum.reduceat(before.field("author_id").take(found).fill_null(none).to_numpy(), mentions.first)
    return pa.array(lowest, mask=lowest == none)


def _marks(columns: dict[str, pa.Array], paper: Array) -> pa.Array:
    start = codes(pc.utf8_slice_codeunits(columns["surname"], 0, SURNAME_START))
    _, back, bearers = np.unique(paper << 32 | start, return_inverse=True, return_counts=True)
    rivals, (holders, orcids) = np.flatnonzero(bearers[back] > 1), flat(columns["orcids"])
    labels = [
        pa.repeat("they have different ORCIDs", len(orcids)),
        concat("both sign one paper|", columns["paper"].take(rivals).cast(TEXT)),
    ]
    values = [orcids, pa.array(places(paper)[rivals]).cast(TEXT)]
    marks = pa.StructArray.from_arrays([pa.concat_arrays(labels), pa.concat_arrays(values)], fields=list(MARK))
    slot = np.append(holders, rivals)
    return as_lists(np.sort(slot), marks.take(np.argsort(slot, kind="stable")), len(paper))
