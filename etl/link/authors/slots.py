"""Build the slots of papers. A slot is a position in a merged author list, with all that the records say about it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels import columns
from oag.etl.kernels.arrays import Array, factorize
from oag.etl.kernels.hashing import stable_hashes
from oag.etl.link.authors.bags import BAGS, PACKED_BAGS, build_bags
from oag.etl.link.authors.mentions import CorrectionLines, Mentions, assign_slots, count_occurrences
from oag.etl.link.authors.variants import SURNAME_PREFIX
from oag.etl.link.linker import MARK
from oag.etl.normalize import name_columns
from oag.etl.sources.oag.papers import EXPORT_SOURCE
from oag.graph.schema.tables import HOMONYM_NUMBER, INT, LONG, TEXT

SUFFIXES = {"Sr": "[Ss]n?r", "Jr": "[Jj]n?r|J[uú]nior|Filho|II|2nd", "III": "III|3rd", "IV": "IV"}
"""A pattern for the spellings of each suffix that distinguishes a parent from a child."""
SAME_PAPER_VETO = "they are coauthors of one paper"
MENTION = pa.struct([("record", LONG), ("position", INT)])
SOURCE_ID = pa.struct([("source", TEXT), ("id", TEXT), ("is_person", pa.bool_())])
SLOT = pa.schema(
    [
        *(("id", LONG), ("members", pa.list_(TEXT)), ("label", TEXT), ("marks", pa.list_(MARK))),
        # `slot` is the position, from 1, and `earlier` is the id of its author in the parent snapshot.
        *(("paper", LONG), ("slot", INT), ("mentions", pa.list_(MENTION)), ("year", INT), ("earlier", LONG)),
        *(("given", TEXT), ("surname", TEXT), ("orcids", pa.list_(TEXT)), ("source_ids", pa.list_(SOURCE_ID))),
        ("is_latin", pa.bool_()),  # Whether the raw name is in Latin letters.
        *((bag, pa.binary() if bag in PACKED_BAGS else pa.list_(LONG)) for bag in (*BAGS, "blocking_coauthors")),
    ]
)


def build_slots(table: pa.Table, lines: CorrectionLines = ()) -> pa.Table:
    """Merge the author lists of each paper's records, and return a `SLOT` row to link for each position (slot).

    A slot takes its id and label from its most trusted mention, and its year from the most trusted record with one.

    `table` has all the records of some papers, and `lines` has the corrections of authors.
    """
    mentions = assign_slots(table, lines)
    records, rows, paper_of_record = mentions.records, mentions.rows, mentions.paper_of_record
    first_mention = np.flatnonzero(columns.is_run_start(mentions.slot))
    paper = paper_of_record[mentions.record[first_mention]]
    first_record = np.flatnonzero(columns.is_run_start(paper_of_record))[paper]
    spelling = _best_spellings(mentions)
    names, name = resolve_name_order(mentions.names, spelling, paper)
    given, surname = name_columns.split_given_and_surname(names)
    title = pc.utf8_slice_codeunits(records["title"].fill_null("a paper"), 0, 80)
    # The first record of each paper that has a year.
    dated = np.flatnonzero(columns.to_mask(records["year"].is_valid()))
    dated = dated[columns.is_run_start(paper_of_record[dated])]
    mention_fields = [records["record"].take(mentions.record), rows["position"]]
    mention_structs = pa.StructArray.from_arrays(mention_fields, fields=list(MENTION))
    slots = {
        "id": stable_hashes(rows["by_position"].take(first_mention)),
        "members": _member_names(mentions),
        "label": columns.concat_texts(rows["name"].take(first_mention), ", on ", title.take(first_record)),
        "paper": records["paper"].take(first_record),
        "slot": columns.index_in_run(paper) + 1,
        "mentions": columns.build_lists(mentions.slot, mention_structs, len(paper)),
        "year": records["year"].take(dated).take(pc.index_in(paper, pa.array(paper_of_record[dated]))),
        "earlier": _parent_author_ids(mentions, first_mention),
        "given": given.take(name),
        "surname": surname.take(name),
        "is_latin": columns.regex_mask(mentions.names.raw, "[A-Za-z]")[spelling],
        "orcids": columns.build_sorted_sets(mentions.slot, rows["orcid"], mentions.slot_count),
        "source_ids": _source_ids(mentions),
        **build_bags(mentions, paper, given, surname, name),
    }
    return pa.Table.from_pydict(slots | {"marks": _marks(mentions, slots, paper)}, SLOT)


def _best_spellings(mentions: Mentions) -> Array:
    """Choose one spelling of the name at each merged author position, and return its index in `mentions.names`.

    Prefer a name that is spelt out, then one in Latin letters, then that of the most trusted record.
    """
    names, profile_spelling = mentions.names, mentions.rows["profile_spelling"]
    spelling = np.append(mentions.rows["spelling"], profile_spelling.drop_null())
    slot = np.append(mentions.slot, mentions.slot[columns.to_mask(profile_spelling.is_valid())])
    is_all_latin = ~columns.regex_mask(names.raw, r"[^\x00-\x{36f}]")
    quality = 2 * name_columns.has_full_given_name(names.normalized) + is_all_latin
    # Sort by slot and then by falling quality, which runs from 0 to 3.
    order = np.argsort(4 * slot - quality[spelling], kind="stable")
    return np.asarray(spelling[order[columns.is_run_start(slot[order])]])


def resolve_name_order(names: name_columns.ParsedNames, spelling: Array, byline: Array) -> tuple[pa.Array, Array]:
    """Settle the word order of ambiguous names by a vote within each author list.

    If more of a list's names put the surname first than last, so do its ambiguous names. `spelling` and `byline` have
    each author's index into `names` and list number. Return the resulting names, and each author's index among them.
    """
    position = names.surname_position
    is_surname_last = (position == name_columns.SURNAME_LAST) & name_columns.has_full_given_name(names.normalized)
    votes = (position == name_columns.SURNAME_FIRST).astype(int) - is_surname_last
    puts_surnames_first = np.bincount(byline, votes[spelling]) > 0
    needs_reversing = (position == name_columns.SURNAME_EITHER)[spelling] & puts_surnames_first[byline]
    distinct, inverse = np.unique(2 * spelling + needs_reversing, return_inverse=True)
    texts, is_reversed = names.normalized.take(distinct // 2), distinct % 2 == 1
    return columns.replace_at(texts, is_reversed, name_columns.rotate_names(texts.filter(is_reversed))), inverse


def _member_names(mentions: Mentions) -> pa.Array:
    """List how corrections can refer to each merged author position: `source:record_id#2` or `source:author_id`."""
    count = len(mentions.slot)
    # Entry 2n stands for the `by_position` of mention n, and entry 2n + 1 for its `by_id`.
    with_new_id = columns.first_occurrences(mentions.slot, factorize(mentions.rows["by_id"]))
    entries = np.sort(np.append(2 * np.arange(count), 2 * with_new_id + 1))
    names = pa.concat_arrays([mentions.rows["by_position"], mentions.rows["by_id"]])
    mention, is_id = np.divmod(entries, 2)
    return columns.build_lists(mentions.slot[mention], names.take(mention + is_id * count), mentions.slot_count)


def _source_ids(mentions: Mentions) -> pa.Array:
    """List the sources' author ids at each merged author position, including those stated to be the same person.

    An id `is_person` if it is certain to be one person's. That is true of a DBLP name that has a number or a person
    record, and of every id from an export of oag.
    """
    stating_mention, stated_ids = columns.flatten_lists(mentions.rows["same_as"])
    mention = np.append(np.arange(len(mentions.slot)), stating_mention)
    all_ids = pa.concat_arrays([mentions.rows["by_id"], stated_ids])
    kept = columns.first_occurrences(mentions.slot[mention], factorize(all_ids))
    kept = kept[np.argsort(mention[kept], kind="stable")]
    parts = pc.split_pattern(all_ids.take(kept), ":", max_splits=1)
    source, source_id = (pc.list_element(parts, part) for part in (0, 1))
    has_profile = columns.to_mask(mentions.rows["profile_name"].is_valid())[mention[kept]]
    is_dblp, is_export = (columns.to_mask(pc.equal(source, name)) for name in ("dblp", EXPORT_SOURCE))
    is_person = is_export | (is_dblp & (has_profile | columns.regex_mask(source_id, HOMONYM_NUMBER)))
    ids = pa.StructArray.from_arrays([source, source_id, is_person], fields=list(SOURCE_ID))
    return columns.build_lists(mentions.slot[mention[kept]], ids, mentions.slot_count)


def _parent_author_ids(mentions: Mentions, first_mention: Array) -> pa.Array:
    """Return the author id that each merged author position had in the parent snapshot, or null.

    A mention counts only if its position and name are unchanged. Of several ids, the lowest is taken.
    """

    def mention_key(record: Array, position: pa.Array, name: pa.Array) -> pa.Array:
        return columns.concat_texts(pa.array(record).cast(TEXT), " ", position.cast(TEXT), " ", name)

    record, earlier = columns.flatten_lists(mentions.records["earlier"])
    if not len(record):
        return pa.nulls(mentions.slot_count, LONG)
    current = mention_key(mentions.record, mentions.rows["position"], mentions.rows["name"])
    index = pc.index_in(current, mention_key(record, earlier.field("position"), earlier.field("raw_name")))
    missing = np.iinfo(np.int64).max
    lowest = np.minimum.reduceat(earlier.field("author_id").take(index).fill_null(missing).to_numpy(), first_mention)
    return pa.array(lowest, mask=lowest == missing)


def _marks(mentions: Mentions, slots: dict[str, pa.Array], paper: Array) -> pa.Array:
    """List for each merged author position the (label, value) pairs that keep it apart from those with another value.

    They separate different suffixes, such as Jr. and Sr., and the authors of one paper whose surnames begin alike.
    """
    prefix = factorize(pc.utf8_slice_codeunits(slots["surname"], 0, SURNAME_PREFIX))
    confusable = np.flatnonzero(count_occurrences(paper << 32 | prefix) > 1)
    suffix_slots, suffixes = columns.flatten_lists(_suffixes(mentions))
    labels = [
        pa.repeat("their suffixes, such as Jr. and Sr., differ", len(suffixes)),
        columns.concat_texts(f"{SAME_PAPER_VETO}|", slots["paper"].take(confusable).cast(TEXT)),
    ]
    values = [suffixes, pa.array(columns.index_in_run(paper)[confusable]).cast(TEXT)]
    marks = pa.StructArray.from_arrays([pa.concat_arrays(labels), pa.concat_arrays(values)], fields=list(MARK))
    slot = np.append(suffix_slots, confusable)
    return columns.build_lists(np.sort(slot), marks.take(np.argsort(slot, kind="stable")), len(paper))


def _suffixes(mentions: Mentions) -> pa.Array:
    """List the name suffixes, such as `Jr` or `III`, at each merged author position.

    A final suffix needs two words before it, because `Ivanov IV` has initials.
    """
    raw = mentions.names.raw
    suffix = pa.nulls(len(raw), TEXT)
    for standard, forms in SUFFIXES.items():
        has_suffix = columns.regex_mask(raw, rf"\S[ ,]+\S+[ ,]+(?:{forms})\.?$|\S[ ,]+(?:{forms})\.?,")
        suffix = pc.if_else(has_suffix, standard, suffix)
    return columns.build_sorted_sets(mentions.slot, suffix.take(mentions.rows["spelling"]), mentions.slot_count)
