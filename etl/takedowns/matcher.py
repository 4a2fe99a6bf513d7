"""Find the subjects of takedowns in a batch of records, and take them out. This runs inside Spark's tasks.

Blocking keys select the few records that could match a takedown, and only those are passed to the slower rules.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import Correction
from oag.etl.kernels.arrays import Array
from oag.etl.kernels.columns import concat_texts, flatten_lists
from oag.etl.kernels.hashing import stable_hash
from oag.etl.link.papers.titles import parse_titles
from oag.etl.mentions import named_mentions
from oag.etl.normalize.folding import fold
from oag.etl.normalize.names import parse_name
from oag.etl.takedowns import exact, papers, people
from oag.etl.takedowns.records import ID_SCHEMES, Match, Record, Row, Title, without_spaces
from oag.graph.schema.entities import RECORD_LINKED_KINDS
from oag.graph.schema.tables import INT, LONG, TEXT

MATCHES = pa.schema(
    [
        ("takedown", INT),  # The index of the line among the matcher's lines.
        ("kind", TEXT),  # The line's kind.
        *(("source", TEXT), ("source_id", TEXT), ("position", INT)),
        *(("is_removed", pa.bool_()), ("is_exempt", pa.bool_())),
        ("new_digests", pa.list_(LONG)),  # Digests that the fingerprint lacks.
        ("members", pa.list_(TEXT)),  # The member names, in the id registry, of the removed mentions.
        ("label", TEXT),  # The title or the name.
        ("id", LONG),  # In a snapshot's records, the graph's id of the paper or the author.
    ]
)
"""One row for each `Match` that a rule finds."""
Rule = Callable[[Fingerprint, Record], Iterator[Match]]
RULES: dict[tuple[str, str], Rule] = {
    ("remove", "paper"): papers.paper_matches,
    ("remove", "author"): people.person_matches,
    ("drop", "paper"): exact.record_matches,
    ("drop", "author"): exact.mention_matches,
    **{(action, "venue"): exact.venue_matches for action in ("remove", "drop")},
    **{(action, "affiliation"): exact.affiliation_matches for action in ("remove", "drop")},
}
"""The rule for each action and kind."""
SNAPSHOT_RULES = RULES | {("remove", "paper"): papers.snapshot_matches, ("remove", "author"): people.snapshot_matches}
"""The rules for the records of the snapshot in which the subjects were named, where their ids are known."""
BlockingColumn = tuple[Array, pa.Array, Callable[[Any], Iterable[object]]]
"""The row of each value's record, the values, and a function that returns a value's blocking keys."""


class Matcher:
    """Applies a list of takedowns to batches of records. A takedown is identified by its index in that list."""

    def __init__(self, lines: Sequence[Correction], rules: dict[tuple[str, str], Rule] = RULES) -> None:
        self.kinds = [line.kind for line in lines]
        self.rules = [rules[line.action, line.kind] for line in lines]
        # Every task receives the matcher. In arrays, the digests take a tenth of the memory that they take in sets.
        self._digests = pa.array((list(line.facts.digests) for line in lines), pa.list_(LONG))
        self._without_digests = [Fingerprint(ids=line.facts.ids, exemptions=line.facts.exemptions) for line in lines]
        self._fingerprints: dict[int, Fingerprint] = {}

    def _fingerprint(self, takedown: int) -> Fingerprint:
        """Return a takedown's fingerprint, without its members. It is unpacked on first use."""
        if takedown not in self._fingerprints:
            digests = frozenset(self._digests[takedown].values.to_pylist())
            self._fingerprints[takedown] = replace(self._without_digests[takedown], digests=digests)
        return self._fingerprints[takedown]

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The sorted digests of all the fingerprints and of their graph ids, and the takedown that has each."""
        id_keys = [[stable_hash(Trait.BLOCKING_KEY, key) for key in subject.ids] for subject in self._without_digests]
        owners, values = zip(*map(flatten_lists, (self._digests, pa.array(id_keys, pa.list_(LONG)))), strict=True)
        digests = pa.concat_arrays(values).to_numpy()
        order = np.argsort(digests)
        return digests[order], np.concatenate(owners)[order]

    def matches(self, records: pa.Table) -> pa.Table:
        """Find what the takedowns remove from the records, and the look-alikes that stay. Return rows of `MATCHES`."""
        matches = list(self._find_matches(records))
        rows = sorted({row for row, _, _, match in matches if match.is_removed})
        members = _member_names(records.take(pa.array(rows, LONG)), rows)
        match_rows = []
        for row, record, takedown, match in matches:
            mention = next((author.row for author in record.byline if author.position == match.position), None)
            positions = [author.position for author in record.byline if match.position in (None, author.position)]
            has_members = match.is_removed and self.kinds[takedown] in RECORD_LINKED_KINDS
            match_rows.append(
                {"takedown": takedown, "kind": self.kinds[takedown]}
                | {"source": record.row["source"], "source_id": record.row["source_id"]}
                | {"position": match.position, "is_removed": match.is_removed, "is_exempt": match.is_exempt}
                | {"new_digests": list(match.new_digests - self._fingerprint(takedown).digests)}
                | {"members": [members[row, position] for position in positions if has_members]}
                | {"label": mention["name"] if mention else record.row["title"]}
                | {"id": mention.get("author_id") if mention else record.row.get("paper_id")}
            )
        return pa.Table.from_pylist(match_rows, MATCHES)

    def remove_subjects(self, records: pa.Table) -> pa.Table:
        """Return the records without the papers, authors, venues and institutions that were taken down.

        The other authors of a record keep their positions.
        """
        changed: dict[int, Row | None] = {}
        for row, record, takedown, match in self._find_matches(records):
            if match.is_removed and (remaining := changed.get(row, record.row)):
                changed[row] = self._remove_match(remaining, takedown, match)
        if not changed:
            return records
        rewritten = pa.Table.from_pylist(list(filter(None, changed.values())), records.schema)
        return pa.concat_tables([records.filter(~np.isin(np.arange(len(records)), list(changed))), rewritten])

    def _remove_match(self, row: Row, takedown: int, match: Match) -> Row | None:
        """Return the record without what was matched, or None if the whole record is removed."""
        kind, authors = self.kinds[takedown], row["authors"] or []
        if kind == "paper":
            return None
        if kind == "venue":
            return row | {"venue": None}
        subject = self._fingerprint(takedown)
        if kind == "author":
            kept = [_redact_coauthor(subject, author) for author in authors if author["position"] != match.position]
        else:
            kept = [exact.without_affiliations(subject, row["source"], author) for author in authors]
        return row | {"authors": kept or None}

    def _find_matches(self, records: pa.Table) -> Iterator[tuple[int, Record, int, Match]]:
        """Yield the row number, the record, the takedown's index and the match, for every match in the batch."""
        if not len(records):
            return
        columns = {name: records[name].combine_chunks() for name in records.column_names}
        titles = parse_titles(columns["title"])._asdict()
        titles = pa.table({name: titles[name] for name in Title._fields})
        candidates = self._find_candidates(_blocking_columns(columns, titles, set(self.kinds)))
        rows = pa.array(sorted(candidates), LONG)
        compared = zip(rows.to_pylist(), records.take(rows).to_pylist(), titles.take(rows).to_pylist(), strict=True)
        for row, values, title in compared:
            record = Record(values, Title(**title))
            for takedown in sorted(candidates[row]):
                for match in self.rules[takedown](self._fingerprint(takedown), record):
                    yield row, record, takedown, match

    def _find_candidates(self, columns: Iterable[BlockingColumn]) -> dict[int, set[int]]:
        """Map each row to the takedowns with which it shares a blocking key."""
        candidates: dict[int, set[int]] = defaultdict(set)
        for rows, values, keys_of in columns:
            # Each distinct value is looked up once.
            coded = values.drop_null().dictionary_encode()
            rows, codes = rows[values.is_valid().to_numpy(zero_copy_only=False)], coded.indices.to_numpy()
            takedowns_by_code = self._takedowns_with(map(keys_of, coded.dictionary.to_pylist()))
            for i in np.flatnonzero(np.isin(codes, list(takedowns_by_code))):
                candidates[int(rows[i])].update(takedowns_by_code[int(codes[i])])
        return candidates

    def _takedowns_with(self, key_sets: Iterable[Iterable[object]]) -> dict[int, set[int]]:
        """Map the index of each set of blocking keys to the takedowns that have one of its keys, if any do."""
        hashed = [(i, stable_hash(Trait.BLOCKING_KEY, key)) for i, keys in enumerate(key_sets) for key in keys]
        indexes, wanted = np.array(hashed, np.int64).reshape(-1, 2).T
        digests, owners = self._index
        starts, ends = digests.searchsorted(wanted, "left"), digests.searchsorted(wanted, "right")
        takedowns: dict[int, set[int]] = {}
        for i in np.flatnonzero(starts < ends):
            takedowns.setdefault(int(indexes[i]), set()).update(owners[starts[i] : ends[i]].tolist())
        return takedowns


