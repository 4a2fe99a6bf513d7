"""The names in the bylines of whole papers, each with its slot: its place in its paper's merged byline."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels.arrays import Array, codes, lengths
from oag.etl.kernels.columns import begins, concat, flat, hashed, holds, only, places
from oag.etl.link.authors.bylines import align
from oag.etl.normalize.name_columns import Names, given_and_surname, read_names
from oag.graph.schema.tables import TEXT

PRECEDENCE = ("dblp", "mag")
"""Whose order of authors is trusted most."""
Lines = Sequence[tuple[str, str, str]]
"""Corrections of authors, as action, left and right."""


@dataclass(frozen=True)
class Mentions:
    """`rows` are sorted by slot, and in a slot by trust. Papers and slots are numbered from 0."""

    records: pa.RecordBatch
    paper_of_record: Array
    rows: pa.RecordBatch
    """The fields of `AUTHOR`, the `source`, and what a correction may call it: `by_position` and `by_id`."""
    record: Array
    slot: Array
    names: Names
    """Every name and profile name, once. The `spelling` and `profile_spelling` of `rows` are places among them."""

    @property
    def first(self) -> Array:
        """The most trusted mention of each slot."""
        return np.flatnonzero(begins(self.slot))


def placed_mentions(table: pa.Table, lines: Lines) -> Mentions:
    records = _by_trust(table)
    paper = np.cumsum(begins(records["paper"].to_numpy())) - 1
    record, authors = flat(records["authors"])
    source, position = records["source"].take(record), authors.field("position").cast(TEXT)
    spellings = pa.concat_arrays([authors.field("name"), authors.field("profile_name")]).dictionary_encode()
    names = read_names(spellings.dictionary)
    rows = (
        pa.RecordBatch.from_struct_array(authors)
        .append_column("source", source)
        .append_column("spelling", spellings.indices[: len(record)])
        .append_column("profile_spelling", spellings.indices[len(record) :])
        .append_column("by_position", concat(source, ":", records["source_id"].take(record), "#", position))
        .append_column("by_id", concat(source, ":", authors.field("source_id")))
    )
    told: dict[str, list[tuple[str, str]]] = {}
    for action, left, right in lines:
        told.setdefault(left, []).append((action, right))
        told.setdefault(right, []).append((action, left))
    is_told = np.zeros(len(rows), bool)
    for name in ("by_position", "by_id") if told else ():
        is_told |= holds(pc.is_in(rows[name], pa.array(told, TEXT)))
    is_doubtful = is_told | ~_stands_opposite(names, rows["spelling"].to_numpy(), record, paper)
    place = places(record)
    chosen = np.flatnonzero(np.isin(paper[record], paper[record[is_doubtful]]))
    place[chosen] = _aligned(rows.take(chosen), record[chosen], paper[record[chosen]], told)
    _join_repeats(place, paper[record], codes(names.whole)[rows["spelling"].to_numpy()], only(~is_told, rows["orcid"]))
    order = np.lexsort((place, paper[record]))
    slot = np.cumsum(begins(paper[record[order]]) | begins(place[order])) - 1
    return Mentions(records, paper, rows.take(order), record[order], slot, names)


def _join_repeats(place: Array, paper: Array, name: Array, orcid: pa.Array) -> None:
    """An author who is listed twice, with one name and one ORCID, keeps only the first `place`."""
    rows = np.flatnonzero(holds(orcid.is_valid()))
    person = hashed(paper[rows], name[rows], codes(orcid)[rows])
    order = np.lexsort((place[rows], person))
    rows, first = rows[order], rows[order][np.arange(len(rows)) - places(person[order])]
    for at in np.flatnonzero(place[rows] != place[first]):
        of_paper = place[slice(*paper.searchsorted([paper[rows[at]], paper[rows[at]] + 1]))]
        of_paper[of_paper == place[rows[at]]] = place[first[at]]


def _by_trust(records: pa.Table) -> pa.RecordBatch:
    trust = {
        "paper": records["paper"],
        "source": pc.index_in(records["source"], pa.array(PRECEDENCE)),
        "shortness": -lengths(records["authors"]),
        "name": concat(records["source"], ":", records["source_id"]),
    }
    order = pc.sort_indices(pa.table(trust), [(name, "ascending") for name in trust])
    return records.take(order).combine_chunks().to_batches()[0]


def _stands_opposite(names: Names, spelling: Array, record: Array, paper: Array) -> Array:
    """Whether a name is plainly the one in the same place of its paper's first byline, as most are."""
    sizes = np.bincount(record, minlength=len(paper))
    leading = (np.arange(len(paper)) - places(paper))[record]
    is_as_long = sizes[record] == sizes[leading]
    opposite = (np.cumsum(sizes) - sizes)[leading] + places(record) * is_as_long
    whole = codes(names.whole)[spelling]
    _, surnames = given_and_surname(names.whole)
    surname = np.where(pc.binary_length(surnames).to_numpy() > 1, codes(surnames), -1)[spelling]
    _, back, bearers = np.unique(record * (len(names.whole) + 1) + surname, return_inverse=True, return_counts=True)
    is_alike = (surname >= 0) & (surname == surname[opposite]) & ((whole == whole[opposite]) | (bearers[back] == 1))
    return np.asarray(is_as_long & ((spelling == spelling[opposite]) | is_alike))


def _aligned(rows: pa.RecordBatch, record: Array, paper: Array, told: dict[str, list[tuple[str, str]]]) -> Array:
    """The place of each mention, found name by name."""
    mentions = [{"row": row, "name": name} for row, name in enumerate(rows["name"].to_pylist())]
    if told:
        for mention, *members in zip(mentions, rows["by_position"].tolist(), rows["by_id"].tolist(), strict=True):
            mention |= {"members": members, "told": {line for member in members for line in told.get(member, ())}}
    place = np.zeros(len(rows), int)
    for _, of_paper in groupby(mentions, key=lambda mention: paper[mention["row"]]):
        bylines = [list(byline) for _, byline in groupby(of_paper, key=lambda mention: record[mention["row"]])]
        for number, slot in enumerate(align(bylines)):
            for mention in slot:
                place[mention["row"]] = number
    return place
