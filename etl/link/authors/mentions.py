"""Assign each mention of a paper to a slot, which is a position in the paper's merged author list.

Most papers' records list their authors in the same order, and are handled with NumPy. `bylines` aligns the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.kernels import columns
from oag.etl.kernels.arrays import Array, factorize, list_lengths
from oag.etl.link.authors.bylines import align_bylines
from oag.etl.normalize.name_columns import ParsedNames, parse_name_column, split_given_and_surname
from oag.graph.schema.tables import TEXT

TRUSTED_SOURCES = ("dblp", "mag")
"""The sources whose order of authors is trusted most, best first."""
CorrectionLines = Sequence[tuple[str, str, str]]
"""Corrections of authors, each as its action, its left side and its right side."""
Constraints = dict[str, list[tuple[str, str]]]
"""For each side of a correction, the action and the other side of every line that names it."""


@dataclass(frozen=True)
class Mentions:
    """All the mentions of some papers. Papers, records and slots are numbered from 0."""

    records: pa.RecordBatch
    """The records, sorted by paper and then from the most trusted to the least."""
    paper_of_record: Array
    rows: pa.RecordBatch
    """The mentions, sorted by slot and then by trust. They have the fields of `AUTHOR`, the `source`, and the two
    names by which a correction can refer to them: `by_position`, as `source:record_id#2`, and `by_id`, as
    `source:author_id`."""
    record: Array
    """The record of each row."""
    slot: Array
    """The slot of each row."""
    names: ParsedNames
    """The distinct names, including those from the sources' records of people (`profile_name`). The `spelling` and
    `profile_spelling` of `rows` are indexes into them."""

    @property
    def slot_count(self) -> int:
        return int(self.slot[-1]) + 1


def count_occurrences(values: Array) -> Array:
    """Return for each element the number of elements that equal it."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[inverse])


def assign_slots(table: pa.Table, lines: CorrectionLines) -> Mentions:
    """Align the author lists of each paper's records, and give every mention its slot (position) in the merged list.

    `table` has all the records of some papers, and `lines` has the corrections of authors.
    """
    records = _sort_by_trust(table)
    paper_of_record = np.cumsum(columns.is_run_start(records["paper"].to_numpy())) - 1
    record, authors = columns.flatten_lists(records["authors"])
    paper, source = paper_of_record[record], records["source"].take(record)
    record_id, stated_position = records["source_id"].take(record), authors.field("position").cast(TEXT)
    spellings = pa.concat_arrays([authors.field("name"), authors.field("profile_name")]).dictionary_encode()
    names = parse_name_column(spellings.dictionary)
    rows = (
        pa.RecordBatch.from_struct_array(authors)
        .append_column("source", source)
        .append_column("spelling", spellings.indices[: len(record)])
        .append_column("profile_spelling", spellings.indices[len(record) :])
        .append_column("by_position", columns.concat_texts(source, ":", record_id, "#", stated_position))
        .append_column("by_id", columns.concat_texts(source, ":", authors.field("source_id")))
    )

    constraints: Constraints = {}
    for action, left, right in lines:
        constraints.setdefault(left, []).append((action, right))
        constraints.setdefault(right, []).append((action, left))
    is_corrected = np.zeros(len(rows), bool)
    for column in ("by_position", "by_id") if constraints else ():
        is_corrected |= columns.to_mask(pc.is_in(rows[column], pa.array(constraints, TEXT)))

    spelling, position = rows["spelling"].to_numpy(), columns.index_in_run(record)
    is_doubtful = is_corrected | ~_matches_first_byline(names, spelling, record, paper_of_record)
    realigned = np.flatnonzero(np.isin(paper, paper[is_doubtful]))
    position[realigned] = _aligned_positions(rows.take(realigned), record[realigned], paper[realigned], constraints)
    uncorrected_orcids = columns.null_unless(~is_corrected, rows["orcid"])
    _merge_repeated_authors(position, paper, factorize(names.normalized)[spelling], uncorrected_orcids)
    order = np.lexsort((position, paper))
    slot = np.cumsum(columns.is_run_start(paper[order]) | columns.is_run_start(position[order])) - 1
    return Mentions(records, paper_of_record, rows.take(order), record[order], slot, names)


def _sort_by_trust(records: pa.Table) -> pa.RecordBatch:
    """Sort the records by paper, then by `TRUSTED_SOURCES`, and then with the longest author list first."""
    keys = {
        "paper": records["paper"],
        "source": pc.index_in(records["source"], pa.array(TRUSTED_SOURCES)),
        "minus_length": -list_lengths(records["authors"]),
        "name": columns.concat_texts(records["source"], ":", records["source_id"]),
    }
    order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys])
    return records.take(order).combine_chunks().to_batches()[0]


def _matches_first_byline(names: ParsedNames, spelling: Array, record: Array, paper_of_record: Array) -> Array:
    """Return whether each mention clearly matches the one at the same position in its paper's first record.

    The two lists must be equally long. The names must be the same, or share a surname that only one author has.
    """
    sizes = np.bincount(record, minlength=len(paper_of_record))
    first_record = (np.arange(len(paper_of_record)) - columns.index_in_run(paper_of_record))[record]
    is_as_long = sizes[record] == sizes[first_record]
    other = (np.cumsum(sizes) - sizes)[first_record] + columns.index_in_run(record) * is_as_long
    name = factorize(names.normalized)[spelling]
    _, surnames = split_given_and_surname(names.normalized)
    surname = np.where(pc.binary_length(surnames).to_numpy() > 1, factorize(surnames), -1)[spelling]
    has_unique_surname = count_occurrences(record * (len(names.normalized) + 1) + surname) == 1
    is_alike = (surname >= 0) & (surname == surname[other]) & ((name == name[other]) | has_unique_surname)
    return np.asarray(is_as_long & ((spelling == spelling[other]) | is_alike))


def _aligned_positions(rows: pa.RecordBatch, record: Array, paper: Array, constraints: Constraints) -> Array:
    """Return each mention's position in its paper's merged author list, by aligning the lists name by name."""
    mentions = [{"row": row, "name": name} for row, name in enumerate(rows["name"].to_pylist())]
    if constraints:
        for mention, *members in zip(mentions, rows["by_position"].tolist(), rows["by_id"].tolist(), strict=True):
            lines = {line for member in members for line in constraints.get(member, ())}
            mention |= {"members": members, "constraints": lines}
    positions = np.zeros(len(rows), int)
    for _, paper_mentions in groupby(mentions, key=lambda mention: paper[mention["row"]]):
        bylines = [list(byline) for _, byline in groupby(paper_mentions, key=lambda mention: record[mention["row"]])]
        for position, slot in enumerate(align_bylines(bylines)):
            for mention in slot:
                positions[mention["row"]] = position
    return positions


def _merge_repeated_authors(position: Array, paper: Array, name: Array, orcid: pa.Array) -> None:
    """Give an author who is listed twice, with the same name and ORCID, only the first `position`, in place."""
    rows = np.flatnonzero(columns.to_mask(orcid.is_valid()))
    person = columns.hash_rows(paper[rows], name[rows], factorize(orcid)[rows])
    order = np.lexsort((position[rows], person))
    rows = rows[order]
    first_rows = rows[np.arange(len(rows)) - columns.index_in_run(person[order])]
    is_repeat = position[rows] != position[first_rows]
    for row, first_row in zip(rows[is_repeat], first_rows[is_repeat], strict=True):
        paper_positions = position[slice(*paper.searchsorted([paper[row], paper[row] + 1]))]
        paper_positions[paper_positions == position[row]] = position[first_row]