def _redact_coauthor(subject: Fingerprint, author: Row) -> Row:
    """Drop a co-author's affiliations that name the removed person, as in `A. Tamm and B. Li are with…`."""
    kept = [item for item in author["affiliations"] or () if not people.contains_name(subject, item["printed"] or "")]
    return author | {"affiliations": kept or None}


def _blocking_columns(records: dict[str, pa.Array], titles: pa.Table, kinds: set[str]) -> Iterator[BlockingColumn]:
    """Yield (record rows, values, key function) for each column in which takedowns of these kinds are looked up.

    The values are ids, titles or names, and the function returns the blocking keys of one value.
    """
    source, all_rows = records["source"], np.arange(len(titles))
    record_rows, authors = flatten_lists(records["authors"])
    yield all_rows, concat_texts(source, ":", records["source_id"]), _exact_key
    if "paper_id" in records:
        yield all_rows, records["paper_id"], _exact_key
        yield record_rows, authors.field("author_id"), _exact_key
    if kinds.intersection(RECORD_LINKED_KINDS):
        yield *flatten_lists(records["same_as"]), _exact_key
        for column, scheme in ID_SCHEMES.items():
            yield all_rows, concat_texts(f"{scheme}:", records[column]), _exact_key
        yield from ((all_rows, titles[name].combine_chunks(), _title_keys) for name in ("words", "bare", "head"))
    if "author" in kinds:
        id_owners, other_ids = flatten_lists(authors.field("same_as"))
        yield record_rows, authors.field("name"), lambda name: people.name_keys(parse_name(name))
        yield record_rows, concat_texts(source.take(record_rows), ":", authors.field("source_id")), _exact_key
        yield record_rows, concat_texts("orcid:", authors.field("orcid")), _exact_key
        yield record_rows[id_owners], other_ids, _exact_key
    if "venue" in kinds:
        yield all_rows, concat_texts(source, ":", pc.struct_field(records["venue"], "source_id")), _exact_key
        yield all_rows, pc.struct_field(records["venue"], "name"), _folded_key
    if "affiliation" in kinds:
        affiliated, affiliations = flatten_lists(authors.field("affiliations"))
        employed, employers = flatten_lists(authors.field("profile_affiliations"))
        rows = record_rows[affiliated]
        yield rows, concat_texts(source.take(rows), ":", affiliations.field("source_id")), _exact_key
        yield rows, concat_texts("ror:", affiliations.field("ror")), _exact_key
        yield from ((rows, affiliations.field(name), _folded_key) for name in ("printed", "name"))
        yield record_rows[employed], employers, _folded_key


def _exact_key(value: object) -> list[object]:
    """Return the value itself as its only blocking key."""
    return [value]


def _title_keys(words: str) -> set[str]:
    """Return a folded title's blocking keys: all its letters, its first few and its last few."""
    return {without_spaces(words), *papers.title_keys(words)}


def _folded_key(text: str) -> list[str]:
    """Return the text, without case, accents or punctuation, as its only blocking key."""
    return [fold(text)]


def _member_names(records: pa.Table, rows: list[int]) -> dict[tuple[int, int], str]:
    """Map each mention's (row number, position) to its key in the id registry. `rows` numbers the `records`."""
    if not rows:
        return {}
    numbered = records.select(["source", "source_id", "authors"]).append_column("record", pa.array(rows, LONG))
    mentions = named_mentions(numbered).select(["record", "position", "member"])
    return {(row, position): member for row, position, member in zip(*mentions.to_pydict().values(), strict=True)}
